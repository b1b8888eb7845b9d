"""Implement a task, have another model review it, and fix what the review finds."""

from typing import Any

from pydantic import BaseModel, Field

from depute.flow import Flow, FlowFailed
from depute.formats.text import fenced, shortened

#: The reviewer can read the rest in the workspace.
DIFF_LENGTH = 200_000

REVIEW = """Review the work that another agent has done on this task, and change nothing.

<task>
{task}
</task>

This is what it changed, as measured on disk:

{diff}
{cautions}

List only problems that must be fixed: bugs, parts of the task left undone, missing tests. If there are
none, give an empty list."""

FIX = """Fix the problems that a review found. If you think one is mistaken, say why.

{problems}"""


class Input(BaseModel):
    task: str
    #: The target or tier that reviews. Choose another model than the one that implements.
    reviewer: str
    #: A shell command that must pass after each change.
    check: str | None = None
    #: How many times the problems may be fixed.
    rounds: int = Field(2, ge=0)


class Review(BaseModel):
    problems: list[str]


async def main(flow: Flow, args: Input) -> dict[str, Any]:
    flow.require_targets(args.reviewer)
    flow.phase("Implement")
    jobs = [flow.require(await flow.agent(args.task, mode="agent", check=args.check))]
    while True:
        flow.phase("Review")
        files = sorted({change.path for job in jobs for change in job.changes or ()})
        diff = fenced(shortened(await flow.diff(jobs[-1]), DIFF_LENGTH) or "Nothing.", "diff")
        cautions = "".join(f"\n{caution.line}" for caution in jobs[-1].cautions)
        task = REVIEW.format(task=args.task, diff=diff, cautions=cautions)
        review = flow.require(await flow.agent(task, chain=args.reviewer, schema=Review))
        if not (problems := Review.model_validate(review.output).problems):
            return {"jobs": [job.id for job in jobs], "files": files, "answer": jobs[-1].answer}
        listed = "\n".join(f"- {problem}" for problem in problems)
        if len(jobs) > args.rounds:
            message = f"Problems remain:\n{listed}\nTo go on: depute run --from {jobs[-1].id} TEXT"
            raise FlowFailed(message, code="problems_remain", problems=listed, job=jobs[-1].id)

        flow.phase("Fix")
        fix = await flow.agent(FIX.format(problems=listed), mode="agent", from_=jobs[-1].id, check=args.check)
        jobs.append(flow.require(fix))
