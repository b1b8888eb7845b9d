"""For how long a target is left alone after its provider has failed, and which jobs wait for it."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from depute.job import Attempt
from depute.outcome import FailureKind
from depute.overview import Cooldown

Kind = FailureKind

#: The provider has said no, and time or a sign-in will mend that.
REFUSALS = frozenset({Kind.AUTH, Kind.QUOTA, Kind.RATE_LIMIT, Kind.UNAVAILABLE})
#: The provider may be down, or the CLI stuck.
SILENCES = frozenset({Kind.NO_OUTPUT, Kind.IDLE})
#: What a job parks for.
PASSING = REFUSALS | SILENCES
#: What cools a target. A failure of the task never does.
PROVIDER_FAILURES = PASSING | {Kind.UNKNOWN_MODEL}
#: These say nothing about another account at the same provider.
_OF_ONE_ACCOUNT = frozenset({Kind.AUTH, Kind.QUOTA})
#: One job's task or settings can bring these about: a request that breaks a gateway, or that a filter bars.
_MAY_BE_PROVOKED = frozenset({Kind.AUTH, Kind.UNAVAILABLE})
#: From this strike on, the word of the refused jobs is no longer taken for the provider's state.
DOUBTED_STRIKE = 3
#: So each failed probe is followed by tries of other jobs, until this many in a row have been refused too.
MAX_NEWCOMERS = 3
MAX_REMEMBERED = 200
_KEY_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|_TOKEN)$")

SHORTEST = timedelta(seconds=1)
LONGEST = timedelta(minutes=30)
#: A reset may be misread, or come early. The usual window of a plan is the most that is taken on trust.
LONGEST_TRUSTED = timedelta(hours=5)


def trusted(reset: datetime, said_at: datetime) -> datetime:
    return min(reset, said_at + LONGEST_TRUSTED)


def cooldown_after(
    attempt: Attempt, before: Cooldown | None, *, job: str, machine: str, first: timedelta
) -> Cooldown | None:
    """Until the provider's reset where it named one; else for `first`, doubling with each failed probe."""
    failure, ended = attempt.failure, attempt.ended_at
    if failure is None or ended is None or failure.kind not in PROVIDER_FAILURES:
        return None
    if failure.resets_at and failure.resets_at <= attempt.started_at:
        failure = failure.model_copy(update={"resets_at": None})
    if before and ended - before.until >= LONGEST:
        before = None
    since, strikes = ended, 1
    if before:
        # Attempts that ran side by side met the same failure, which counts once.
        since, strikes = before.since or ended, before.strikes + (attempt.started_at >= before.until)
    until = ended + min(max(first, SHORTEST) * 2 ** min(strikes - 1, 20), max(first, LONGEST))
    if failure.resets_at:
        reset = trusted(failure.resets_at, ended)
        until = reset if strikes == 1 else max(reset, until)  # "In 3 seconds", again and again, is no guide.
    refused = before.refused if before else {}
    latest = sorted(refused.items(), key=lambda each: each[1])[-MAX_REMEMBERED:]
    newcomers = (before.newcomers if before and before.strikes == strikes else 0) + (job not in refused)
    return Cooldown(
        target=attempt.target,
        machine=machine,
        until=until,
        failure=failure,
        strikes=strikes,
        since=since,
        job=job,
        refused=dict(latest) | {job: strikes},
        newcomers=newcomers,
        serves_others=bool(before and before.serves_others) and newcomers < MAX_NEWCOMERS,
    )


def serving_others(cooldown: Cooldown) -> Cooldown:
    """After the model has worked for a job that the cool-down did not concern."""
    return cooldown.model_copy(update={"serves_others": True, "newcomers": 0})


def concerns(
    cooldown: Cooldown, job: str, env: Mapping[str, str], refused_env: Mapping[str, str] | None
) -> bool:
    """Not where the refused jobs may themselves be the cause, or this one brings another account's keys."""
    if _may_try_for_itself(cooldown, job):
        return False
    if refused_env is None or cooldown.failure.kind not in _OF_ONE_ACCOUNT:
        return True
    return _keys(env) == _keys(refused_env)


def _may_try_for_itself(cooldown: Cooldown, job: str) -> bool:
    """Right after a failed probe, so that the end of a real outage finds the queue in its order."""
    failure = cooldown.failure
    if failure.kind not in _MAY_BE_PROVOKED or failure.resets_at or cooldown.strikes < DOUBTED_STRIKE:
        return False
    if job in cooldown.refused:
        return cooldown.serves_others and cooldown.refused[job] < cooldown.strikes
    return cooldown.newcomers < MAX_NEWCOMERS


def _keys(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _KEY_VARIABLE.search(name)}


def waiting_since(parked_since: datetime | None, cooldowns: Iterable[Cooldown], now: datetime) -> datetime:
    """When a job's present wait began. One that a target has served in between does not count."""
    if parked_since is None:
        return now
    return max(parked_since, max((each.since or parked_since for each in cooldowns), default=now))
