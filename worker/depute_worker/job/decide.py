"""Deciding what a job does next, by the rules of `policy/failover.py`: end, wait, or make an attempt."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from depute.causes import coded
from depute.config.home import machine_queue
from depute.job import Attempt, State
from depute.operations.environments import Environments
from depute.report import describe_failure
from depute.store.lease import News
from depute.store.needs import branch_need, job_needs, landing_need, probe_need, waiting_on
from depute.store.record import JobRecord
from depute.store.transitions import AttemptSkipped, Baselined, Ended, Parked, Redirected, Waits, changed
from depute.waits import Waiting, WaitReason
from depute_worker.job.assignment import Assignment
from depute_worker.job.choosing.admit import admit, require_consent
from depute_worker.job.choosing.conditions import allowance_for, survey
from depute_worker.job.choosing.place import apply_if_displaced, missing_branch, place, span_repository
from depute_worker.job.choosing.targets import Target
from depute_worker.job.evidence.measure import own_turn
from depute_worker.job.landing.mend import is_mending, leave_unlanded
from depute_worker.job.sandbox.reach import remove_temporary_folder
from depute_worker.job.worktree.sent import machine_with_the_rest
from depute_worker.policy.alerts import branch_alert, failover_alerts, parked_alerts
from depute_worker.policy.failover import (
    Conditions,
    Finish,
    Park,
    Try,
    conclusion,
    due_messages,
    next_step,
    redirection,
)
from depute_worker.policy.limits import Allowance

BRANCH_LOOK = timedelta(seconds=2)
ARCHIVE_LOOK = timedelta(seconds=30)


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The attempt to make next. None of it is recorded until its launch."""

    attempt: Attempt
    target: Target
    allowance: Allowance
    #: The job's chain, mode and round, as people's messages have left them.
    course: Redirected
    notes: list[str]


def decide(work: Assignment, now: datetime) -> Choice | None:
    """The attempt to make, if one is due now. Any other decision is carried out here."""
    if work.job.open_attempt:
        return None
    work.lease.hear()
    if machine := _machine_of_conversation(work) or machine_with_the_rest(work.home, work.job):
        work.lease.requeue(machine_queue(machine), needs=job_needs(work.job))
        return None
    admit(work)
    job = work.job
    course = redirection(job) or Redirected(
        chain=job.chain, mode=job.mode, round_start=job.round_start, ruled_out=job.ruled_out
    )
    job = changed(job, course)
    if concluded := conclusion(job):
        finish(work, concluded)
        return None
    if job.attempts:
        work.lease.save()  # The day's spending must count the last attempt.
    conditions = survey(work, job, now)
    match step := next_step(job, conditions):
        case Finish():
            finish(work, step)
        case Park():
            _park(work, job, step)
        case Try():
            return _choose(work, job, course, step, conditions)
    return None


def finish(work: Assignment, step: Finish) -> None:
    if step.state == State.SUCCEEDED:
        apply_if_displaced(work)
    else:
        leave_unlanded(work)
    work.lease.finish(Ended(state=step.state, failure=step.failure))
    if work.job.ended:
        Environments(work.home).discard([work.job.id])
        remove_temporary_folder(work.job.id)


def _machine_of_conversation(work: Assignment) -> str | None:
    """A CLI's history and a worktree are on one machine's disk. This names it, if it is another."""
    job = work.job
    parent = next((turn for turn in work.earlier if turn.id == job.from_ and turn.started_at), None)
    if job.started_at or not parent or parent.machine == work.home.machine or job.queue != parent.queue:
        return None
    return parent.machine


def _choose(
    work: Assignment, job: JobRecord, course: Redirected, step: Try, conditions: Conditions
) -> Choice | None:
    """Nothing, if the target cannot be used or the job must first wait for what it needs."""
    require_consent(work)
    attempt = Attempt(
        number=len(job.attempts) + 1,
        target=step.target,
        purpose="repair" if is_mending(job) and step.purpose in ("task", "resume") else step.purpose,
        mode=job.mode,
        started_at=datetime.now(UTC),
        messages=[message.id for message in due_messages(job)],
    )
    skipped = [
        coded(
            "Skipped {target}: {why}, so it is cooling down.",
            code="cooling",
            why=describe_failure(c.failure),
            target=c.target,
        )
        for c in step.skipped
    ]
    if failure := conditions.unusable.get(step.target):
        attempt = attempt.model_copy(
            update={"failure": failure, "ended_at": attempt.started_at, "judged": True}
        )
        passed_over = AttemptSkipped(attempts=[*job.attempts, attempt], notes=work.noting(*skipped))
        work.lease.save(course, passed_over, *failover_alerts(job, attempt))
        return None
    place(work)
    span_repository(work, job.mode)
    if not work.job.worktree and (branch := missing_branch(work)):
        _await_branch(work, branch)
        return None
    target = Target.named(step.target, work.settings)
    needs = [*job_needs(changed(work.job, course)), *target.needs(work.home.host)]
    if job.lands and is_mending(job):
        needs.append(landing_need(job.workspace))
    if conditions.calls_for_probe(step.target):
        needs.append(probe_need(step.target, work.home.machine))
    if not work.lease.hold(needs):
        requeue(work, needs)
        return None
    allowance = allowance_for(job, target, step, conditions)
    return Choice(
        attempt=attempt, target=target, allowance=allowance, course=course, notes=work.noting(*skipped)
    )


def requeue(
    work: Assignment, needs: list[str], *news: News, keep: Sequence[str] = (), until: datetime | None = None
) -> None:
    """Others' edits must not be measured as this job's. It keeps its workspace, or else starts afresh."""
    if _has_edits(work):
        keep = [*keep, *job_needs(work.job)]
    else:
        news = (*news, Baselined(baseline="due"))
    # If the job is cancelled in the queue, no worker will be there to remove this folder.
    remove_temporary_folder(work.job.id)
    work.lease.requeue(
        work.home.queue, *news, needs=[*dict.fromkeys([*keep, *needs])], keep=keep, until=until
    )


def _await_branch(work: Assignment, branch: str) -> None:
    """One job looks now and then for the branch's return. The others wait behind it, in their order."""
    job, need = work.job, branch_need(branch, work.job.workspace)
    needs = [need, *job_needs(job)]
    if work.lease.hold(needs if _has_edits(work) else [need]):
        waiting, until = waiting_on(need), datetime.now(UTC) + BRANCH_LOOK
        requeue(work, needs, Waits(waiting=waiting), branch_alert(job, waiting), keep=[need], until=until)
    else:
        requeue(work, needs)


def await_archive(work: Assignment, machine: str) -> None:
    """A job that this one follows, or comes after, can be read only when that machine is back."""
    until = datetime.now(UTC) + ARCHIVE_LOOK
    waiting = Waiting(reason=WaitReason.ARCHIVE, subject=machine, until=until)
    requeue(work, job_needs(work.job), Waits(waiting=waiting), until=until)


def _has_edits(work: Assignment) -> bool:
    job = work.job
    return job.may_have_written and bool(own_turn(work) or job.changes_note)


def _park(work: Assignment, job: JobRecord, step: Park) -> None:
    parked = Parked(
        parked_since=job.parked_since or datetime.now(UTC), parked_until=step.until, waiting=step.waiting
    )
    next_round = Redirected(
        chain=job.chain, mode=job.mode, round_start=len(job.attempts), ruled_out=list(step.ruled_out)
    )
    alerts, fleet = parked_alerts(job, step), work.connection.fleet
    # With no known reset, one job alerts for all that wait. Otherwise each sends its own alert.
    is_shared = step.failure.resets_at is None
    if (
        alerts
        and is_shared
        and not fleet.speak_for(job.id, work.home.machine, step.target, step.failure.kind)
    ):
        alerts = []
    requeue(work, job_needs(job), parked, next_round, *alerts, until=step.until)
