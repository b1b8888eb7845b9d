"""Landing one result, from the reasons not to until its pull request. It is safe to repeat at any point."""

from collections.abc import Sequence

from depute.causes import coded
from depute.formats.text import joined
from depute.job import State
from depute.operations.connection import Connection
from depute.outcome import CautionKind, NotLanded, NotLandedReason
from depute.store.record import JobRecord
from depute.store.transitions import Decided, HeldBack, Landed, Offered
from depute_worker.job.evidence.result import load_result, missing_foundations, turns_of
from depute_worker.job.landing.advance import Proposal, advance, start_of
from depute_worker.job.landing.checkout import LandingCheckout
from depute_worker.job.landing.forge import open_pull_request
from depute_worker.job.landing.goal import Goal
from depute_worker.job.landing.laying import ResultLayer
from depute_worker.job.landing.turns import (
    is_on,
    messages_of,
    result_in,
    result_turns,
    sharing_fate,
    with_superseded,
    yet_to_land,
)
from depute_worker.workspace import Pool, Result
from depute_worker.workspace.checkout.dependencies.landed import LandedPackages
from depute_worker.workspace.landing.branch import CannotLand
from depute_worker.workspace.landing.message import compose
from depute_worker.workspace.landing.renames import base_of

Reason = NotLandedReason

JOB_FAILED = NotLanded(reason=Reason.JOB_FAILED, text=coded("The job did not succeed.", code="job_failed"))


def land_result(
    checkout: LandingCheckout, thread: Sequence[JobRecord], job: JobRecord, goal: Goal, *, by_person: bool
) -> tuple[Landed, Decided, HeldBack]:
    """Record it on the turns that have ended, and return what is to be said of the job; or `CannotLand`."""
    branch, home = goal.branch, checkout.requester.home
    turns = yet_to_land(thread, job, goal)
    if turns:
        result = result_in(home.job_folder(turn.id) for turn in turns)
        _require_stored(turns, result)
        if not by_person:
            _require_no_doubt(job, result)
        commit = _commit(checkout, thread, turns, result, goal)
    else:  # The branch has moved for it before, though a crash may have kept that from the records.
        result = result_in(home.job_folder(turn.id) for turn in result_turns(thread, job))
        commit = job.offered if branch.has(job.offered) else job.commit
    address = job.pull_request if job.commit == commit else None
    if goal.pr_base and commit and not address:
        address = open_pull_request(checkout, thread, job, branch, goal.pr_base)
    landed_on = branch.name if commit else goal.pr_base or branch.name
    left = _side_work(result) if result.side_work else None
    news = (
        Landed(landed_on=landed_on, commit=commit, pull_request=address),
        Decided(review="pending" if left else "landed"),
        HeldBack(not_landed=left),
    )
    for turn in sharing_fate(thread, job):
        has_work = turn.ended and (turn.review or turn.changes)
        is_settled = turn.review in ("landed", "reverted") and turn.number < (turns or [job])[0].number
        has_own_commit = turn is not job and is_on(branch, turn)
        if has_work and not (is_settled or has_own_commit):
            checkout.requester.connection.jobs.annotate(turn.id, *news)
    return news


def _side_work(result: Result) -> NotLanded:
    text = coded(
        "A commit cannot hold {work}, which only the result has.",
        code="side_work",
        work=joined(result.side_work, ", "),
    )
    return NotLanded(reason=Reason.SIDE_WORK, text=text)


def _require_stored(turns: Sequence[JobRecord], result: Result) -> None:
    stored = {record.job for record in result.turns}
    if lost := [turn.id for turn in turns if turn.own_changes and turn.id not in stored]:
        raise CannotLand(
            Reason.ERROR,
            coded("The files of job {job} are gone. See: depute diff {job}", code="files_gone", job=lost[0]),
        )
    if result.partial:
        raise CannotLand(
            Reason.PARTIAL_EVIDENCE,
            coded("Some of its changes are not stored. {why}", code="not_all_stored", why=result.partial),
        )
    if result.outputs and not result.paths:
        raise CannotLand(
            Reason.SIDE_WORK,
            coded("It made only files that git ignores.", code="made_only_ignored"),
            result.outputs,
        )


def _foundations(connection: Connection, turns: Sequence[JobRecord], goal: Goal) -> dict[str, Result]:
    """The results that the turns came after, and whose commits the branch lacks, by job."""
    if not any(turn.after for turn in turns):
        return {}
    missing = missing_foundations(connection, turns, start_of(goal.branch, goal.origins))
    return {job.id: load_result(connection.home, turns_of(connection, job)) for job in missing}


def _require_no_doubt(job: JobRecord, result: Result) -> None:
    """Only a person can land these."""
    if job.ended and job.state != State.SUCCEEDED:
        raise CannotLand(JOB_FAILED.reason, JOB_FAILED.text)
    for caution in job.cautions:
        if caution.kind == CautionKind.CHECK_CHANGED and caution not in job.accepted:
            raise CannotLand(
                Reason.CHECK_CHANGED,
                coded("It changed what the check tests: {how}", code="changed_the_check", how=caution.text),
            )
        if caution.kind == CautionKind.SECRET_WRITTEN and caution not in job.accepted:
            raise CannotLand(
                Reason.SECRET_WRITTEN,
                coded("It would commit a secret: {where}", code="would_commit_secret", where=caution.text),
            )
    require_nothing_dropped(job)
    if result.side_work:
        raise CannotLand(Reason.SIDE_WORK, _side_work(result).text)


def require_nothing_dropped(job: JobRecord) -> None:
    for caution in job.cautions:
        if caution.kind == CautionKind.WORK_DROPPED:
            raise CannotLand(Reason.WORK_DROPPED, caution.text)


def _commit(
    checkout: LandingCheckout,
    thread: Sequence[JobRecord],
    turns: Sequence[JobRecord],
    result: Result,
    goal: Goal,
) -> str | None:
    job, branch, home = turns[-1], goal.branch, checkout.requester.home
    own = Pool(home.data).checkout(job.conversation) if job.checkout else None
    state, has_packages = own.state if own else None, bool(own and own.has_packages())
    so_far = [turn for turn in thread if turn.number <= job.number]
    all_turns = result_turns(thread, job)
    layer = ResultLayer(
        checkout=checkout,
        branch=branch,
        result=result,
        foundations=_foundations(checkout.requester.connection, so_far, goal),
        base=base_of(result_in(home.job_folder(turn.id) for turn in all_turns)),
        had_uncommitted=not (state and state.base),
    )
    authors = [turn for turn in with_superseded(thread, turns) if turn.own_changes] or [job]
    messages = messages_of(turns, [home.job_folder(turn.id) for turn in turns], branch.repository)
    is_whole = not (result.unstored or result.ignored) and len(turns) == len(all_turns)

    def offer(commit: str) -> None:
        if has_packages:
            LandedPackages(home.data, branch.repository).note(authors[-1].id, job.conversation)
        checkout.requester.connection.jobs.annotate(job.id, Offered(offered=commit))

    proposal = Proposal(
        job=job,
        branch=branch,
        origins=goal.origins,
        lay=layer,
        message=compose(messages or [authors[0].title], [turn.id for turn in authors]),
        packages_of=[job.conversation] if has_packages else [],
        plain_edits=layer.plain_edits() if job.checked_on else None,
        has_passed_on=lambda tip: is_whole and job.checked_on == tip and not layer.left_out,
        offer=offer,
    )
    return advance(checkout, proposal)
