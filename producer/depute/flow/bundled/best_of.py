"""Try a task several times in private checkouts, and pick the smallest change that passes a check."""

from itertools import cycle, islice
from typing import Any

from pydantic import BaseModel, Field

from depute import CautionKind, Job
from depute.flow import Flow, FlowFailed


class Input(BaseModel):
    task: str
    #: A shell command that a candidate must pass.
    check: str
    n: int = Field(3, ge=1)
    #: Targets or tiers, which the candidates take in turn.
    models: list[str] = Field([])


def lines_changed(job: Job) -> int:
    return sum((change.added or 0) + (change.removed or 0) for change in job.changes or ())


def is_sound(job: Job) -> bool:
    """One that changed nothing, or only weakened the check, would always be the smallest."""
    doubts = (CautionKind.CHECK_CHANGED, CautionKind.PARTIAL_EVIDENCE)
    return bool(job.changes) and not job.failure and not any(each.kind in doubts for each in job.cautions)


async def main(flow: Flow, args: Input) -> dict[str, Any]:
    flow.require_targets(*args.models)
    flow.phase("Candidates")
    chains = islice(cycle([[model] for model in args.models] or [[]]), args.n)
    jobs = await flow.parallel(
        *(
            flow.agent(args.task, mode="agent", worktree=True, check=args.check, chain=chain)
            for chain in chains
        )
    )
    passed = [job for job in jobs if is_sound(job)]
    if not passed:
        raise FlowFailed(
            f"No candidate made a change that passes the check as it was. See `depute status {jobs[0].id}`.",
            code="no_candidate",
            job=jobs[0].id,
        )
    winner = min(passed, key=lines_changed)
    return {"winner": winner.id, "passed": [job.id for job in passed], "next": f"depute apply {winner.id}"}
