"""The step that takes the result of a job that has succeeded to where it is to go, or back to its agent."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from depute.causes import coded
from depute.errors import DeputeError, Unreachable
from depute.events import Event
from depute.job import State
from depute.outcome import NotLanded
from depute.store.needs import landing_need, workspace_need
from depute.store.record import Mending
from depute.store.transitions import (
    Closing,
    Decided,
    HeldBack,
    Mends,
    Redirected,
    ReviewDue,
    Transition,
    Waits,
)
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.choosing.admit import require_consent
from depute_worker.job.decide import requeue
from depute_worker.job.evidence.measure import result_of
from depute_worker.job.evidence.result import destination_of, is_delivered
from depute_worker.job.landing.checkout import LandingCheckout
from depute_worker.job.landing.mend import goal_of
from depute_worker.job.landing.requester import Requester
from depute_worker.job.landing.result import land_result, require_nothing_dropped
from depute_worker.job.landing.turns import pass_on_reason, thread_of
from depute_worker.policy.failover import Finish, conclusion, redirection
from depute_worker.policy.verdict import CANCELLED
from depute_worker.workspace.landing.branch import YOUR_FILES, BranchMoved, CannotLand, conflict_with
from depute_worker.workspace.landing.working_copy import between_saves
from depute_worker.workspace.result.plan import Clashes


class _Interrupted(Exception):
    """A person has said something to the job, which comes first."""


class _Needs(Exception):
    """Another job has something that this one must wait for."""

    def __init__(self, needs: list[str]) -> None:
        self.needs = needs


def land(work: Assignment) -> None:
    """Afterwards the job has landed, says why not, has a mending round before it, or is back in the queue."""
    while work.lease.held and _is_due(work):
        try:
            deliver = _land if work.job.lands else _apply
            deliver(work)
        except _Interrupted:
            continue
        except _Needs as wanted:
            requeue(work, wanted.needs, Closing(closing=False))
            continue
        except Unreachable:
            raise
        except DeputeError as error:
            work.outwait_full_disk(error)
            _set_back(work, CannotLand.why_of(error))
        return


def _is_due(work: Assignment) -> bool:
    job = work.job
    if not (job.lands or job.applies) or job.open_attempt or conclusion(job) != Finish(State.SUCCEEDED):
        return False
    work.lease.hear()
    pending = job.review_due == "pending" or any(turn.review == "pending" for turn in work.earlier)
    return job.may_have_written and pending and not redirection(work.job)


def _land(work: Assignment) -> None:
    job, goal = work.job, goal_of(work)
    if job.cancel_requested and not goal.branch.has(job.offered):
        raise _cancelled()
    require_consent(work)
    _hold(work, [landing_need(job.workspace)])
    thread = thread_of(work.connection, job)
    with LandingCheckout.of(_requester(work), goal.branch.repository) as checkout:
        landed, decided, held_back = land_result(checkout, thread, job, goal, by_person=False)
    work.lease.stage(landed, held_back, ReviewDue(review_due=decided.review))


def _apply(work: Assignment) -> None:
    """For a job that `apply` has asked to mend a conflict."""
    job = work.job
    if job.cancel_requested:
        raise _cancelled()
    require_nothing_dropped(job)
    pending = [turn for turn in work.earlier if turn.review == "pending"]
    result, own = result_of(work), job.model_copy(update={"review": "pending"})
    with _moving(work, Path(job.workspace)):
        try:
            destination = destination_of(work.home, [own], [*pending, own])
            written = between_saves(Path(job.workspace), lambda: destination.apply([result]))
        except Clashes as error:
            raise conflict_with(YOUR_FILES, error.paths) from None
    if is_delivered(result, written):
        for turn in pending:
            work.connection.jobs.annotate(turn.id, Decided(review="applied"), HeldBack(not_landed=None))
        work.lease.stage(ReviewDue(review_due="applied"))
    work.lease.stage(HeldBack(not_landed=None))


def _cancelled() -> JobFailed:
    return JobFailed(CANCELLED.kind, CANCELLED.message)


def _requester(work: Assignment) -> Requester:
    return Requester(
        client=work.client,
        settings=work.settings,
        env=work.submitted_env,
        may_widen=True,
        follower=work.follower,
        runs=work.home.job_folder(work.job.id),
        waiting=lambda waiting: work.lease.save(Waits(waiting=waiting)),
        moving=partial(_moving, work),
    )


def _hold(work: Assignment, needs: list[str]) -> None:
    if not work.lease.hold(needs):
        raise _Needs(needs)


@contextmanager
def _moving(work: Assignment, folder: Path | None) -> Iterator[None]:
    """From here on the job takes no message, since another turn would build on a result that has gone."""
    if folder:
        _hold(work, [landing_need(work.job.workspace), workspace_need(str(folder))])
    if not (work.job.cancel_requested or redirection(work.job)):
        work.lease.save_unless_told(Closing())
    if not work.job.closing:
        raise _Interrupted
    try:
        yield
    except BranchMoved:
        work.lease.save(Closing(closing=False))
        raise


def _set_back(work: Assignment, why: NotLanded) -> None:
    job = work.job
    if job.cancel_requested:
        raise _cancelled()
    news: list[Transition] = [HeldBack(not_landed=why), Waits(waiting=None), Closing(closing=False)]
    note = Event.note(coded("Not landed. {why}", code="not_landed", why=why.text))
    number = job.mending.number + 1 if job.mending else 1
    if why.is_mendable and number <= job.repairs:
        chain = list(dict.fromkeys([job.attempts[-1].target, *job.chain]))
        mode = next(attempt.mode for attempt in reversed(job.attempts) if attempt.mode.writes)
        news += [
            Mends(mending=Mending(cause=why, number=number, since=len(job.attempts))),
            Redirected(chain=chain, mode=mode, round_start=len(job.attempts), ruled_out=[]),
        ]
    pass_on_reason(work.connection, work.earlier, job, work.mask.screen(why))
    work.lease.save(*news, note)
