"""The edits that failed jobs have left in the user's folder, which a job queued behind them must not see."""

from pathlib import Path

from depute.job import Job, State
from depute_worker.job.assignment import Assignment
from depute_worker.workspace import TurnRecord


def failures_in_the_way(work: Assignment) -> list[str]:
    """Oldest first."""
    failed = work.connection.jobs.failed_ahead_of(work.job)
    return [other.id for other in failed if _concerns(work, other) and not _is_mended(work, other)]


def _concerns(work: Assignment, failed: Job) -> bool:
    repository = work.connection.jobs.record(failed.id).repository
    ours, theirs = Path(work.job.workspace), Path(repository or failed.workspace)
    overlaps = ours.is_relative_to(theirs) or theirs.is_relative_to(ours)
    if not (overlaps and failed.may_have_written) or failed.conversation == work.job.conversation:
        return False
    turn = TurnRecord.read(work.home.job_folder(failed.id))
    return bool(turn and (turn.files or turn.outside_record))


def _is_mended(work: Assignment, failed: Job) -> bool:
    """Its edits were taken out, or a follow-up or retry in place has made good work of them."""
    jobs = work.connection.jobs
    heirs = jobs.read([*jobs.thread(failed.conversation), *filter(None, [failed.retried_as])], brief=True)
    later = [heir for heir in heirs if heir.number > failed.number and heir.mode.writes and not heir.checkout]
    return failed.review == "reverted" or any(heir.state == State.SUCCEEDED for heir in later)
