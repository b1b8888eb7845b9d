"""Making a job's folder ready for an attempt."""

from depute.errors import BadInput
from depute.outcome import FailureKind
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.evidence.measure import take_baseline
from depute_worker.job.landing.mend import rebase, start_from_tip
from depute_worker.job.worktree.checkout import check_out
from depute_worker.workspace import WorkspaceError


def prepare(work: Assignment) -> None:
    try:
        start_from_tip(work)
        rebase(work)
    except (BadInput, WorkspaceError) as error:  # The branch or the repository has gone since submission.
        work.outwait_full_disk(error)
        raise JobFailed(FailureKind.SETUP_FAILED, str(error)) from None
    check_out(work)
    work.lease.stage(*take_baseline(work))
