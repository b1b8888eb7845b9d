"""Workflows, and their runs."""

from typing import Annotated, Any, cast

from fastapi import APIRouter, Path, Query, Response
from pydantic import ConfigDict, Field

from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.flow.folder import FlowRun, Terms
from depute.flow.journal import JournalEntry
from depute.flow.runs import GivenTerms, Runs
from depute.flow.source import Listed, list_workflows
from depute.flow.summary import summarise
from depute.request import Name, Text
from depute_worker.faces.tables import table
from depute_worker.faces.web.routes.common import Format, Sync, reads, show

RunId = Annotated[str, Path(description="A run's id, or a unique prefix of it.")]

router = APIRouter(tags=["workflows"])


class Permitted(Terms):
    model_config = ConfigDict(extra="forbid", defer_build=False)  # As for `NewJob`.

    def terms(self) -> GivenTerms:
        return cast(GivenTerms, self.model_dump(include=set(Terms.model_fields), exclude_unset=True))


class NewRun(Permitted):
    workflow: Name = Field(description="A bundled workflow, or one of the workspace's own.")
    workspace: Text
    input: dict[str, Any] = Field({})


class Resumption(Permitted):
    retry_failed: bool = False


class WholeRun(FlowRun):
    events: list[JournalEntry]


@router.get("/workflows", **reads(list[Listed]))
def workflows(client: Sync, workspace: Text | None = None, format: Format = "json") -> Response:
    """The bundled workflows, and those of a trusted workspace."""
    place = Trust(client.home, load_settings(client.home)).require(workspace) if workspace else None
    found = list_workflows(place)
    return show(
        found, format, lambda: table([("NAME", "DOES"), *((each.name, each.summary) for each in found)])
    )


@router.post("/runs", status_code=201)
def start_run(client: Sync, new: NewRun) -> FlowRun:
    """Start a workflow in a trusted workspace."""
    return Runs(client).start(new.workflow, new.input, workspace=new.workspace, **new.terms())


@router.get("/runs", **reads(list[FlowRun]))
def list_runs(
    client: Sync, limit: Annotated[int, Query(ge=1, le=1000)] = 20, format: Format = "json"
) -> Response:
    """Workflow runs, newest first."""
    runs = Runs(client).latest(limit)
    rows = [(run.id, run.name, run.state) for run in runs]
    return show(runs, format, lambda: table([("RUN", "WORKFLOW", "STATE"), *rows]))


@router.get("/runs/{run}", **reads(WholeRun))
def get_run(client: Sync, run: RunId, format: Format = "json") -> Response:
    """A run, with its phases, calls and result."""
    runs = Runs(client)
    found = runs.get(run)
    events = runs.events(found.id)
    return show({**dict(found), "events": events}, format, lambda: summarise(found, events))


@router.post("/runs/{run}/cancel")
def cancel_run(client: Sync, run: RunId) -> FlowRun:
    """Stop a run. It is `running` until its jobs have stopped."""
    return Runs(client).cancel(run)


@router.post("/runs/{run}/resume")
def resume_run(client: Sync, run: RunId, given: Resumption | None = None) -> FlowRun:
    """Go on with a run, without repeating what it has done."""
    given = given or Resumption()
    return Runs(client).resume(run, retry_failed=given.retry_failed, **given.terms())
