"""Making a job's folder ready for an attempt."""

from depute_worker.job.assignment import Assignment
from depute_worker.job.evidence.measure import take_baseline
from depute_worker.job.landing.mend import rebase, start_from_tip
from depute_worker.job.worktree.checkout import check_out


def prepare(work: Assignment) -> None:
    start_from_tip(work)
    rebase(work)
    check_out(work)
    work.lease.stage(*take_baseline(work))
