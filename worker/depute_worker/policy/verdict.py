"""How a run's end and its driver's reading make one verdict. Pure."""

from depute.config.settings import Limits
from depute.formats.units import spoken
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.driver import Driver, Exit
from depute_worker.process.run import Ending, Stop

LOST = Failure(
    kind=FailureKind.LOST,
    message="The run died with its monitor or its machine, so its outcome is unknown.",
)
CANCELLED = Failure(kind=FailureKind.CANCELLED, message="Cancelled.")
STEERED = Failure(kind=FailureKind.STEERED, message="Interrupted, to take a new instruction.")


def interruption(ending: Ending | None, stop: Stop | None, limits: Limits) -> Failure | None:
    """Why the run did not reach an end of its own, if it did not."""
    if ending is None or ending.stopped == "shutdown":
        return LOST
    if ending.error:
        return Failure(kind=FailureKind.CRASHED, message=f"It could not be started: {ending.error}")
    if ending.stopped == "timeout":
        message = f"Stopped at the time limit of {spoken(limits.time_limit)}. To allow more: --time-limit."
        return Failure(kind=FailureKind.TIMEOUT, message=message)
    if ending.stopped == "output_limit":
        message = (
            f"Stopped after printing {limits.max_output.human_readable()}. To allow more: limits.max_output."
        )
        return Failure(kind=FailureKind.OUTPUT_LIMIT, message=message)
    return stop.failure if stop and ending.stopped else None


def verdict(driver: Driver, ending: Ending | None, stop: Stop | None, limits: Limits) -> Failure | None:
    """A positive closing event outranks everything. Without one, exit 0 after a stop means nothing."""
    own = driver.verdict(Exit(code=ending.code, signal=ending.signal) if ending else Exit())
    if own is None and driver.closed:
        return None
    return interruption(ending, stop, limits) or own
