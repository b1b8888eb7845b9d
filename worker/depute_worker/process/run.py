"""One command under a monitor, as a worker sees it: a folder with a lock in it.

Lock held: follow. Free and never started: launch. Started, with no exit file: lost.
"""

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import watchfiles

from depute.causes import coded
from depute.formats.files import write_whole
from depute.formats.locks import is_held, try_lock, wait_for_lock
from depute.operations.environments import UMASK_VARIABLE
from depute.outcome import Failure, FailureKind, Record
from depute_worker.policy.verdict import Ending
from depute_worker.process import monitor, sandbox
from depute_worker.process.boundary import Boundary
from depute_worker.process.output import SEAL
from depute_worker.process.spawner import Spawner
from depute_worker.process.standby.keeper import INHERITED
from depute_worker.process.standby.pool import Standby, StandbyEntry, StandbyTerms
from depute_worker.process.strays import MARKER_VARIABLE, kill_strays, strays_of

LOOK_SECONDS = 0.1
LAUNCH_TRIES = 5


@dataclass(frozen=True, kw_only=True)
class Command:
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    time_limit: float
    max_output: int
    stdin: bytes = b""
    two_way: bool = False
    #: If not, its stdout is the file itself. `output.py` has the hazards of each.
    piped: bool = True
    boundary: Boundary | None = None
    standby_terms: StandbyTerms | None = None
    #: A process that was started just as this one would be, and serves in its place.
    standby: Standby | None = None


class Stop(Record):
    """A worker's request to end a run. It is on disk before any signal is sent."""

    #: `None` when the agent has only outstayed its last word.
    failure: Failure | None
    grace: float = monitor.GRACE_SECONDS


_awaited_locks: dict[Path, threading.Event] = {}


def _when_free(lock: Path, wake: threading.Event) -> threading.Event:
    """A wait for a lock cannot be called off, so a run that is followed again reuses the last one."""

    def wait() -> None:
        try:
            wait_for_lock(lock).close()
        finally:
            _awaited_locks.pop(lock).set()
            wake.set()

    fresh = threading.Event()
    if (freed := _awaited_locks.setdefault(lock, fresh)) is fresh:
        threading.Thread(target=wait, daemon=True).start()
    return freed


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: How much of a driver's outbox is in the input file.
        self._fed: int | None = None

    @property
    def started(self) -> bool:
        return (self.folder / monitor.STARTED).exists()

    @property
    def alive(self) -> bool:
        return is_held(self.folder / monitor.LOCK)

    @property
    def lost(self) -> bool:
        return self.started and not self.alive and self.ending is None

    @property
    def is_gone(self) -> bool:
        """No process of it is left, so nothing that takes its place can run beside it."""
        return not self.alive and not strays_of(self.marker)

    @property
    def inherited(self) -> StandbyEntry | None:
        """The standby that serves it, if one does."""
        return StandbyEntry.read(self.folder / INHERITED)

    @property
    def marker(self) -> str:
        """What its processes have in their environment."""
        standby = self.inherited
        return standby.marker if standby else str(self.folder)

    def wait(self) -> None:
        """Until its monitor has gone, if it has one."""
        if self.alive:
            wait_for_lock(self.folder / monitor.LOCK).close()

    def follow(
        self, spawner: Spawner, prepare: Callable[[], Command], wake: threading.Event
    ) -> Iterator[bool]:
        """Launch the run unless it was launched before, then yield whenever there may be news.

        Yields whether the run is alive, the last time False. Setting `wake` also makes it yield.
        """
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        launches = 0
        while True:
            if lock := try_lock(self.folder / monitor.LOCK):
                with lock:
                    if self.started:
                        break
                    if (launches := launches + 1) > LAUNCH_TRIES:
                        raise OSError(f"No monitor could start in {self.folder}.")
                    self._launch(spawner, prepare(), lock)
            yield from self._watch(wake)
        if self.ending is None:
            self.sweep()
        yield False

    def _launch(self, spawner: Spawner, command: Command, lock: BinaryIO) -> None:
        if self.inherited:  # Its monitor was killed between taking this run on and starting it.
            self.sweep()
            (self.folder / INHERITED).unlink()
        (command.standby or spawner).spawn(self._place(command), lock)

    def _place(self, command: Command) -> dict[str, object]:
        terms = command.standby_terms and command.standby_terms.model_dump()
        fields: dict[str, Any] = vars(command) | {"standby_terms": terms, "standby": None}
        (self.folder / monitor.STDIN).write_bytes(fields.pop("stdin"))
        streams = [self.folder.resolve() / name for name in (monitor.STDOUT, monitor.STDERR)]
        for stream in streams:
            stream.touch()
        boundary = fields.pop("boundary")
        if boundary and not terms:  # One that may stand by writes only to pipes, and outlives these files.
            boundary = boundary.granting(streams)  # `echo > /dev/stderr` opens the file anew.
        fields |= sandbox.for_monitor(command.argv, boundary)
        env = {**command.env, MARKER_VARIABLE: str(self.folder)}
        return fields | {"folder": str(self.folder), "umask": int(env.pop(UMASK_VARIABLE, -1)), "env": env}

    def _watch(self, wake: threading.Event) -> Iterator[bool]:
        freed, left = _when_free(self.folder / monitor.LOCK, wake), threading.Event()

        def await_output() -> None:
            with suppress(OSError):  # Out of inotify watches: the regular look is enough.
                for _ in watchfiles.watch(
                    self.folder, watch_filter=None, debounce=40, step=20, stop_event=left
                ):
                    wake.set()

        try:
            for looks in itertools.count():
                wake.clear()
                if freed.is_set():
                    return
                if looks == 1:  # Not at once: a quick run is over before a watch would be set up.
                    threading.Thread(target=await_output, daemon=True).start()
                if self.started:
                    yield True
                wake.wait(LOOK_SECONDS)
        finally:
            left.set()

    @cached_property
    def _began(self) -> float:
        return float(json.loads((self.folder / monitor.STARTED).read_bytes())["monotonic"])

    def awake_seconds(self) -> float:
        """Since the start. Only meaningful while the run is alive: the clock restarts with the machine."""
        return time.monotonic() - self._began

    @property
    def ending(self) -> Ending | None:
        with suppress(FileNotFoundError):
            return Ending.model_validate_json((self.folder / monitor.EXIT).read_bytes())
        return None

    @property
    def stopped_for(self) -> Failure | None:
        """The reason with which a worker asked for the end, if one did."""
        with suppress(FileNotFoundError, ValueError):
            return Stop.model_validate_json((self.folder / monitor.STOP).read_bytes()).failure
        for name in self.folder.glob(f"{monitor.STOP}.*"):
            message = coded("Stopped while the disk was too full to record more.", code="disk_full")
            return Failure(kind=FailureKind(name.suffix[1:]), message=message)
        return None

    def stop(self, request: Stop) -> None:
        """The first reason stands."""
        if not (file := self.folder / monitor.STOP).exists():
            try:
                write_whole(file, request.model_dump_json().encode(), durable=False)
            except OSError:  # An empty file needs no space, so an agent that filled the disk can be stopped.
                if request.failure:
                    file.with_suffix(f".{request.failure.kind}").touch()
                file.touch()

    def excuse(self, until: float) -> None:
        """Keep the time from now to `until`, in awake seconds, off the time limit."""
        write_whole(self.folder / monitor.EXCUSED, str(until).encode(), durable=False)

    def feed(self, everything: bytearray, *, end: bool) -> None:
        """Append the part of `everything` that is not in the input file yet, so nothing is sent twice."""
        path = self.folder / monitor.STDIN
        if self._fed is None:
            # By lines: a worker of another version may have worded the earlier ones differently.
            *whole, unfinished = path.read_bytes().split(b"\n")
            lines = everything.splitlines(keepends=True)
            self._fed = sum(map(len, lines[: len(whole)])) + len(unfinished)
        with path.open("ab") as file:
            self._fed += file.write(everything[self._fed :])
        if end and not (self.folder / monitor.STDIN_END).exists():
            (self.folder / monitor.STDIN_END).touch()

    def declare_open(self) -> None:
        """The agent has opened its conversation. Any process that it starts from now on is a tool's."""
        if not (self.folder / monitor.OPEN).exists():
            (self.folder / monitor.OPEN).touch()

    @property
    def is_fit_to_stand_by(self) -> bool:
        return (self.folder / monitor.FIT).exists()

    def declare_fit(self, conversation_id: str | None, memo: dict[str, Any]) -> None:
        entry = {"conversation_id": conversation_id, "memo": memo}
        with suppress(OSError):  # On a full disk, it is ended instead.
            write_whole(self.folder / monitor.FIT, json.dumps(entry).encode(), durable=False)

    def tail(self, stream: str, size: int) -> str:
        with (self.folder / stream).open("rb") as file:
            start = file.seek(max(0, file.seek(0, 2) - size))
            return ("…" if start else "") + file.read(size).removeprefix(SEAL).decode(errors="replace")

    def sweep(self) -> None:
        """Kill what a dead monitor left behind, and nothing else."""
        kill_strays(self.marker)


def runs_in(job_folder: Path) -> list[Run]:
    return [Run(lock.parent) for lock in job_folder.glob(f"*/{monitor.LOCK}")]


def live_jobs(runs_folder: Path) -> list[str]:
    unfinished = (run for folder in runs_folder.iterdir() for run in runs_in(folder))
    return sorted({run.folder.parent.name for run in unfinished if run.alive})


def stop_all(job_folder: Path) -> None:
    """End whatever a job still has running, and wait until it is gone."""
    for run in runs_in(job_folder):
        if run.alive:
            run.stop(Stop(failure=None))
            run.wait()
        if run.lost:
            run.sweep()
