"""The last lines of stderr, and what they say about a run that ended without a reason of its own."""

import signal
from collections import deque
from datetime import datetime

from depute.causes import coded
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.driver import Exit
from depute_worker.drivers.errors import classify
from depute_worker.drivers.parsing.text import clip, plain

MAX_LINE_BYTES = 8000
TAIL_LINES = 12
TAIL_LINE_CHARS = 600
QUOTE_CHARS = 1200

#: Shells and launchers report these signals as 128 plus the number. Other high codes are not signals.
_RELAYED = {128 + number: number for number in (signal.SIGINT, signal.SIGABRT, 9, 11, signal.SIGTERM)}


def describe(ended: Exit) -> str:
    """How a process ended, as the rest of a sentence about it."""
    if ended.signal is not None:
        return coded("was killed by {signal}", code="killed_by", signal=_signal_name(ended.signal))
    if ended.code is None:
        return coded("vanished", code="vanished")
    relayed = f" ({_signal_name(_RELAYED[ended.code])})" if ended.code in _RELAYED else ""
    return coded("exited with status {status}{signal}", code="exited", status=ended.code, signal=relayed)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def readable(line: bytes) -> str:
    return plain(line[:MAX_LINE_BYTES].decode(errors="replace")).strip()


class StderrTail:
    def __init__(self, *, resuming: bool = False) -> None:
        self._resuming = resuming
        self._lines: deque[str] = deque(maxlen=TAIL_LINES)
        self._at: datetime | None = None

    def add(self, line: str, at: datetime) -> None:
        # The frames of a stack trace would push out the message above them.
        if line and not line.startswith("at "):
            self._lines.append(clip(line, TAIL_LINE_CHARS))
            self._at = at

    def __str__(self) -> str:
        lines = list(self._lines)
        while sum(map(len, lines)) > QUOTE_CHARS:
            del lines[0]
        return "\n".join(lines)

    def explain(self, summary: str, ended: Exit, otherwise: FailureKind = FailureKind.CRASHED) -> Failure:
        """A failure that quotes the tail after `summary`, and is of the kind that the tail shows."""
        message = (
            coded("{summary}: {stderr}", code="with_stderr", summary=summary, stderr=self)
            if self._lines
            else summary
        )
        if ended.code is None and ended.signal is None:
            return Failure(kind=FailureKind.LOST, message=message)
        # What a process printed before something killed it is not why it died.
        if self._at is None or ended.signal is not None:
            return Failure(kind=otherwise, message=message)
        failure = classify("\n".join(self._lines), at=self._at, otherwise=otherwise)
        if failure.kind is FailureKind.RESUME_FAILED and not self._resuming:
            return Failure(kind=otherwise, message=message)
        return failure.saying(message)
