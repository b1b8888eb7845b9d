"""Turn a vague request into a contract with acceptance criteria, then meet it in the smallest way."""

from typing import Any

from pydantic import BaseModel, Field

from depute.flow import Flow, FlowFailed

DRAFT = """Turn this request into a contract. Read the project first, and change nothing.

<request>
{request}
</request>

Give the goal in one sentence, acceptance criteria that can each be verified, and what is out of scope.
Where the request is unclear, take its narrowest useful reading and list that as an assumption.
Then give the fewest steps that meet the criteria: one, unless the work is too large for one sitting.
If the request is only a question, or is met already, give no steps and put your reply in `answer`."""

STEP = """Do this step, with the smallest change that serves: {step}

It is step {number} of {count} of this contract:
{contract}"""

VERIFY = """Verify the project against this contract, and change nothing. List each criterion that is not met.

{contract}"""


class Input(BaseModel):
    request: str
    #: A shell command that must pass at the end.
    check: str | None = None


class Contract(BaseModel):
    goal: str
    acceptance: list[str] = Field(min_length=1, max_length=20)
    out_of_scope: list[str] = Field([])
    assumptions: list[str] = Field([])
    steps: list[str] = Field(max_length=8)
    answer: str | None = None


class Verdict(BaseModel):
    unmet: list[str]


async def main(flow: Flow, args: Input) -> dict[str, Any]:
    flow.phase("Contract")
    draft = flow.require(await flow.agent(DRAFT.format(request=args.request), schema=Contract))
    contract = Contract.model_validate(draft.output)
    flow.log("\n".join([contract.goal, *(f"- {criterion}" for criterion in contract.acceptance)]))
    if not contract.steps:
        return {"contract": contract, "jobs": []}

    flow.phase("Work")
    terms, jobs = contract.model_dump_json(indent=2, exclude_none=True), []
    for number, step in enumerate(contract.steps, 1):
        task = STEP.format(step=step, number=number, count=len(contract.steps), contract=terms)
        last = number == len(contract.steps)
        job = await flow.agent(
            task,
            mode="agent",
            acceptance=contract.acceptance if last else [],
            check=args.check if last else None,
        )
        jobs.append(flow.require(job).id)

    flow.phase("Verify")
    verdict = flow.require(await flow.agent(VERIFY.format(contract=terms), schema=Verdict))
    if unmet := Verdict.model_validate(verdict.output).unmet:
        listed, job_id = "; ".join(unmet), jobs[-1]
        message = f"Not met: {listed}. To go on: depute run --from {job_id} TEXT"
        raise FlowFailed(message, code="not_met", unmet=listed, job=job_id)
    return {"contract": contract, "jobs": jobs}
