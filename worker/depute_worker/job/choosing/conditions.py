"""Gathering what failover's decision depends on, and what the chosen attempt is then allowed."""

from datetime import datetime, timedelta

from depute.store.record import JobRecord
from depute_worker.job.assignment import Assignment
from depute_worker.job.choosing.cooldowns import cooldowns_for, watched
from depute_worker.job.choosing.targets import Target, why_unusable
from depute_worker.job.worktree.sent import required_at_hand
from depute_worker.policy.cooldowns import waiting_since
from depute_worker.policy.failover import Conditions, Try, waited_for_output
from depute_worker.policy.limits import Allowance


def survey(work: Assignment, job: JobRecord, now: datetime) -> Conditions:
    with required_at_hand(work) as folder:
        problems = {
            name: why_unusable(name, job, folder, work.settings, work.submitted_env) for name in job.chain
        }
    limits = [
        Target.named(name, work.settings).limits(job) for name, problem in problems.items() if not problem
    ]
    park, waits = max((each.park for each in limits), default=0), [each.chain_wait for each in limits]
    budgets = [job.max_cost - (job.usage.cost_usd or 0)] if job.max_cost else []
    if work.settings.daily_cost:
        budgets.append(work.settings.daily_cost - sum(row.cost_usd or 0 for row in work.client.usage(1)))
    cooldowns = cooldowns_for(work, job.chain)
    since = waiting_since(job.parked_since, cooldowns.values(), now)
    return Conditions(
        now=now,
        cooldowns=cooldowns,
        watched=watched(work, cooldowns),
        unusable={name: problem for name, problem in problems.items() if problem},
        park_until=since + timedelta(seconds=park) if park else None,
        chain_wait=max(waits, default=0) if all(waits) else 0,
        budget=min(budgets, default=None),
    )


def allowance_for(job: JobRecord, target: Target, step: Try, conditions: Conditions) -> Allowance:
    limits = target.limits(job)
    left = conditions.chain_wait and max(conditions.chain_wait - waited_for_output(job), 0.001)
    first_output = left if step.last else min(filter(None, [limits.first_output, left]), default=0)
    return Allowance(
        limits=limits.model_copy(update={"first_output": first_output}),
        last_target=step.last,
        park_until=conditions.park_until,
        budget=conditions.budget,
    )
