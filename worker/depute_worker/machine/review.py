"""Taking a job's changes into the user's workspace, and taking them out again."""

from collections.abc import Iterator
from pathlib import Path

from depute.client import Client
from depute.errors import BadInput, Conflict
from depute.formats.text import counted, printable
from depute.job import Job, Review
from depute.operations.connection import connection_of
from depute.outcome import Record
from depute.store import transitions
from depute.store.needs import workspace_need
from depute_worker import workspace
from depute_worker.job.checkout import unapplied_foundations

LISTED_FILES = 50
_DONE = {"apply": "Applied", "revert": "Reverted", "undo": "Restored"}


class Reviewed(Record):
    job: str
    action: str
    changed: list[str]
    #: Changes that no tool of the agent named, left alone.
    kept: list[str]
    #: Changes whose content was never stored, left alone.
    unmeasured: list[str]

    def text(self) -> str:
        def listed(heading: str, paths: list[str]) -> Iterator[str]:
            if paths:
                yield heading
                yield from (f"  {path}" for path in paths[:LISTED_FILES])
                yield from (
                    [f"  … and {len(paths) - LISTED_FILES:,} more"] if len(paths) > LISTED_FILES else []
                )

        lines = [
            *listed(f"{_DONE[self.action]} {counted(len(self.changed), 'file')}:", self.changed),
            *([] if self.changed or self.kept else ["Nothing to do: your files are that way already."]),
            *listed("Left alone, since no tool of the agent named them (--all reverts them too):", self.kept),
            *listed("Left alone, since they were not measured:", self.unmeasured),
        ]
        if self.changed and self.action != "undo":
            lines.append(f"To take it back: depute {self.action} --undo {self.job}")
        return printable("\n".join(lines))


def _settled(client: Client, job_id: str) -> Job:
    job = client.get(job_id)
    if not job.ended:
        raise Conflict(f"Job {job.id} is still {job.state}. Wait for it, or cancel it, first.")
    if job.changes is None:
        raise Conflict(f"Job {job.id} has no measured changes. {job.changes_note or 'It never ran.'}")
    if job.machine != client.home.machine:
        raise BadInput(
            f"Job {job.id} ran on another machine. Do this there, or: depute diff {job.id} | git apply"
        )
    if writer := connection_of(client).jobs.holder(workspace_need(job.workspace)):
        raise Conflict(
            f"Job {writer} is in the middle of editing there. Try again after: depute wait {writer}"
        )
    return job


def _destination(client: Client, job: Job) -> workspace.Destination:
    shelf = client.home.job_folder(job.id) / "backup"
    return workspace.Destination(Path(job.workspace), root=client.home.folder("shadows"), shelf=shelf)


def _result(client: Client, jobs: list[Job]) -> workspace.Result:
    turns = (workspace.Turn.read(client.home.job_folder(job.id)) for job in jobs)
    return workspace.Result([turn for turn in turns if turn])


def _done(
    client: Client, job: Job, action: str, result: workspace.Written, review: Review | None
) -> Reviewed:
    if result.changed or action == "apply":
        connection_of(client).jobs.annotate(job.id, transitions.Reviewed(review=review))
    return Reviewed(
        job=job.id, action=action, changed=result.changed, kept=result.kept, unmeasured=result.unstored
    )


def apply(client: Client, job_id: str) -> Reviewed:
    """The changes of a worktree job, with those of the turns before it."""
    job = _settled(client, job_id)
    if not job.worktree and job.review != "reverted":
        raise Conflict(f"Job {job.id} ran in place, so its changes are in {job.workspace} already.")
    foundations = unapplied_foundations(client, job) if job.worktree else []
    if missing := [other.id for other in foundations if other.conversation != job.conversation]:
        steps = " && ".join(f"depute apply {each}" for each in [*missing, job.id])
        raise Conflict(f"Job {job.id} builds on changes that are not in your files yet. Use: {steps}")
    turns = [
        turn for turn in client.turns(job.id) if turn.changes is not None and turn.checkout == job.checkout
    ]
    turns = [turn for turn in turns if turn.number <= job.number] if job.worktree else [job]
    result = _destination(client, job).apply([_result(client, turns)], ["."])
    return _done(client, job, "apply", result, "applied")


def revert(client: Client, job_id: str, *, everything: bool = False) -> Reviewed:
    """In place, only what the agent's tools named, unless `everything`: the rest may be a person's."""
    job = _settled(client, job_id)
    # Applying a later turn brings this one's changes too, and reverting it leaves them.
    later = [turn for turn in client.turns(job.id) if turn.number > job.number]
    if job.worktree and job.review != "applied" and not any(turn.review for turn in later):
        raise Conflict(
            f"The changes of job {job.id} are only in its worktree, so there is nothing to revert."
        )
    named = [change.path for change in job.changes or () if change.by_agent and change.in_patch]
    paths = ["."] if everything or job.worktree else named
    result = (
        _destination(client, job).revert([_result(client, [job])], paths) if paths else workspace.Written([])
    )
    return _done(client, job, "revert", result, "reverted")


def undo(client: Client, job_id: str) -> Reviewed:
    """Restore what the job's last apply or revert replaced."""
    job = _settled(client, job_id)
    result = _destination(client, job).undo()[0]
    review: Review | None
    if job.worktree:
        review = "applied" if job.review == "reverted" else None
    else:
        review = None if job.review == "reverted" else "reverted"
    return _done(client, job, "undo", result, review)
