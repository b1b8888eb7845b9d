"""A conversation's result: from its jobs to their turn records, and back to what callers are shown."""

import os
from collections.abc import Sequence
from pathlib import Path

from depute.config.home import Home
from depute.job import Job
from depute.operations.connection import Connection
from depute.store.transitions import Measured
from depute_worker.workspace import Destination, Result, Turn

#: What Redis holds for a producer on another machine. The whole patch is always on the worker's disk.
MAX_STORED_PATCH_BYTES = 16 * 2**20
MAX_STORED_CHANGES = 20_000


def turns_of(connection: Connection, job: Job) -> list[Job]:
    """The measured turns that make up an ended job's result, itself last."""
    jobs = connection.jobs
    left_out = jobs.record(job.id).discarded_turns
    turns = jobs.read([turn for turn in jobs.thread(job.conversation) if turn not in left_out])
    return [turn for turn in turns if turn.ended and turn.changes is not None and turn.number <= job.number]


def built_on(earlier: Sequence[Job]) -> list[Job]:
    """Those of a conversation's turns that a job which runs now starts from."""
    return [
        turn for turn in earlier if turn.ended and turn.changes is not None and turn.review != "discarded"
    ]


def load_result(home: Home, jobs: Sequence[Job], latest: Turn | None = None) -> Result:
    """The result of these turns, and of the `latest` after them."""
    turns = [*(Turn.read(home.job_folder(job.id)) for job in jobs), latest]
    applied = {job.id for job in jobs if job.review == "applied" or not (job.review or job.checkout)}
    return Result([turn for turn in turns if turn and not turn.is_empty], applied)


def show(result: Result, job_id: str, patch: Path) -> Measured:
    """Write the result's patch, and return what the record of its last job is to say."""
    changes = result.show(patch)
    notes = [result.partial] if result.partial else []
    if len(changes) > MAX_STORED_CHANGES:
        notes.append(
            f"Only {MAX_STORED_CHANGES:,} of {len(changes):,} changes are listed; the patch has all."
        )
    own = [change for turn in result.turns if turn.job == job_id for change in turn.changes]
    return Measured(
        changes=changes[:MAX_STORED_CHANGES],
        changes_note=" ".join(notes) or None,
        turn_changes=None if own == changes else own[:MAX_STORED_CHANGES],
    )


def patch_to_share(connection: Connection, patch: Path, others: Sequence[Job]) -> bytes | None:
    """The patch, if Redis may hold it. One that it lacks of the `others` may have held a secret."""
    if not os.path.exists(patch) or patch.stat().st_size > MAX_STORED_PATCH_BYTES:
        return None
    with_patches = [job.id for job in others if any(change.in_patch for change in job.changes or ())]
    return patch.read_bytes() if connection.jobs.has_patches(with_patches) else None


def show_again(connection: Connection, turns: Sequence[Job]) -> None:
    """Bring the patch and the record of an ended follow-up, the last of `turns`, up to date."""
    home, job = connection.home, turns[-1]
    patch = home.patch_file(job.id)
    measured = show(load_result(home, turns), job.id, patch)
    connection.jobs.save_patch(job.id, patch_to_share(connection, patch, turns))
    # The job's secrets are no longer known, so no name goes into Redis that is not there already.
    known = {
        name for turn in turns for change in turn.changes or () for name in (change.path, change.old_path)
    }
    listed = [*(measured.changes or ()), *(measured.turn_changes or ())]
    if known.issuperset(name for change in listed for name in (change.path, change.old_path) if name):
        connection.jobs.annotate(job.id, measured)


def destination_of(home: Home, job: Job, touched: Sequence[Job]) -> Destination:
    """The job's workspace. The backup notes the reviews of the `touched` jobs, for `undo`."""
    return Destination(
        Path(job.workspace),
        root=home.folder("shadows"),
        shelf=backup_shelf(home, job.id),
        reviews={each.id: each.review for each in touched},
    )


def backup_shelf(home: Home, job_id: str) -> Path:
    return home.job_folder(job_id) / "backup"
