"""`steer`, `respond` and `act`: the tools that change a job or its files."""

from typing import Literal, Self

from pydantic import Field, model_validator

from depute.client import Client
from depute.request import Name, Texts
from depute_worker.faces.directions import Decision, Steering
from depute_worker.faces.mcp.results import ToolResult, job_facts, one_report
from depute_worker.faces.mcp.tool import DIRECTS_AN_AGENT, Quick, Tool, ToolContext
from depute_worker.machine import review

CANCEL_SECONDS = 15


class SteerTool(Quick, Steering):
    """Redirect a job that has not ended. Its agent is interrupted and goes on in the same conversation,
    with its edits kept. Use it on a stall or a wrong turn.
    """

    hints = DIRECTS_AN_AGENT

    id: Name

    def reply(self, client: Client) -> ToolResult:
        job = client.steer(self.id, **self.model_dump(exclude={"id"}))
        when = "after this turn" if self.later else "at once"
        return ToolResult(f"Job {job.id} will be told {when}. Call wait.", job_facts(job))


class RespondTool(Quick, Decision):
    """Settle what a job is waiting on: approve or deny a permission, answer or deny a question. Approve
    only what the user would let you do yourself.
    """

    hints = DIRECTS_AN_AGENT

    id: Name

    def reply(self, client: Client) -> ToolResult:
        job = client.respond(self.id, **self.model_dump(exclude={"id"}))
        return ToolResult(f"Sent to job {job.id}. Call wait.", {"id": job.id, "state": job.state.value})


class ActTool(Tool):
    """cancel: stop a job; its edits stay. retry: run an ended job again, under a new id. apply: bring a
    worktree job's changes into the workspace. revert: take a job's changes out. undo: take back the last
    apply or revert. Later edits are kept, and a conflict changes nothing.
    """

    hints = DIRECTS_AN_AGENT

    id: Name
    action: Literal["cancel", "retry", "apply", "revert", "undo"]
    chain: Texts = Field([], description="With retry: other targets.")
    all: bool = Field(False, description="With revert: also changes that no tool named, maybe the user's.")

    @model_validator(mode="after")
    def _options_fit_the_action(self) -> Self:
        for option, action in (("chain", "retry"), ("all", "revert")):
            if getattr(self, option) and self.action != action:
                raise ValueError(f"{option} goes only with {action}; leave it out")
        return self

    async def run(self, call: ToolContext) -> ToolResult:
        client = call.client
        match self.action:
            case "cancel":
                job = await client.cancel(self.id)
                [job] = (await client.wait_many([job.id], timeout=CANCEL_SECONDS)).jobs
            case "retry":
                changed = self.model_dump(include={"chain"}, exclude_defaults=True)
                job = await client.retry(self.id, **changed)
            case _:
                done = await client.call(self._review, client.sync)
                return ToolResult(done.text(), {"id": done.job, "changed": len(done.changed)})
        return await client.call(one_report, client.sync, job)

    def _review(self, client: Client) -> review.Reviewed:
        if self.action == "revert":
            return review.revert(client, self.id, everything=self.all)
        return (review.apply if self.action == "apply" else review.undo)(client, self.id)
