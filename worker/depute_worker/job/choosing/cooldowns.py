"""Keeping this machine's cool-downs, by the rules of `policy/cooldowns.py`.

Once a cool-down has run out, the next attempt on its target is the *probe*. Other jobs wait behind it until
the model answers. Only the success of a job that the cool-down concerns ends it, and wakes every parked job.
"""

from datetime import UTC, datetime, timedelta

from depute.config.settings import Limits
from depute.job import Attempt
from depute.operations.environments import Environments
from depute.overview import Cooldown
from depute.store.needs import probe_need
from depute_worker.job.assignment import Assignment
from depute_worker.policy.cooldowns import concerns, cooldown_after, serving_others


def _on_this_machine(work: Assignment) -> dict[str, Cooldown]:
    """By target. Another machine may have other accounts."""
    stored = work.connection.fleet.cooldowns()
    return {each.target: each for each in stored if each.machine == work.home.machine}


def cooldowns_for(work: Assignment, chain: list[str]) -> dict[str, Cooldown]:
    """Those that the job has to mind, by target, whether or not they have run out."""
    stored = _on_this_machine(work).items()
    return {target: each for target, each in stored if target in chain and _concerns(each, work)}


def _concerns(cooldown: Cooldown, work: Assignment) -> bool:
    refused_env = Environments(work.home).read(cooldown.job) if cooldown.job else None
    return concerns(cooldown, work.job.id, work.submitted_env, refused_env)


def watched(work: Assignment, cooldowns: dict[str, Cooldown]) -> set[str]:
    """The targets whose last refusal went to a job that is still there to try again."""
    refused = [each.job for each in cooldowns.values() if each.job]
    ended = work.connection.jobs.ended(refused) if refused else {}
    return {target for target, each in cooldowns.items() if each.job and ended.get(each.job) is False}


def end_probe(work: Assignment, target: str) -> None:
    """The model has answered. If the attempt was a probe, the others need not wait for its end."""
    probe = probe_need(target, work.home.machine)
    if probe not in work.lease.needs:
        return
    if cooldown := _on_this_machine(work).get(target):
        over = {"answered": True, "until": min(cooldown.until, datetime.now(UTC))}
        work.connection.fleet.cool(cooldown.model_copy(update=over))
    work.lease.hold([need for need in work.lease.needs if need != probe])


def update_cooldown(work: Assignment, attempt: Attempt, limits: Limits) -> None:
    fleet, machine = work.connection.fleet, work.home.machine
    before = _on_this_machine(work).get(attempt.target)
    first = timedelta(seconds=limits.cooldown)
    if cooldown := cooldown_after(attempt, before, job=work.job.id, machine=machine, first=first):
        fleet.cool(cooldown)
    elif before and not _concerns(before, work):
        if attempt.failure is None or attempt.had_output:
            fleet.cool(serving_others(before))
    elif before and attempt.failure is None:
        fleet.warm(machine, attempt.target)
