"""The queue as a whole, and the API itself."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from depute.night import Night, Standing
from depute.outcome import Record
from depute.overview import Status, UsageRow
from depute_worker.faces.listing import status_text, usage_table
from depute_worker.faces.tables import table
from depute_worker.faces.terminal.summary import summary
from depute_worker.faces.web.routes.common import Format, Sync, reads, show

TEXT_COLUMNS = 120

router = APIRouter(tags=["overview"])


class Route(Record):
    method: str
    path: str
    formats: list[str]
    writes: bool
    summary: str


class Capabilities(Record):
    version: str
    routes: list[Route]


@router.get("/status", **reads(Status))
def status(client: Sync, format: Format = "json") -> Response:
    """Workers, counts, running jobs, the front of the queue, and cool-downs."""
    now = client.status()
    return show(now, format, lambda: status_text(now))


@router.get("/night", **reads(Night))
def night(
    client: Sync,
    examples: Annotated[int, Query(ge=0, le=1000)] = 15,
    only: Annotated[Standing | None, Query(description="The one standing to give examples of.")] = None,
    whole_queue: bool = True,
    format: Format = "json",
) -> Response:
    """What has become of the latest work in every folder, as `depute review --all` counts it."""
    found = client.night(None, examples=examples, only=only, whole_queue=whole_queue)
    return show(found, format, lambda: summary(found, "All folders", TEXT_COLUMNS))


@router.get("/capabilities", **reads(Capabilities))
def capabilities(request: Request, format: Format = "json") -> Response:
    """Each route's method and formats, and whether it writes."""
    routes = []
    for path, operations in request.app.openapi()["paths"].items():
        for method, operation in operations.items():
            choices = [p["schema"]["enum"] for p in operation.get("parameters", ()) if p["name"] == "format"]
            streams = "text/event-stream" in operation["responses"].get("200", {}).get("content", ())
            route = Route(
                method=method.upper(),
                path=path,
                formats=["sse"] if streams else next(iter(choices), ["json"]),
                writes=method != "get",
                summary=operation["description"].partition("\n")[0],
            )
            routes.append(route)
    rows = [(r.method, r.path, " ".join(r.formats), "yes" if r.writes else "no", r.summary) for r in routes]
    head = ("METHOD", "PATH", "FORMATS", "WRITES", "SUMMARY")
    return show(
        Capabilities(version=request.app.version, routes=routes), format, lambda: table([head, *rows])
    )


@router.get("/usage", **reads(list[UsageRow]))
def usage(client: Sync, days: Annotated[int, Query(ge=1, le=400)] = 7, format: Format = "json") -> Response:
    """Attempts, success, tokens and cost, by day and target."""
    rows = client.usage(days)
    return show(rows, format, lambda: usage_table(rows))


@router.post("/queue/pause")
def pause(client: Sync) -> Status:
    """Start no more jobs. Running ones go on."""
    client.pause()
    return client.status()


@router.post("/queue/resume")
def resume(client: Sync) -> Status:
    """Start jobs again."""
    client.resume()
    client.ensure_worker()
    return client.status()


@router.delete("/cooldowns")
def clear_cooldowns(client: Sync) -> Status:
    """Let every target be tried again, and wake the parked jobs."""
    client.clear_cooldowns()
    return client.status()
