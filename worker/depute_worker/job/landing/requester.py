"""Whoever has a result landed: a worker for its job, or a command. All that differs between them is here."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from depute.causes import coded
from depute.client.connected import Connected
from depute.config.home import Home
from depute.config.settings import Settings
from depute.job import Job
from depute.operations.connection import Connection, connection_of
from depute.outcome import NotLandedReason
from depute.waits import Waiting
from depute_worker.job.assignment import Follower
from depute_worker.job.sandbox.reach import Reach, added_places, enclosed_in, wants_sandbox
from depute_worker.job.shell import ShellOutcome, run_to_end, shell_command
from depute_worker.process.run import Run
from depute_worker.workspace.landing.branch import CannotLand


@dataclass(frozen=True, kw_only=True)
class Requester:
    client: Connected
    settings: Settings
    env: Mapping[str, str]
    #: Whether a job's own `sandbox` and `add_dir` hold.
    may_widen: bool
    follower: Follower
    #: Where the runs are kept. `None` is for one who will not come back for them.
    runs: Path | None
    waiting: Callable[[Waiting], None]
    #: Entered for the move of a branch. It gets the folder that follows the branch, if any, to hold it.
    moving: Callable[[Path | None], AbstractContextManager[None]]

    @property
    def connection(self) -> Connection:
        return connection_of(self.client)

    @property
    def home(self) -> Home:
        return self.connection.home

    def reach(self, job: Job, name: str, checkout: Path | None) -> Reach | None:
        """What the project's programs may write while the job's result lands. `None` is no sandbox."""
        # A wider sandbox holds only on the machine where it was granted.
        may_widen = self.may_widen and job.machine == self.home.machine
        if not wants_sandbox(self.settings, job.sandbox if may_widen else job.sandbox or None):
            return None
        return Reach(
            home=self.home,
            name=name,
            workspace=Path(job.workspace),
            checkout=checkout,
            writes=True,
            added=added_places(self.settings, job.add_dir if may_widen else ()),
            env=self.env,
        )

    def shell(
        self,
        run: Run,
        job: Job,
        reach: Reach | None,
        command: str,
        folder: Path,
        env: Mapping[str, str],
        stdin: bytes = b"",
        *,
        repeatable: bool = True,
    ) -> ShellOutcome:
        """A run that has been made before gives its old outcome."""
        limits = self.settings.limits
        if job.time_limit is not None:
            limits = limits.model_copy(update={"time_limit": job.time_limit})
        launch = replace(shell_command(command, str(folder), limits, env), stdin=stdin)
        outcome = run_to_end(
            run, lambda: enclosed_in(reach, launch), limits, self.follower, repeatable=repeatable
        )
        if outcome.interruption and self.follower.is_cancelled():
            raise CannotLand(
                NotLandedReason.JOB_FAILED,
                coded("The job was cancelled while it was landing.", code="cancelled_landing"),
            )
        return outcome
