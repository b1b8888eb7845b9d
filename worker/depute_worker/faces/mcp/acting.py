"""`steer`, `respond` and `act`: the tools that change a job or its files."""

from typing import Literal, Self

from pydantic import Field, model_validator

from depute.client import Client
from depute.errors import Conflict
from depute.request import Name, Texts
from depute.review import NeedsConsent, Reviewed
from depute_worker.faces.directions import Decision, Steering
from depute_worker.faces.mcp.results import ToolResult, job_facts, one_report
from depute_worker.faces.mcp.tool import DIRECTS_AN_AGENT, Quick, Tool, ToolContext

CANCEL_SECONDS = 15
#: The actions that each option of `act` goes with.
_OPTIONS = {
    "chain": ["retry"],
    "all": ["revert"],
    "paths": ["apply", "revert"],
    "also": ["apply", "land", "discard", "revert", "undo"],
    "mend": ["apply"],
    "onto": ["land"],
    "pr": ["land"],
}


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
    pending result into the workspace. land: commit it, checked, if the user wants commits. discard: reject
    it. revert: take a result out. undo: take back the last apply or revert. Later edits are kept, and a
    conflict changes nothing.
    """

    hints = DIRECTS_AN_AGENT

    id: Name
    action: Literal["cancel", "retry", "apply", "land", "discard", "revert", "undo"]
    chain: Texts = Field([], description="With retry: other targets.")
    all: bool = Field(False, description="With revert: also changes that may be the user's. Ask first.")
    paths: Texts = Field([], description="With apply or revert: only these.")
    also: Texts = Field([], description="More ids to take with it.")
    mend: bool = Field(False, description="With apply: have the agent mend a conflict.")
    onto: Name | None = Field(None, description="With land: the branch, if not the current one.")
    pr: bool = Field(False, description="With land: push, and open a pull request.")

    @model_validator(mode="after")
    def _options_fit_the_action(self) -> Self:
        for option, actions in _OPTIONS.items():
            if getattr(self, option) and self.action not in actions:
                raise ValueError(f"{option} goes only with {' or '.join(actions)}; leave it out")
        return self

    async def run(self, call: ToolContext) -> ToolResult:
        client = call.client
        match self.action:
            case "cancel":
                job = await client.cancel(self.id)
                [job] = (await client.wait_many([job.id], timeout=CANCEL_SECONDS)).jobs
            case "retry":
                job = await client.retry(self.id, **self.model_dump(include={"chain"}, exclude_defaults=True))
            case "land":
                landings = await client.land(self.id, *self.also, onto=self.onto, pr=self.pr, wait=False)
                return ToolResult(
                    landings.text(), {name: [job.id for job in jobs] for name, jobs in landings}
                )
            case _:
                done = await client.call(self._review, client.sync)
                return ToolResult(done.text(), {"id": done.job, "changed": len(done.changed)})
        return await client.call(one_report, client.sync, job)

    def _review(self, client: Client) -> Reviewed:
        ids = [self.id, *self.also]
        match self.action:
            case "apply":
                return client.apply(*ids, paths=self.paths, mend=self.mend, wait=False)
            case "revert":
                try:
                    return client.revert(*ids, paths=self.paths, everything=self.all)
                except NeedsConsent as doubt:
                    way_on = "Nothing was changed. If the user agrees, set all; or choose with paths."
                    raise Conflict(f"{doubt.reason} {way_on}") from None
            case "discard":
                return client.discard(*ids)
        return client.undo(*ids)
