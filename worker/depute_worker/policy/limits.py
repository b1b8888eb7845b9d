"""When to raise an alarm and when to give up on an attempt."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime, timedelta

from depute.causes import coded
from depute.config.settings import Limits
from depute.events import MODEL_OUTPUT, Event, EventType
from depute.formats.units import spoken
from depute.outcome import Failure, FailureKind, Record, Usage
from depute_worker.policy.cooldowns import REFUSALS, trusted

#: No retry mends these.
HOPELESS = frozenset({FailureKind.AUTH, FailureKind.QUOTA, FailureKind.UNKNOWN_MODEL})
#: The conversation is of no use after these, whatever the model goes on to say.
DOOMING = frozenset({FailureKind.RESUME_FAILED, FailureKind.CONTEXT_OVERFLOW})


class Allowance(Record):
    """What one attempt is allowed."""

    #: `first_output` is already cut down to what the chain has left.
    limits: Limits
    last_target: bool = False
    #: Until when the job may stay parked.
    park_until: datetime | None = None
    #: Dollars.
    budget: float | None = None


@dataclass(frozen=True)
class Trouble:
    """An error that the model has not got past."""

    failure: Failure
    since: float
    at: datetime


class Watchdog:
    """Times are awake seconds since the attempt began."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance, self._limits = allowance, allowance.limits
        self.first_output: float | None = None
        self.quiet_since = 0.0
        self.trouble: Trouble | None = None
        self.usage = Usage()
        self._running_tools: deque[str | None] = deque(maxlen=1000)
        self._closed_since: float | None = None
        self._asking = False
        self._doom: Failure | None = None

    def observe(self, event: Event, now: float, at: datetime) -> None:
        if event.type in MODEL_OUTPUT:
            self.quiet_since, self.trouble = now, None
            if self.first_output is None:
                self.first_output = now
            if event.type == EventType.TOOL_START and event.call_id not in self._running_tools:
                self._running_tools.append(event.call_id)
            elif event.type == EventType.TOOL_END and event.call_id in self._running_tools:
                self._running_tools.remove(event.call_id)
        elif event.failure:
            self.trouble = Trouble(event.failure, self.trouble.since if self.trouble else now, at)
            if event.failure.kind in DOOMING:
                self._doom = event.failure
        elif event.usage:
            self.usage = Usage.total([self.usage, event.usage])

    def note_state(self, now: float, *, closed: bool, asking: bool) -> None:
        if self._asking and not asking:  # The time that a person took is not the agent's silence.
            self.quiet_since = now
        self._asking = asking
        if not closed or self._closed_since is None:
            self._closed_since = now if closed else None

    def stalled(self, now: float) -> bool:
        resting = self._asking or self._closed_since is not None
        return not resting and 0 < self._limits.stall <= now - self.quiet_since

    def lingers(self, now: float) -> bool:
        if self._closed_since is None:
            return False
        return 0 < self._limits.linger <= now - max(self._closed_since, self.quiet_since)

    def reason_to_stop(self, now: float) -> Failure | None:
        if self._doom or self._closed_since is not None or self._asking:
            return self._doom
        budget, spent = self._allowance.budget, self.usage.cost_usd
        if budget is not None and spent is not None and spent >= budget:
            return Failure(
                kind=FailureKind.OVER_BUDGET,
                message=coded(
                    "Stopped at the cost limit, after ${cost}.", code="cost_limit", cost=f"{spent:.2f}"
                ),
            )
        if self.trouble and self._gives_up_on(self.trouble, now):
            return self.trouble.failure
        silence = self._too_quiet(now)
        return self.trouble.failure if silence and self.trouble else silence

    def _gives_up_on(self, trouble: Trouble, now: float) -> bool:
        kind, reset = trouble.failure.kind, trouble.failure.resets_at
        distant = reset is not None and reset - trouble.at > timedelta(seconds=self._limits.retry_wait)
        overdue = 0 < self._limits.retry_wait <= now - trouble.since
        if self._allowance.last_target:
            # The last CLI is left to retry, unless the job can park instead, which frees the worker.
            return self._may_park_for(trouble) and (kind == FailureKind.QUOTA or distant or overdue)
        refused_outright = kind == FailureKind.RATE_LIMIT and self.first_output is None
        return kind in HOPELESS or distant or refused_outright or overdue

    def _may_park_for(self, trouble: Trouble) -> bool:
        deadline, reset = self._allowance.park_until, trouble.failure.resets_at
        earliest = trusted(reset, trouble.at) if reset else trouble.at
        return trouble.failure.kind in REFUSALS and deadline is not None and earliest <= deadline

    def _too_quiet(self, now: float) -> Failure | None:
        quiet, limits = now - self.quiet_since, self._limits
        if self.first_output is None and 0 < limits.first_output <= quiet:
            return Failure(
                kind=FailureKind.NO_OUTPUT,
                message=coded(
                    "No model output in {time}.", code="no_output", time=spoken(limits.first_output)
                ),
            )
        if self.first_output is not None and not self._running_tools and 0 < limits.idle <= quiet:
            return Failure(
                kind=FailureKind.IDLE,
                message=coded(
                    "Silent for {time}, with no tool running.", code="idle", time=spoken(limits.idle)
                ),
            )
        return None
