"""A job's measured changes, from the shadow repository into its record."""

from pathlib import Path

from depute.store.transitions import Baselined, Measured, Transition
from depute_worker.job.assignment import Assignment
from depute_worker.workspace import Result, Shadow, WorkspaceError, record_turn

#: What Redis holds for a producer on another machine. The whole patch is always on the worker's disk.
MAX_STORED_PATCH_BYTES = 16 * 2**20
MAX_STORED_CHANGES = 20_000


def _shadow(work: Assignment) -> Shadow:
    return Shadow(work.home.folder("shadows"), Path(work.job.folder))


def take_baseline(work: Assignment) -> list[Transition]:
    """What to save before anything is launched."""
    if work.job.baseline != "due":
        return []
    try:
        if work.job.attempts:  # It has been away with no edits of its own, and others may have made some.
            _shadow(work).forget(work.job.id)
        _shadow(work).begin(work.job.id, work.note)
    except WorkspaceError as error:
        work.outwait_full_disk(error)
        return [
            Baselined(baseline="failed"),
            Measured(changes=None, changes_note=f"No baseline could be taken: {error}"),
        ]
    return [Baselined(baseline="taken")]


def measure(work: Assignment) -> Measured:
    """What has changed since the baseline."""
    job = work.job
    if job.baseline != "taken":
        return Measured(changes=job.changes, changes_note=job.changes_note)
    try:
        folder, file = work.home.job_folder(job.id), work.home.patch_file(job.id)
        evidence = record_turn(
            _shadow(work),
            job.id,
            folder,
            [*map(work.mask.reveal, job.named_paths)],
            private=bool(job.checkout),
        )
        Result([evidence]).show(file)
    except WorkspaceError as error:
        work.outwait_full_disk(error)
        return Measured(changes=None, changes_note=f"The workspace could not be measured: {error}")
    if evidence.changes or job.changes:
        patch = file.read_bytes() if file.exists() and file.stat().st_size <= MAX_STORED_PATCH_BYTES else None
        work.lease.save_patch(None if patch and work.mask.finds_any(patch) else patch)
    notes = [evidence.partial] if evidence.partial else []
    if len(evidence.changes) > MAX_STORED_CHANGES:
        notes.append(
            f"Only {MAX_STORED_CHANGES:,} of {len(evidence.changes):,} changes are listed; the patch has all."
        )
    return Measured(changes=evidence.changes[:MAX_STORED_CHANGES], changes_note=" ".join(notes) or None)
