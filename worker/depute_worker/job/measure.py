"""A job's measured changes: from its folder into its turn record, and from there into its job's record."""

import sys
from collections.abc import Sequence
from pathlib import Path

from depute.job import Job, Review
from depute.store.transitions import Baselined, LeftOut, Measured, ReviewDue, Reviewed, Transition
from depute_worker.job.assignment import Assignment
from depute_worker.job.result import built_on, destination_of, load_result, patch_to_share, show
from depute_worker.process import monitor
from depute_worker.workspace import Result, Shadow, Turn, WorkspaceError, record_turn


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
    """Record what has changed since the baseline. `changes` are the whole result's."""
    job, home, earlier = work.job, work.home, built_on(work.earlier)
    if job.baseline != "taken":
        return Measured(changes=job.changes, changes_note=job.changes_note)
    try:
        named = [*map(work.mask.reveal, job.named_paths)]
        turn = record_turn(
            _shadow(work),
            job.id,
            home.job_folder(job.id),
            named,
            private=bool(job.checkout),
            idle=_idle(work),
        )
        measured = show(load_result(home, earlier, turn), job.id, home.patch_file(job.id))
    except WorkspaceError as error:
        work.outwait_full_disk(error)
        return Measured(changes=None, changes_note=f"The workspace could not be measured: {error}")
    if measured.changes or job.changes:
        patch = patch_to_share(work.connection, home.patch_file(job.id), earlier)
        work.lease.save_patch(None if patch and work.mask.finds_any(patch) else patch)
    discarded = [each.id for each in work.earlier if each.review == "discarded"]
    work.lease.stage(LeftOut(discarded_turns=discarded), ReviewDue(review_due=_review_due(earlier, turn)))
    return measured


def _idle(work: Assignment) -> list[range]:
    """When no agent was free to write. What a test run leaves then, such as `.coverage`, is no result."""
    attempts, periods = work.job.attempts, []
    starts = [int(attempt.started_at.timestamp() * 10**9) for attempt in attempts]
    for attempt, start, end in zip(attempts, starts, [*starts[1:], sys.maxsize], strict=True):
        check = work.run(f"{attempt.number}-check")
        if not attempt.mode.writes:
            periods.append(range(start, end))
        elif check.started:
            periods.append(range((check.folder / monitor.STARTED).stat().st_mtime_ns, end))
    return periods


def _review_due(earlier: Sequence[Job], turn: Turn) -> Review | None:
    """A turn that adds nothing leaves the result as it was."""
    if turn.is_work:
        return "pending" if turn.private else None
    return earlier[-1].review if earlier else None


def own_turn(work: Assignment) -> Turn | None:
    """The job's record as it was last measured, if it had changed anything."""
    return Turn.read(work.home.job_folder(work.job.id))


def result_of(work: Assignment) -> Result:
    """The conversation's result, with the job as it was last measured."""
    return load_result(work.home, built_on(work.earlier), own_turn(work))


def apply_own(work: Assignment) -> None:
    """Bring the result into the workspace, which the job must hold. `Conflict` leaves it pending.

    It is safe to repeat after a crash, since what is there already is not written again.
    """
    result = result_of(work)
    pending = [earlier for earlier in work.earlier if earlier.review == "pending"]
    job = work.job.model_copy(update={"review": work.job.review_due})
    destination_of(work.home, job, [*pending, job]).apply([result])
    if job.review == "pending" and not result.side_work:
        for earlier in pending:
            work.connection.jobs.annotate(earlier.id, Reviewed(review="applied"))
        work.lease.save(ReviewDue(review_due="applied"))
