"""What must hold before a job may start: consent, the success of the jobs that it needs, and the sandbox."""

from datetime import UTC, datetime

from depute.causes import coded
from depute.config.trust import Trust
from depute.errors import BadInput
from depute.job import State
from depute.outcome import FailureKind
from depute.store.transitions import Admitted
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.sandbox.reach import require_sandbox, wants_sandbox
from depute_worker.job.worktree.sent import parcel_of, require_welcome


def require_consent(work: Assignment) -> None:
    """Asked before every launch: trust can be withdrawn, and a folder replaced by a link."""
    if parcel_of(work.home, work.job):
        require_welcome(work)
        return
    try:
        Trust(work.home, work.settings).require(work.job.workspace)
    except BadInput as error:
        raise JobFailed(FailureKind.UNTRUSTED, str(error)) from None


def admit(work: Assignment) -> None:
    job = work.job
    if job.started_at:
        return
    require_consent(work)
    _require_dependencies(work)
    sandboxed = wants_sandbox(work.settings, job.sandbox)
    admitted = Admitted(
        started_at=datetime.now(UTC),
        machine=work.home.machine,
        chain=_chain(work),
        sandboxed=sandboxed,
        notes=work.noting(*require_sandbox(work)) if sandboxed else job.notes,
    )
    work.lease.stage(admitted)


def _require_dependencies(work: Assignment) -> None:
    states = {other.id: other.state for other in work.dependencies}
    for other in work.job.after:
        if (state := states.get(other, "gone")) in (State.FAILED, State.CANCELLED, "gone"):
            message = coded(
                "Job {job} had to succeed first, and its state is: {state}. Retry both.",
                code="dependency_failed",
                job=other,
                state=state,
            )
            raise JobFailed(FailureKind.DEPENDENCY_FAILED, message)


def _chain(work: Assignment) -> list[str]:
    """A follow-up starts on the target that last answered, unless its caller chose another."""
    chain = work.job.chain
    if work.job.keeps_target:
        answered = [a.target for turn in work.earlier for a in turn.attempts if a.failure is None]
        chain = list(
            dict.fromkeys([*answered[-1:], *(chain or [t for turn in work.earlier for t in turn.chain])])
        )
    try:
        return chain or work.settings.default_chain(work.env)
    except BadInput as error:
        raise JobFailed(FailureKind.NOT_INSTALLED, str(error)) from None
