"""What a job does next: try a target, park, or finish."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from depute.causes import coded
from depute.job import Attempt, Message, Purpose, State
from depute.outcome import Failure, FailureKind
from depute.overview import Cooldown
from depute.store.record import JobRecord
from depute.store.transitions import Redirected
from depute.waits import Waiting, WaitReason
from depute_worker.policy.cooldowns import PASSING, PROVIDER_FAILURES, SILENCES
from depute_worker.policy.verdict import CANCELLED

Kind = FailureKind

#: No other target is tried after these.
FINAL_FAILURES = frozenset(
    {Kind.TIMEOUT, Kind.LOST, Kind.READ_ONLY_VIOLATION, Kind.OVER_BUDGET, Kind.OUTPUT_LIMIT, Kind.INTERNAL}
)
NEVER_LAUNCHED = frozenset({Kind.NOT_INSTALLED, Kind.UNSUPPORTED})

#: How often a job goes on after it was lost, or after a target was silent. The job itself may be the cause.
MAX_RECOVERIES = 2
#: A job with this many attempts parks no more. At the longest cool-down, that takes four days.
MAX_ATTEMPTS = 200


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the decision needs to know, apart from the job."""

    now: datetime
    #: By target, those that have run out too.
    cooldowns: Mapping[str, Cooldown] = field(default_factory=dict)
    #: The targets whose last failure befell a job that has not ended, and so will try them again.
    watched: Collection[str] = ()
    #: Targets that are not installed, or cannot keep to the job's mode.
    unusable: Mapping[str, Failure] = field(default_factory=dict)
    #: Until when the job may stay parked.
    park_until: datetime | None = None
    #: Seconds that the chain may wait for first output in all. Zero is no limit.
    chain_wait: float = 0
    #: Dollars left under the job's and the day's limits.
    budget: float | None = None

    def calls_for_probe(self, target: str) -> bool:
        """Whether one job should try it while the others wait. A job that may not park waits for none."""
        cooldown = self.cooldowns.get(target)
        return self.park_until is not None and cooldown is not None and not cooldown.answered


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
    failure: Failure
    #: The targets for which there is no point in waiting.
    ruled_out: Sequence[str] = ()

    @property
    def waiting(self) -> Waiting:
        reason = WaitReason.PARKED if self.until == self.failure.resets_at else WaitReason.PROVIDER
        if self.failure.kind == Kind.AUTH:
            reason = WaitReason.SIGN_IN
        return Waiting(reason=reason, subject=self.target, until=self.until)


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
    if last and _is_final(job, last):
        return None
    chain, mode = job.chain, job.mode
    if last and (last.failure is None or last.failure.kind == Kind.STEERED):
        chain = list(dict.fromkeys([last.target, *chain]))
    for message in messages:
        chain, mode = message.chain or chain, message.mode or mode
    return Redirected(chain=chain, mode=mode, round_start=len(job.attempts))


def waited_for_output(job: JobRecord) -> float:
    """What this round's failed attempts have used of `chain_wait`."""
    failed = [a for a in job.attempts[job.round_start :] if _failed_with(a, PROVIDER_FAILURES)]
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
        message = coded(
            "The cost limit is reached. Raise --max-cost, or daily_cost in the config, and retry.",
            code="budget_spent",
        )
        return Finish(State.FAILED, Failure(kind=Kind.OVER_BUDGET, message=message))
    passed = {*job.ruled_out, *(attempt.target for attempt in tried)}
    untried = [target for target in job.chain if target not in passed]
    if tried and (purpose := _second_chance(job, tried)):
        return Try(tried[-1].target, purpose, last=set(untried) <= conditions.unusable.keys())
    return _next_target(job, tried, untried, conditions) or _spent(tried)


def _count(attempts: Sequence[Attempt], kind: Kind) -> int:
    return sum(1 for attempt in attempts if attempt.failure and attempt.failure.kind == kind)


def _failed_with(attempt: Attempt, kinds: Collection[Kind]) -> bool:
    return attempt.failure is not None and attempt.failure.kind in kinds


def _is_final(job: JobRecord, attempt: Attempt) -> bool:
    recovers = attempt.recoverable and _count(job.attempts, Kind.LOST) <= MAX_RECOVERIES
    return _failed_with(attempt, FINAL_FAILURES - {Kind.LOST} if recovers else FINAL_FAILURES)


def _ends_job(job: JobRecord, tried: Sequence[Attempt]) -> bool:
    last = tried[-1]
    return (
        # A person's no is not a reason to ask another model.
        (job.approvals and _count([last], Kind.DENIED) > 0)
        or _is_final(job, last)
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
        case Kind.CONTEXT_OVERFLOW if last.resumed and _count(own, Kind.CONTEXT_OVERFLOW) == 1:
            return last.purpose  # The same attempt again, in a new conversation.
        case Kind.LOST:
            return "resume"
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
    awaited = {target: cooldown for target, cooldown in cooling.items() if _is_awaited(cooldown, conditions)}
    doubtful = [target for target in cooling if target not in awaited]
    park = _park(job, tried, awaited, conditions)
    candidates = fresh or doubtful or ([] if park else untried)
    if not candidates:
        return park
    target, *others = candidates
    purpose: Purpose = "task"
    if job.attempts and not tried:
        purpose = "steer" if due_messages(job) else "resume"
    skipped = [cooling[other] for other in untried[: untried.index(target)] if other in cooling]
    return Try(target, purpose, last=set(others) <= conditions.unusable.keys(), skipped=skipped)


def _is_awaited(cooldown: Cooldown, conditions: Conditions) -> bool:
    """Only while the refused job is there to try again. Once it has ended, its account is not known."""
    return cooldown.target in conditions.watched and cooldown.failure.kind in PASSING


def _park(
    job: JobRecord, tried: Sequence[Attempt], awaited: Mapping[str, Cooldown], conditions: Conditions
) -> Park | None:
    """For the target that may serve first. The last try comes when the job's time to park is up."""
    deadline = conditions.park_until
    if not deadline or deadline <= conditions.now or len(job.attempts) >= MAX_ATTEMPTS:
        return None
    latest = {attempt.target: attempt for attempt in tried}.values()
    refused = [attempt for attempt in latest if _will_pass(job, attempt)]
    hopeless = [attempt for attempt in latest if attempt not in refused]
    # A model has had its go at the task. That verdict is not put off for a target that may never serve.
    had_its_go = any(attempt.had_output for attempt in hopeless)
    parks = [
        park
        for park in _waits(refused, awaited, conditions)
        if (park.until <= deadline if park.failure.resets_at else not had_its_go)
    ]
    if not parks:
        return None
    first = min(parks, key=lambda park: park.until)
    ruled_out = [*job.ruled_out, *(attempt.target for attempt in hopeless)]
    return Park(min(first.until, deadline), first.target, first.failure, ruled_out)


def _will_pass(job: JobRecord, attempt: Attempt) -> bool:
    silences = sum(_failed_with(each, SILENCES) for each in job.attempts if each.target == attempt.target)
    return _failed_with(attempt, PASSING if silences <= MAX_RECOVERIES else PASSING - SILENCES)


def _waits(
    refused: Sequence[Attempt], awaited: Mapping[str, Cooldown], conditions: Conditions
) -> Iterator[Park]:
    for target, cooldown in awaited.items():
        yield Park(cooldown.until, target, cooldown.failure)
    for attempt in refused:
        if own := conditions.cooldowns.get(attempt.target):
            yield Park(own.until, attempt.target, own.failure)
        elif attempt.failure:  # It has served another job since, or a person has ended its cool-down.
            yield Park(conditions.now, attempt.target, attempt.failure)


def _spent(tried: Sequence[Attempt]) -> Finish:
    failures = [attempt.failure for attempt in tried if attempt.failure]
    launched = [failure for failure in failures if failure.kind not in NEVER_LAUNCHED]
    return Finish(State.FAILED, (launched or failures)[-1])
