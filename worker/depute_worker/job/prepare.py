"""Making a job's folder ready for an attempt."""

from depute_worker.job.assignment import Assignment
from depute_worker.job.checkout import check_out
from depute_worker.job.measure import take_baseline


def prepare(work: Assignment) -> None:
    check_out(work)
    work.lease.stage(*take_baseline(work))
