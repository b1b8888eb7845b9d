"""A job's life. Every step starts from the record, so any worker can take it up at any point."""

from datetime import UTC, datetime
from typing import Any

from depute.config.home import machine_queue
from depute.events import Event, EventType
from depute.job import Attempt, Job, State
from depute.operations.environments import Environments
from depute.report import describe_failure, time_of_day
from depute.store.needs import job_needs
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.decide import allowance_for, survey
from depute_worker.job.follow import Follower
from depute_worker.job.launch import make_spec
from depute_worker.job.measure import take_baseline
from depute_worker.job.prepare import admit, check_out, require_consent
from depute_worker.job.targets import Target
from depute_worker.job.verify import judge
from depute_worker.policy.alerts import failover_alerts, parked_alert, reattached_alert
from depute_worker.policy.failover import (
    Conditions,
    Finish,
    Park,
    Try,
    conclusion,
    due_messages,
    next_step,
    redirected,
)


def run_job(work: Assignment, claimed_at: datetime) -> None:
    """Returns when the job has ended or gone back to the queue."""
    # The first decision goes by the time of the claim. A job claimed just before a reset then parks
    # behind the jobs that are waiting for it, and does not overtake them.
    now = claimed_at
    while True:
        _see_attempt_through(work)
        work.lease.hear()
        try:
            if _send_to_its_conversation(work):
                return
            admit(work)
            if _take_next_step(work, now):
                return
        except JobFailed as error:
            state = State.CANCELLED if work.job.cancel_requested else State.FAILED
            if finish(work, Finish(state, error.failure)):
                return
        now = datetime.now(UTC)


def announce_reattachment(work: Assignment, revision: int) -> None:
    attempts = work.job.attempts
    if attempts and not attempts[-1].judged and not work.run(len(attempts)).lost:
        work.lease.save(reattached_alert(work.job, revision))


def _see_attempt_through(work: Assignment) -> None:
    if work.job.attempts and not work.job.attempts[-1].ended_at:
        Follower(work).follow()
    if work.job.attempts and not work.job.attempts[-1].judged:
        judge(work)


def _send_to_its_conversation(work: Assignment) -> bool:
    """A CLI's history and a worktree are on one machine's disk, so a follow-up runs there."""
    job = work.job
    parent = next((turn for turn in work.earlier if turn.id == job.from_ and turn.started_at), None)
    if job.started_at or not parent or parent.machine == work.home.machine or job.queue != parent.queue:
        return False
    while not work.lease.requeue(machine_queue(parent.machine), job_needs(job), []):
        work.lease.hear()
    return True


def _take_next_step(work: Assignment, now: datetime) -> bool:
    """Whether the job has left this worker."""
    job = redirected(work.job, due_messages(work.job))
    if concluded := conclusion(job):
        return finish(work, concluded)
    if job.attempts:
        work.lease.save()  # The day's spending must count the last attempt.
    conditions = survey(work, job, now)
    match step := next_step(job, conditions):
        case Finish():
            return finish(work, step)
        case Park():
            return _park(work, job, step)
        case Try():
            return _try(work, job, step, conditions)


def _try(work: Assignment, job: Job, step: Try, conditions: Conditions) -> bool:
    """Record the next attempt, ready to launch; or go back to the queue until what it needs is free."""
    require_consent(work)
    now = datetime.now(UTC)
    attempt = Attempt(
        number=len(job.attempts) + 1,
        target=step.target,
        purpose=step.purpose,
        mode=job.mode,
        started_at=now,
        messages=[message.id for message in due_messages(job)],
    )
    skipped = [
        f"Skipped {c.target}: {describe_failure(c.failure)}, so it is cooling down." for c in step.skipped
    ]
    fields: dict[str, Any] = {"chain": job.chain, "mode": job.mode, "round_start": job.round_start}
    fields["notes"] = list(dict.fromkeys([*job.notes, *skipped]))
    if failure := conditions.unusable.get(step.target):
        attempt = attempt.model_copy(update={"failure": failure, "ended_at": now, "judged": True})
        work.lease.save(*failover_alerts(job, attempt), attempts=[*job.attempts, attempt], **fields)
        return False

    target = Target.named(step.target, work.settings)
    needs = [*job_needs(job), *target.needs]
    if not work.lease.hold(needs):
        return _requeue(work, needs)
    check_out(work)
    fields |= take_baseline(work)
    planned = work.job.model_copy(update=fields | {"attempts": [*job.attempts, attempt]})
    make_spec(work, planned, target, allowance_for(job, target, step, conditions)).save(
        work.run(attempt.number)
    )
    started = Event(type=EventType.STARTED, text=step.target, attempt=attempt.number)
    work.lease.save_unless_told(  # A checkout or a first snapshot can take long enough for a cancel to come.
        *failover_alerts(job, attempt),
        started,
        attempts=[*job.attempts, attempt],
        bookmark=0,
        last_action=None,
        last_output_at=None,
        **fields,
    )
    return False


def _requeue(work: Assignment, needs: list[str], *events: Event, **fields: Any) -> bool:
    """Others' edits must not be measured as this job's. It keeps its workspace, or else starts afresh."""
    job = work.job
    if any(attempt.mode.writes for attempt in job.attempts) and (job.changes or job.changes_note):
        keep = job_needs(job)
        return work.lease.requeue(work.home.queue, [*dict.fromkeys(keep + needs)], keep, *events, **fields)
    return work.lease.requeue(work.home.queue, needs, [], *events, baseline="due", **fields)


def _park(work: Assignment, job: Job, step: Park) -> bool:
    reason = f"the usage limit of {step.target} to reset, at {time_of_day(step.until)}"
    return _requeue(
        work,
        job_needs(work.job),
        parked_alert(job, step.until, reason),
        parked_since=job.parked_since or datetime.now(UTC),
        parked_until=step.until,
        waiting_for=reason,
        round_start=len(job.attempts),
    )


def finish(work: Assignment, step: Finish) -> bool:
    if finished := work.lease.finish(step.state, step.failure):
        Environments(work.home).discard([work.job.id])
    return finished
