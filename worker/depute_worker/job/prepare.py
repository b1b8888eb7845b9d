"""What happens before a job's first launch: consent, dependencies, a checkout and the baseline."""

from datetime import UTC, datetime
from pathlib import Path

from depute.client import Client
from depute.config.trust import Trust
from depute.errors import BadInput, DeputeError
from depute.formats.files import write_whole
from depute.formats.text import ending
from depute.job import Job, State
from depute.outcome import FailureKind
from depute_worker import workspace
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.shell import run_shell


def require_consent(work: Assignment) -> None:
    """Asked before every launch: trust can be withdrawn, and a folder replaced by a link."""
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
    work.lease.stage(started_at=datetime.now(UTC), machine=work.home.machine, chain=_chain(work))


def _require_dependencies(work: Assignment) -> None:
    states = {other.id: other.state for other in work.dependencies}
    for other in work.job.after:
        if (state := states.get(other, "gone")) in (State.FAILED, State.CANCELLED, "gone"):
            message = f"Job {other} had to succeed first, and its state is: {state}. Retry both."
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


def check_out(work: Assignment) -> None:
    """Give a `worktree` job its private checkout, which its follow-ups share."""
    job = work.job
    if not job.worktree or job.checkout:
        return
    if shared := [turn.checkout for turn in work.earlier if turn.checkout and Path(turn.checkout).is_dir()]:
        work.lease.save(checkout=shared[-1])
        return
    try:
        folder = workspace.create_checkout(
            work.home.folder("shadows"),
            Path(job.workspace),
            work.home.folder("checkouts") / job.conversation,
            copy=work.settings.worktree.copy_,
            progress=work.note,
            patches=[_patch_of(work, other) for other in unapplied_foundations(work.client, job)],
        )
    except DeputeError as error:
        work.outwait_full_disk(error)
        raise JobFailed(FailureKind.SETUP_FAILED, f"No checkout could be made: {error}") from None
    if command := work.settings.worktree.setup:
        work.lease.save(waiting_for="the worktree's set-up command")
        result = run_shell(work, work.run("setup"), command, str(folder), work.settings.limits)
        if not result.passed:
            cause = result.interruption.message if result.interruption else ending(result.output, 1000)
            raise JobFailed(FailureKind.SETUP_FAILED, f"worktree.setup of the config failed: {cause}")
    work.lease.save(checkout=str(folder), waiting_for=None)


def unapplied_foundations(client: Client, job: Job, seen: set[str] | None = None) -> list[Job]:
    """The jobs whose changes this one builds on and the user's files lack, oldest first."""
    found, seen = [], set() if seen is None else seen
    for other in client.jobs.read(job.awaited):
        lacking = other.worktree and other.workspace == job.workspace and other.review != "applied"
        if lacking and other.id not in seen:
            seen.add(other.id)
            found += [*unapplied_foundations(client, other, seen), *([other] if other.changes else [])]
    return found


def _patch_of(work: Assignment, other: Job) -> Path:
    copy = work.home.job_folder(work.job.id) / f"{other.id}.patch"
    write_whole(copy, work.client.diff(other.id), durable=False)  # It may have run on another machine.
    return copy
