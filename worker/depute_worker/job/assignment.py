"""One job in one worker's hands: all that the steps of its life share."""

import errno
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from depute.causes import cause_of
from depute.client import Client
from depute.config.home import Home
from depute.config.settings import Settings
from depute.events import Event
from depute.job import Job
from depute.operations.connection import Connection, connection_of
from depute.outcome import Failure, FailureKind
from depute.store.lease import Lease
from depute.store.record import JobRecord
from depute.store.transitions import NotesExplained
from depute_worker.job.environment import in_its_folder, job_environment
from depute_worker.job.masking import Mask
from depute_worker.process.run import Run
from depute_worker.process.spawner import Spawner
from depute_worker.workspace.space import is_of_full_disk


class JobFailed(Exception):
    """The job cannot go on, on any target."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(kind=kind, message=message)


class Wakeup:
    """Rung from another thread when someone has said something to the job."""

    def __init__(self) -> None:
        self.wake = threading.Event()
        self._rung = threading.Event()

    def ring(self) -> None:
        self._rung.set()
        self.wake.set()

    def answer(self) -> bool:
        if rung := self._rung.is_set():
            self._rung.clear()
        return rung


@dataclass(frozen=True)
class Follower:
    """What it takes to start a run and see it to its end."""

    spawner: Spawner
    #: Setting it makes the follower ask `is_cancelled` at once.
    wake: threading.Event = field(default_factory=threading.Event)
    is_cancelled: Callable[[], bool] = lambda: False


@dataclass(frozen=True, kw_only=True)
class Assignment:
    lease: Lease
    client: Client
    settings: Settings
    spawner: Spawner
    wakeup: Wakeup

    @property
    def job(self) -> JobRecord:
        return self.lease.job

    @property
    def connection(self) -> Connection:
        return connection_of(self.client)

    @property
    def home(self) -> Home:
        return self.connection.home

    def run(self, name: int | str) -> Run:
        return Run(self.home.run_folder(self.job.id, name))

    def listen(self) -> None:
        if self.wakeup.answer():
            self.lease.hear()

    @property
    def follower(self) -> Follower:
        def is_cancelled() -> bool:
            self.listen()
            return self.job.cancel_requested

        return Follower(self.spawner, self.wakeup.wake, is_cancelled)

    def note(self, text: str) -> None:
        self.lease.save(Event.note(text))

    def noting(self, *notes: str) -> list[str]:
        """The job's notes, with these among them."""
        self.keep_causes(notes)
        return list(dict.fromkeys([*self.job.notes, *notes]))

    def keep_causes(self, notes: Iterable[str]) -> None:
        """Notes are stored as plain text, so their causes are stored apart."""
        causes = {note: cause for note in notes if (cause := cause_of(note))}
        if causes.keys() - self.job.note_causes.keys():
            self.lease.stage(NotesExplained(note_causes=self.job.note_causes | causes))

    def outwait_full_disk(self, error: Exception) -> None:
        """If that is the cause, raise it as the error on which the worker tries the step again."""
        if is_of_full_disk(error, self.home.data):
            raise OSError(errno.ENOSPC, str(error)) from error

    @cached_property
    def submitted_env(self) -> dict[str, str]:
        return job_environment(self.home, self.job)

    @property
    def env(self) -> dict[str, str]:
        return in_its_folder(self.home, self.job, self.submitted_env)

    @cached_property
    def mask(self) -> Mask:
        backends = (backend.env for backend in self.settings.backends.values())
        return Mask(self.submitted_env, *backends, project=self.job.workspace)

    @cached_property
    def earlier(self) -> list[Job]:
        """The turns of the conversation that have ended."""
        if not self.job.from_:
            return []
        return [turn for turn in self.connection.jobs.turns(self.job.conversation) if turn.ended]

    @cached_property
    def dependencies(self) -> list[Job]:
        return self.connection.jobs.read(self.job.after)
