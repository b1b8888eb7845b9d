"""Reading a run's output in an order that a later worker can repeat exactly.

Each step is written down before it is taken. Replaying the steps rebuilds a driver's state, its events
and their times, however stdout, stderr and people's messages were interleaved.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from depute.job import Message
from depute.outcome import Record
from depute_worker.process import monitor
from depute_worker.process.output import SEAL

STEP_BYTES = 2**18
#: Of a longer line, a driver gets only the start.
MAX_LINE_BYTES = 32 * 2**20


class Step(Record):
    #: Awake seconds since the run began, and the time of day.
    awake: float
    at: float
    #: How far to read.
    stdout: int
    stderr: int
    #: What to tell the driver after that.
    message: Message | None = None
    #: From here on, the agent is no longer waited for.
    closes: bool | None = None


class Lines:
    """One output file. An unfinished line stays on disk until it is whole, so memory stays flat."""

    def __init__(self, path: Path, *, split: bool = True) -> None:
        """Without `split`, all the whole lines of one read come as one."""
        self._path, self._split = path, split
        self._line_start = 0
        self.read_to = 0

    def size(self) -> int:
        return self._path.stat().st_size

    def _read(self, start: int, end: int) -> bytes:
        with self._path.open("rb") as file:
            return os.pread(
                file.fileno(), end - start if end - start <= MAX_LINE_BYTES else STEP_BYTES, start
            )

    def until(self, end: int) -> list[bytes]:
        if end <= self.read_to:
            return []
        *lines, rest = self._read(self.read_to, end).rsplit(b"\n", -1 if self._split else 1)
        if lines:
            if self._line_start < self.read_to:
                lines[0] = self._read(self._line_start, self.read_to + len(lines[0]))
            if not self._line_start:
                lines[0] = lines[0].removeprefix(SEAL)
            self._line_start = end - len(rest)
        self.read_to = end
        return lines

    def rest(self) -> list[bytes]:
        """A last line that has no newline."""
        line = self._read(self._line_start, self.read_to).removeprefix(SEAL)
        return [line] if line else []


class Replay:
    def __init__(self, folder: Path, *, line_by_line: bool = True) -> None:
        self._path, self._clock = folder / "journal", folder / monitor.CLOCK
        self.stdout, self.stderr = (
            Lines(folder / monitor.STDOUT, split=line_by_line),
            Lines(folder / monitor.STDERR),
        )
        self._marks = Lines(self._clock)
        self._replayed = False
        self.awake = 0.0

    def steps(self, now: float | None) -> Iterator[Step]:
        """The steps not taken yet, to be taken as they come. `now` is `None` once the run is over."""
        if not self._replayed:
            self._replayed = True
            yield from self._recorded()
        sizes = self.stdout.size(), self.stderr.size()
        for awake, at, stdout, stderr in self._new_marks():
            yield from self._advance(awake, at, min(int(stdout), sizes[0]), min(int(stderr), sizes[1]))
        yield from self._advance(now or self.awake, time.time(), *sizes)

    def say(self, message: Message, now: float) -> Step:
        return self._write(now, time.time(), self.stdout.read_to, self.stderr.read_to, message=message)

    def close(self, now: float) -> Step:
        return self._write(now, time.time(), self.stdout.read_to, self.stderr.read_to, closes=True)

    def _recorded(self) -> Iterator[Step]:
        with suppress(FileNotFoundError), self._path.open("r+b") as file:
            whole = 0
            with suppress(ValueError):
                for line in file:
                    step = Step.model_validate_json(line[: line.index(b"\n")])
                    whole, self.awake = whole + len(line), step.awake
                    yield step
            file.truncate(whole)  # A step cut short by a crash was never taken.

    def _new_marks(self) -> Iterator[list[float]]:
        for line in self._marks.until(self._marks.size()) if self._clock.exists() else ():
            with suppress(ValueError):  # A full disk can cut one short.
                awake, at, stdout, stderr = map(float, line.split())
                yield [awake, at, stdout, stderr]

    def _advance(self, awake: float, at: float, stdout: int, stderr: int) -> Iterator[Step]:
        while stdout > self.stdout.read_to or stderr > self.stderr.read_to:
            ends = (
                min(stdout, self.stdout.read_to + STEP_BYTES),
                min(stderr, self.stderr.read_to + STEP_BYTES),
            )
            yield self._write(awake, at, *ends)

    def _write(self, awake: float, at: float, stdout: int, stderr: int, **told: Any) -> Step:
        self.awake = max(self.awake, awake)
        step = Step(awake=self.awake, at=at, stdout=stdout, stderr=stderr, **told)
        with self._path.open("ab") as file:
            file.write(step.model_dump_json(exclude_none=True).encode() + b"\n")
        return step
