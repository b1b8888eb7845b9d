"""Why a job is not getting on: as data for programs, and in words for people."""

from datetime import datetime
from enum import StrEnum

from depute.formats.units import time_of_day
from depute.outcome import Record


class WaitReason(StrEnum):
    """Each comment says what the `subject` is, where there is one."""

    PAUSED = "paused"
    #: The target whose usage limit resets at `until`.
    PARKED = "parked"
    #: It was submitted to start no sooner than `until`.
    SCHEDULED = "scheduled"
    #: The target that has failed with no reset to go by. It is tried again at `until`.
    PROVIDER = "provider"
    #: The target that is not signed in. It is tried again at `until`.
    SIGN_IN = "sign_in"
    #: The target that another job is trying again.
    PROBE = "probe"
    DEPENDENCIES = "dependencies"
    #: The queue that nobody serves. There is none for a machine's own queue.
    NO_WORKER = "no_worker"
    #: The worker that ran the job.
    WORKER_GONE = "worker_gone"
    #: The machine whose archive has a job that this one builds on.
    ARCHIVE = "archive"
    #: The folder that another job has to itself.
    WORKSPACE = "workspace"
    #: The exclusive program that another job is running, and its host.
    BACKEND = "backend"
    #: The branch on which the job was submitted, and its workspace.
    BRANCH = "branch"
    #: The folder in which an apply or a revert is writing.
    REVIEW = "review"
    #: The folder for which another job is landing, or mending, its result.
    LANDING = "landing"
    TURN = "turn"
    #: The question.
    REPLY = "reply"
    #: The command.
    CHECK = "check"
    SETUP = "setup"


class Waiting(Record):
    reason: WaitReason
    subject: str | None = None
    #: The jobs in the way. With `worker_gone`, the job itself.
    jobs: tuple[str, ...] = ()
    until: datetime | None = None
    #: With `turn`, how many jobs are queued before this one.
    ahead: int = 0

    @property
    def lacks_worker(self) -> bool:
        return self.reason in (WaitReason.NO_WORKER, WaitReason.WORKER_GONE)

    @property
    def text(self) -> str:
        """The words that follow "Waiting for"."""
        jobs = ", ".join(self.jobs)
        when = f", at {time_of_day(self.until)}" if self.until else ""
        match self.reason:
            case WaitReason.PAUSED:
                return "`depute resume`: the queue is paused"
            case WaitReason.PARKED:
                return f"the usage limit of {self.subject or 'its target'} to reset{when}"
            case WaitReason.SCHEDULED:
                return f"its start time, {time_of_day(self.until)}" if self.until else "its start time"
            case WaitReason.PROVIDER:
                return f"{self.subject} to serve again. One job will try it{when}"
            case WaitReason.SIGN_IN:
                return f"a sign-in to {self.subject}. Once you have signed in: depute resume --cooldowns"
            case WaitReason.PROBE:
                return f"job {jobs} to find out whether {self.subject} serves again"
            case WaitReason.DEPENDENCIES:
                return f"job {jobs} to end"
            case WaitReason.NO_WORKER:
                command = f"worker --queue {self.subject}" if self.subject else "up"
                return f"a worker: none serves its queue. Start one with `depute {command}`"
            case WaitReason.WORKER_GONE:
                return (
                    f"a worker: {self.subject} is gone or cut off, and the job goes on when it is back."
                    f" If it never will be: depute cancel --lost {jobs}"
                )
            case WaitReason.ARCHIVE:
                return f"machine {self.subject}, which has an earlier job's result. Run `depute up` there"
            case WaitReason.WORKSPACE | WaitReason.BACKEND:
                return f"the {self.reason} {self.subject}, where job {jobs} goes first"
            case WaitReason.BRANCH:
                return f"the branch {self.subject} to be checked out again, since it was submitted there"
            case WaitReason.REVIEW:
                return f"an apply or a revert in {self.subject} to end"
            case WaitReason.LANDING:
                return f"its turn to land, where job {jobs} goes first"
            case WaitReason.TURN:
                return f"its turn: {self.ahead} queued ahead" if self.ahead else "a free worker: it is next"
            case WaitReason.REPLY:
                return f"a reply to: {self.subject}"
            case WaitReason.CHECK:
                return f"the check: {self.subject}"
            case WaitReason.SETUP:
                return "the worktree's set-up command"
