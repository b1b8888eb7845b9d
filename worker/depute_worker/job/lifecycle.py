"""A job's life. Every step starts from the record, so any worker can take it up at any point."""

from datetime import UTC, datetime

from depute.job import State
from depute.store.archiving import ArchiveAway
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.decide import await_archive, decide, finish
from depute_worker.job.follow import follow
from depute_worker.job.land import land
from depute_worker.job.launch import launch
from depute_worker.job.prepare import prepare
from depute_worker.job.verify import verify
from depute_worker.policy.failover import Finish


def run_job(work: Assignment, claimed_at: datetime) -> None:
    """Returns when the job has ended or gone back to the queue.

    Each round is one attempt. A step with nothing left to do returns at once, so a job whose worker died
    falls through to the step that it was in.
    """
    # The first decision goes by the time of the claim. A job claimed just before a reset then parks
    # behind the jobs that are waiting for it, and does not overtake them.
    now = claimed_at
    while work.lease.held:
        try:
            land(work)
            if not work.lease.held:
                return
            choice = decide(work, now)
            if choice:
                prepare(work)
                launch(work, choice)
            follow(work)
            verify(work)
        except ArchiveAway as away:
            if work.job.open_attempt:
                raise
            await_archive(work, away.machine)
        except JobFailed as error:
            state = State.CANCELLED if work.job.cancel_requested else State.FAILED
            finish(work, Finish(state, error.failure))
        now = datetime.now(UTC)
