"""Giving a job its private checkout."""

from pathlib import Path

from depute.client import Client
from depute.errors import DeputeError
from depute.formats.files import write_whole
from depute.formats.text import ending
from depute.job import Job
from depute.operations.connection import connection_of
from depute.outcome import FailureKind
from depute.store.transitions import CheckedOut, Waits
from depute.waits import Waiting, WaitReason
from depute_worker import workspace
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.shell import run_shell


def check_out(work: Assignment) -> None:
    """Give a `worktree` job its private checkout, which its follow-ups share."""
    job = work.job
    if not job.worktree or job.checkout:
        return
    if shared := [turn.checkout for turn in work.earlier if turn.checkout and Path(turn.checkout).is_dir()]:
        work.lease.save(CheckedOut(checkout=shared[-1]))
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
        work.lease.save(Waits(waiting=Waiting(reason=WaitReason.SETUP)))
        result = run_shell(work, work.run("setup"), command, str(folder), work.settings.limits)
        if not result.passed:
            cause = result.interruption.message if result.interruption else ending(result.output, 1000)
            raise JobFailed(FailureKind.SETUP_FAILED, f"worktree.setup of the config failed: {cause}")
    work.lease.save(CheckedOut(checkout=str(folder)))


def unapplied_foundations(client: Client, job: Job, seen: set[str] | None = None) -> list[Job]:
    """The jobs whose changes this one builds on and the user's files lack, oldest first."""
    found, seen = [], set() if seen is None else seen
    for other in connection_of(client).jobs.read(job.awaited):
        lacking = other.worktree and other.workspace == job.workspace and other.review != "applied"
        if lacking and other.id not in seen:
            seen.add(other.id)
            found += [*unapplied_foundations(client, other, seen), *([other] if other.changes else [])]
    return found


def _patch_of(work: Assignment, other: Job) -> Path:
    copy = work.home.job_folder(work.job.id) / f"{other.id}.patch"
    write_whole(copy, work.client.diff(other.id), durable=False)  # It may have run on another machine.
    return copy
