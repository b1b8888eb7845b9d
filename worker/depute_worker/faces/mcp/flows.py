"""`flow`: the tool for workflow runs."""

import os
from contextlib import suppress
from typing import Any, Literal, cast

from pydantic import Field

from depute.client import Client
from depute.config.trust import existing_folder
from depute.errors import BadInput, WaitTimeout
from depute.flow.runs import GivenTerms, Runs
from depute.flow.source import list_workflows
from depute.flow.summary import summarise
from depute.formats.text import printable
from depute.request import Name, Text
from depute_worker.faces.mcp.delegating import WAIT_SECONDS
from depute_worker.faces.mcp.results import PAGE_LENGTH, ToolResult
from depute_worker.faces.mcp.tool import DIRECTS_AN_AGENT, Quick
from depute_worker.job.masking import Mask


class FlowTool(Quick):
    """Workflows, which run many jobs. `name` is a workflow to start, or else a run's id. view waits."""

    hints = DIRECTS_AN_AGENT

    action: Literal["list", "start", "view", "cancel", "resume"]
    name: Name | None = None
    input: dict[str, Any] = Field({})
    workspace: Text = "."
    allow: list[Literal["write", "shell", "files"]] = Field([])
    retry_failed: bool = False

    def reply(self, client: Client) -> ToolResult:
        if self.action == "list":
            found = list_workflows(existing_folder(self.workspace))
            return ToolResult("\n".join(f"{each.name}: {each.summary}" for each in found))
        if not self.name:
            raise BadInput(f"{self.action} needs a name. The action list shows the workflows.")
        runs, terms = Runs(client), cast(GivenTerms, {f"allow_{what}": True for what in self.allow})
        match self.action:
            case "start":
                run = runs.start(self.name, self.input, workspace=self.workspace, **terms)
            case "resume":
                run = runs.resume(self.name, retry_failed=self.retry_failed, **terms)
            case _:
                run = runs.cancel(self.name) if self.action == "cancel" else runs.get(self.name)
                with suppress(WaitTimeout):
                    run = runs.wait(run.id, WAIT_SECONDS)
        # The caller is a model, and a run's own words, unlike a job's, are stored unmasked.
        summary = Mask(os.environ, project=run.workspace)(summarise(run, runs.events(run.id)))
        # The verdict is first and the result is last, so it is the timeline that gives way.
        text, half = printable(summary), PAGE_LENGTH // 2
        if len(text) > PAGE_LENGTH:
            text = f"{text[:half]}\n… the rest: depute flow view {run.id}\n{text[-half:]}"
        return ToolResult(text, {"id": run.id, "state": run.state})
