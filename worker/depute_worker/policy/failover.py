"""What a job does next: try a target, park, or finish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from depute.events import EventType
from depute.job import Attempt, Message, Purpose, State
from depute.outcome import Failure, FailureKind
from depute.overview import Cooldown
from depute.store.record import JobRecord
from depute.store.transitions import Redirected
from depute_worker.policy.verdict import CANCELLED

Kind = FailureKind

#: The provider's doing, which cools a target. A failure of the task never does.
PROVIDER_FAILURES = frozenset(
    {Kind.AUTH, Kind.QUOTA, Kind.RATE_LIMIT, Kind.UNAVAILABLE, Kind.UNKNOWN_MODEL, Kind.NO_OUTPUT, Kind.IDLE}
)
#: No other target is tried after these.
FINAL_FAILURES = frozenset(
    {Kind.TIMEOUT, Kind.LOST, Kind.READ_ONLY_VIOLATION, Kind.OVER_BUDGET, Kind.OUTPUT_LIMIT, Kind.INTERNAL}
)
NEVER_LAUNCHED = frozenset({Kind.NOT_INSTALLED, Kind.UNSUPPORTED})

FIRST_COOLDOWN = timedelta(minutes=1)
LONGEST_COOLDOWN = timedelta(hours=1)
MAX_PARKINGS = 50


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the decision needs to know, apart from the job."""

    now: datetime
    #: By target, those that have run out too.
    cooldowns: Mapping[str, Cooldown] = field(default_factory=dict)
    #: Targets that are not installed, or cannot keep to the job's mode.
    unusable: Mapping[str, Failure] = field(default_factory=dict)
    #: The latest reset that the job would park for.
    park_until: datetime | None = None
    #: Seconds that the chain may wait for first output in all. Zero is no limit.
    chain_wait: float = 0
    #: Dollars left under the job's and the day's limits.
    budget: float | None = None


@dataclass(frozen=True)
class Try:
    target: str
    purpose: Purpose = "task"
    #: No better target is waiting.
    last: bool = True
    #: Cooling targets that the chain would have tried first.
    skipped: Sequence[Cooldown] = ()


@dataclass(frozen=True)
class Park:
    until: datetime
    target: str


@dataclass(frozen=True)
class Finish:
    state: State
    failure: Failure | None = None


def due_messages(job: JobRecord) -> list[Message]:
    """What the next attempt is to be told: every steer, or else, after a success, one queued turn."""
    succeeded = bool(job.attempts) and job.attempts[-1].failure is None
    return job.undelivered("steer") or (job.undelivered("later")[:1] if succeeded else [])


def redirection(job: JobRecord) -> Redirected | None:
    """What the due messages make of the job: a new round, with the target that answered first."""
    messages = due_messages(job)
    if not messages or job.cancel_requested:
        return None
    last = job.attempts[-1] if job.attempts else None
    if last and last.failure and last.failure.kind in FINAL_FAILURES:
        return None
    chain, mode = job.chain, job.mode
    if last and (last.failure is None or last.failure.kind == Kind.STEERED):
        chain = list(dict.fromkeys([last.target, *chain]))
    for message in messages:
        chain, mode = message.chain or chain, message.mode or mode
    return Redirected(chain=chain, mode=mode, round_start=len(job.attempts))


def waited_for_output(job: JobRecord) -> float:
    """What this round's failed attempts have used of `chain_wait`."""
    failed = [a for a in job.attempts[job.round_start :] if a.failure and a.failure.kind in PROVIDER_FAILURES]
    return sum((a.seconds or 0) if a.first_output_seconds is None else a.first_output_seconds for a in failed)


def conclusion(job: JobRecord) -> Finish | None:
    """The job's end, if its record alone decides it."""
    tried = job.attempts[job.round_start :]
    failure = tried[-1].failure if tried else None
    if tried and failure is None:
        return Finish(State.SUCCEEDED)
    if job.cancel_requested:
        return Finish(State.CANCELLED, CANCELLED)
    return Finish(State.FAILED, failure) if failure and _ends_job(job, tried) else None


def next_step(job: JobRecord, conditions: Conditions) -> Try | Park | Finish:
    if concluded := conclusion(job):
        return concluded
    tried = job.attempts[job.round_start :]
    if conditions.budget is not None and conditions.budget <= 0:
        message = "The cost limit is reached. Raise --max-cost, or daily_cost in the config, and retry."
        return Finish(State.FAILED, Failure(kind=Kind.OVER_BUDGET, message=message))
    untried = [target for target in job.chain if all(attempt.target != target for attempt in tried)]
    if tried and (purpose := _second_chance(job, tried)):
        return Try(tried[-1].target, purpose, last=set(untried) <= conditions.unusable.keys())
    return _next_target(job, tried, untried, conditions) or _spent(tried)


def _count(attempts: Sequence[Attempt], kind: Kind) -> int:
    return sum(1 for attempt in attempts if attempt.failure and attempt.failure.kind == kind)


def _ends_job(job: JobRecord, tried: Sequence[Attempt]) -> bool:
    last = tried[-1]
    return (
        # A person's no is not a reason to ask another model.
        (job.approvals and _count([last], Kind.DENIED) > 0)
        or (last.failure is not None and last.failure.kind in FINAL_FAILURES)
        or (last.check is not None and last.check.could_not_start)
        or _count(tried, Kind.INVALID_OUTPUT) > 1
    )


def _second_chance(job: JobRecord, tried: Sequence[Attempt]) -> Purpose | None:
    last = tried[-1]
    own = [attempt for attempt in tried if attempt.target == last.target]
    repairs = _count(own, Kind.CHECK_FAILED) + _count(own, Kind.PROTECTED)
    match last.failure and last.failure.kind:
        case Kind.CHECK_FAILED | Kind.PROTECTED if repairs <= job.repairs:
            return "repair"
        case Kind.INVALID_OUTPUT:
            return "reformat"
        case Kind.RESUME_FAILED if _count(own, Kind.RESUME_FAILED) == 1 and not job.imports:
            return last.purpose
    return None


def _next_target(
    job: JobRecord, tried: Sequence[Attempt], untried: list[str], conditions: Conditions
) -> Try | Park | None:
    if 0 < conditions.chain_wait <= waited_for_output(job):
        untried = []
    cooling = {
        t: cooldown
        for t in untried
        if (cooldown := conditions.cooldowns.get(t)) and cooldown.until > conditions.now
    }
    fresh = [target for target in untried if target not in cooling]
    doubtful = [target for target, cooldown in cooling.items() if not cooldown.failure.resets_at]
    park = _park(job, tried, cooling, conditions)
    candidates = fresh or doubtful or ([] if park else untried)
    if not candidates:
        return park
    target, *others = candidates
    purpose: Purpose = "task"
    if job.attempts and not tried:
        purpose = "steer" if due_messages(job) else "resume"
    skipped = [cooling[other] for other in untried[: untried.index(target)] if other in cooling]
    return Try(target, purpose, last=set(others) <= conditions.unusable.keys(), skipped=skipped)


def _park(
    job: JobRecord, tried: Sequence[Attempt], cooling: Mapping[str, Cooldown], conditions: Conditions
) -> Park | None:
    if (
        not conditions.park_until
        or sum(alert.type == EventType.PARKED for alert in job.alerts) >= MAX_PARKINGS
    ):
        return None
    resets = [Park(c.until, target) for target, c in cooling.items() if c.failure.resets_at]
    # A reset that was in the past when the attempt began tells nothing.
    resets += [
        Park(r, a.target) for a in tried if a.failure and (r := a.failure.resets_at) and r > a.started_at
    ]
    return min(
        (p for p in resets if p.until <= conditions.park_until), key=lambda park: park.until, default=None
    )


def _spent(tried: Sequence[Attempt]) -> Finish:
    failures = [attempt.failure for attempt in tried if attempt.failure]
    launched = [failure for failure in failures if failure.kind not in NEVER_LAUNCHED]
    return Finish(State.FAILED, (launched or failures)[-1])


def cooldown_after(attempt: Attempt, before: Cooldown | None, machine: str) -> Cooldown | None:
    """Until the provider's reset where it named one; else a minute, doubling."""
    failure, ended = attempt.failure, attempt.ended_at
    if failure is None or ended is None or failure.kind not in PROVIDER_FAILURES:
        return None
    if failure.resets_at and failure.resets_at <= attempt.started_at:
        failure = failure.model_copy(update={"resets_at": None})
    strikes = before.strikes + 1 if before and ended - before.until < LONGEST_COOLDOWN else 1
    until = failure.resets_at or ended + min(FIRST_COOLDOWN * 2 ** min(strikes - 1, 10), LONGEST_COOLDOWN)
    return Cooldown(target=attempt.target, machine=machine, until=until, failure=failure, strikes=strikes)
