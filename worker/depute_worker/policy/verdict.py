"""How a run's end and its driver's reading make one verdict."""

from datetime import datetime
from typing import Literal

from depute.causes import coded
from depute.config.settings import Limits
from depute.formats.units import spoken
from depute.outcome import Failure, FailureKind, Record

LOST = Failure(
    kind=FailureKind.LOST,
    message=coded(
        "The run died with its monitor or its machine, so its outcome is unknown.", code="run_died"
    ),
)
CANCELLED = Failure(kind=FailureKind.CANCELLED, message=coded("Cancelled.", code="cancelled"))
STEERED = Failure(
    kind=FailureKind.STEERED, message=coded("Interrupted, to take a new instruction.", code="steered")
)
_LOSSES = {
    "emptied": coded(
        "A program opened /dev/stdout anew, which erased the output so far. Have it append, as in"
        " `>> /dev/stdout`.",
        code="output_emptied",
    ),
    "overflowed": coded(
        "It exited while its output's pipe was full, so the end may be missing. It gets a file instead once"
        " its command and script no longer name /dev/stdout.",
        code="output_overflowed",
    ),
}


class Ending(Record):
    """How a run ended, as its monitor wrote in the exit file."""

    seconds: float
    at: datetime
    code: int | None = None
    signal: int | None = None
    #: Why the command could not be started.
    error: str | None = None
    stopped: Literal["asked", "shutdown", "timeout", "output_limit"] | None = None
    #: What befell its stdout. See `process/output.py`.
    damage: Literal["reopened", "emptied", "overflowed"] | None = None


def interruption(ending: Ending | None, stopped_for: Failure | None, limits: Limits) -> Failure | None:
    """Why the run did not reach an end of its own, if it did not. `stopped_for` is the worker's reason."""
    if ending is None or ending.stopped == "shutdown":
        return LOST
    if ending.error:
        return Failure(
            kind=FailureKind.CRASHED,
            message=coded("It could not be started: {error}", code="not_started", error=ending.error),
        )
    if ending.stopped == "timeout":
        message = coded(
            "Stopped at the time limit of {time}. To allow more: --time-limit.",
            code="time_limit",
            time=spoken(limits.time_limit),
        )
        return Failure(kind=FailureKind.TIMEOUT, message=message)
    if ending.stopped == "output_limit":
        message = coded(
            "Stopped after printing {size}. To allow more: limits.max_output.",
            code="output_limit",
            size=limits.max_output.human_readable(),
        )
        return Failure(kind=FailureKind.OUTPUT_LIMIT, message=message)
    return stopped_for if ending.stopped else None


def lost_output(ending: Ending | None) -> Failure | None:
    """For a run that would otherwise pass as whole."""
    message = _LOSSES.get(ending.damage or "") if ending and ending.code == 0 else None
    return Failure(kind=FailureKind.TRUNCATED, message=message) if message else None


def verdict(reading: Failure | None, interrupted: Failure | None, *, closed: bool) -> Failure | None:
    """A positive closing event outranks everything. Without one, exit 0 after a stop means nothing."""
    return None if reading is None and closed else interrupted or reading
