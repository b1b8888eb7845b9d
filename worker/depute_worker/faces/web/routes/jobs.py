"""Submitting jobs, finding them, and acting on them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import ConfigDict, Field

from depute.job import Job, State
from depute.report import report
from depute.request import JobRequest, Name, Text
from depute_worker.faces.directions import Retargeting, Steering
from depute_worker.faces.listing import job_table
from depute_worker.faces.web.routes.common import Format, Input, JobId, Sync, reads, show

MAX_PAGE = 1000

router = APIRouter(prefix="/jobs", tags=["jobs"])


class NewJob(JobRequest):
    # FastAPI silences a spurious warning of pydantic's only for a body model that is built at once.
    model_config = ConfigDict(defer_build=False)


class NewBatch(Input):
    jobs: list[NewJob] = Field(min_length=1)


class Keyed(Input):
    key: Name | None = Field(None, description="Sent again with the same key, it is done only once.")


class Retry(Retargeting, Keyed):
    pass


class Steer(Steering, Keyed):
    pass


class Place(Input):
    to: Literal["front", "back"] = "front"
    priority: int | None = Field(None, description="Instead, go last among the jobs of this priority.")


@router.post("", status_code=201)
def submit(client: Sync, request: NewJob) -> Job:
    """Queue a task in a trusted workspace."""
    return client.get(client.submit(**request.model_dump(exclude_unset=True)).id)


@router.post("/batch", status_code=201)
def submit_batch(client: Sync, batch: NewBatch) -> list[Job]:
    """Queue many tasks: all of them, or none."""
    return client.submit_batch(request.model_dump(exclude_unset=True) for request in batch.jobs)


@router.get("", **reads(list[Job]))
def list_jobs(
    client: Sync,
    state: State | None = None,
    pending: Annotated[bool, Query(description="Only results that await a decision.")] = False,
    workspace: Annotated[Text | None, Query(description="This folder, and those below it.")] = None,
    label: Text | None = None,
    batch: Annotated[Text | None, Query(description="A batch's name.")] = None,
    flow: Annotated[Text | None, Query(description="A workflow run's id.")] = None,
    search: Annotated[Text | None, Query(description="Words in the task, id, workspace or label.")] = None,
    before: Annotated[int | None, Query(ge=1, le=2**53, description="The last page's last `number`.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 20,
    format: Format = "json",
) -> Response:
    """Jobs, newest first, with their long fields null."""
    jobs = client.list(
        state=state,
        pending=pending,
        workspace=workspace,
        label=label,
        batch=batch,
        flow=flow,
        search=search,
        before=before,
        limit=limit,
    )
    return show(jobs, format, lambda: job_table(jobs))


@router.get("/{id}", **reads(Job))
def get_job(
    client: Sync,
    id: JobId,
    detailed: Annotated[bool, Query(description="In `md`, add the timeline and cut nothing.")] = False,
    format: Format = "json",
) -> Response:
    """One job, or its report."""
    job = client.get(id)
    return show(job, format, lambda: report(job, client.events(job.id) if detailed else None))


@router.post("/{id}/cancel")
def cancel(client: Sync, id: JobId) -> Job:
    """Stop a job. A running one ends when its processes are gone."""
    return client.cancel(id)


@router.post("/{id}/retry", status_code=201)
def retry(client: Sync, id: JobId, changed: Retry | None = None) -> Job:
    """Submit an ended job again, as a new job."""
    return client.retry(id, **(changed or Retry()).model_dump(exclude_defaults=True))


@router.post("/{id}/move")
def move(client: Sync, id: JobId, place: Place | None = None) -> Job:
    """Move a queued job."""
    return client.move(id, **dict(place or Place()))


@router.post("/{id}/steer")
def steer(client: Sync, id: JobId, steering: Steer) -> Job:
    """Redirect a job that has not ended."""
    return client.steer(id, **dict(steering))
