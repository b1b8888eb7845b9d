"""Look into a question from several angles at once, then make one answer of the findings."""

from pydantic import BaseModel, Field

from depute.flow import Flow, FlowFailed

SPLIT = """Split this question into at most {count} angles that can be looked into independently.

{question}"""

EXPLORE = """Look into this angle alone: {angle}

It is part of this question: {question}

Report what you find, with the files and lines that show it."""

SYNTHESISE = """Answer this question from the findings below: {question}

Where they disagree, look for yourself. Say what remains unknown.

{findings}"""


class Input(BaseModel):
    question: str
    #: If none is given, an agent chooses up to `count`.
    angles: list[str] = Field([])
    count: int = Field(4, ge=1)
    #: The target or tier that explores, which can be a cheaper one.
    explorer: str | None = None


class Split(BaseModel):
    angles: list[str] = Field(min_length=1)


async def main(flow: Flow, args: Input) -> str | None:
    if not (angles := args.angles):
        flow.phase("Split")
        split = await flow.agent(SPLIT.format(count=args.count, question=args.question), schema=Split)
        angles = Split.model_validate(flow.require(split).output).angles[: args.count]

    flow.phase("Explore")
    tasks = [EXPLORE.format(angle=angle, question=args.question) for angle in angles]
    jobs = await flow.agents(tasks, chain=args.explorer or [])
    if all(job.failure for job in jobs):
        message = f"No angle could be explored. See `depute status {jobs[0].id}`."
        raise FlowFailed(message, code="no_angle", job=jobs[0].id)

    flow.phase("Synthesise")
    findings = "\n\n".join(
        f"## {angle}\n\n{'This angle could not be explored.' if job.failure else job.answer}"
        for angle, job in zip(angles, jobs, strict=True)
    )
    return flow.require(await flow.agent(SYNTHESISE.format(question=args.question, findings=findings))).answer
