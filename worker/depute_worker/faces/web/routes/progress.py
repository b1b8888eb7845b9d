"""Following jobs: waiting for one, live events, and a timeline by the page."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse

from depute.events import ALERTS, START, Event, checked_cursor
from depute.job import Job
from depute.report import describe_event, report
from depute_worker.faces.web.feeds import MAX_EVENTS, Feeds, all_jobs
from depute_worker.faces.web.pulses import pulses
from depute_worker.faces.web.routes.common import Async, Format, JobId, Sync, reads, show

MAX_WAIT_SECONDS = 86400
STREAMS: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}
#: Or a proxy would hold the events back.
UNBUFFERED = {"X-Accel-Buffering": "no"}

router = APIRouter(tags=["jobs"])


@router.get("/jobs/{id}/wait", **reads(Job))
async def wait(
    request: Request,
    client: Async,
    id: JobId,
    timeout: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds.")] = 30,
    alerts: Annotated[bool, Query(description="Also return on a stall, a failover or a question.")] = False,
    format: Format = "json",
) -> Response:
    """The job once it has ended, or as it stands when the time is up."""
    waiting = asyncio.create_task(client.wait_many([id], alerts=ALERTS if alerts else (), timeout=timeout))
    leaving = asyncio.create_task(_disconnection(request))
    try:
        await asyncio.wait([waiting, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not waiting.done():  # Left to run, it would take for itself an alert that is reported once.
            return Response(status_code=204)
    finally:
        waiting.cancel()
        leaving.cancel()
    [job] = waiting.result().jobs
    return show(job, format, lambda: report(job))


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


@router.get("/jobs/{id}/events", **STREAMS)
async def events(
    request: Request,
    client: Async,
    id: JobId,
    after: Annotated[str, Query(description="An event's `cursor`. `Last-Event-ID` outranks it.")] = START,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    """The job's events as they happen, until `finished`."""
    # Checked here: once the stream has begun, there is no status left to refuse with.
    cursor = checked_cursor(last_event_id or after)
    job_id = (await client.get(id)).id
    feeds: Feeds = request.app.state.feeds
    return EventSourceResponse(feeds.stream(job_id, cursor), headers=UNBUFFERED)


@router.get("/events", **STREAMS)
async def alerts(
    client: Async,
    after: Annotated[
        str | None, Query(description="An alert's `cursor`. `Last-Event-ID` outranks it.")
    ] = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    """Every job's alerts and its end, from now on."""
    return EventSourceResponse(await all_jobs(client, last_event_id or after), headers=UNBUFFERED)


@router.get("/status/events", **STREAMS)
async def status_events(client: Async) -> Response:
    """The queue's status now, and again whenever something has happened."""
    return EventSourceResponse(await pulses(client), headers=UNBUFFERED)


@router.get("/jobs/{id}/timeline", **reads(list[Event]))
def timeline(
    client: Sync,
    id: JobId,
    before: Annotated[str | None, Query(description="An event's `cursor`, for the page before it.")] = None,
    after: Annotated[str | None, Query(description="An event's `cursor`, for the page after it.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_EVENTS)] = 200,
    format: Format = "json",
) -> Response:
    """The job's last events, oldest first."""
    page = client.timeline(id, before=before, after=after, limit=limit)
    return show(
        [event.model_dump(exclude_none=True) for event in page],
        format,
        lambda: "\n".join(filter(None, (describe_event(event, 4000) for event in page))),
    )
