"""What a job changed: showing it, taking it, and taking it back."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from depute.errors import NotFound
from depute.outcome import Change, Record
from depute.report import describe_changes
from depute_worker.faces.patches import parts_for
from depute_worker.faces.web.routes.common import Input, JobId, Sync, reads, show
from depute_worker.machine import review
from depute_worker.machine.review import Reviewed

router = APIRouter(prefix="/jobs/{id}", tags=["changes"])


class Diff(Record):
    changes: list[Change]
    changes_note: str | None
    #: With any bytes that are not UTF-8 replaced. `format=patch` has them as they are.
    patch: str

    def text(self) -> str:
        fence = max(re.findall("```+", self.patch), key=len, default="``") + "`"
        parts = [describe_changes(self.changes), self.changes_note, f"{fence}diff\n{self.patch}{fence}"]
        return "\n\n".join(filter(None, parts))


class Reverting(Input):
    everything: bool = Field(False, description="Also the changes that no tool of the agent named.")


@router.get("/diff", **reads(Diff, "text/x-diff"))
def diff(
    client: Sync,
    id: JobId,
    path: Annotated[str | None, Query(description="Only this file, as `changes` names it.")] = None,
    format: Annotated[
        Literal["json", "md", "patch"], Query(description="`git apply` takes `patch`.")
    ] = "json",
) -> Response:
    """The job's changes, as measured on disk."""
    job = client.get(id)
    patch, changes = client.diff(job.id), job.changes or []
    if path is not None:
        if not (changes := [change for change in changes if change.path == path]):
            raise NotFound(f"Job {job.id} did not change that file. Give a `path` from its `changes`.")
        patch = b"".join(parts_for([path], patch)) if changes[0].in_patch else b""
    if format == "patch":
        return Response(patch, media_type="text/x-diff")
    whole = Diff(changes=changes, changes_note=job.changes_note, patch=patch.decode(errors="replace"))
    return show(whole, format, whole.text)


@router.post("/apply")
def apply(client: Sync, id: JobId) -> Reviewed:
    """Bring a worktree job's changes into the workspace, after a backup."""
    return review.apply(client, id)


@router.post("/revert")
def revert(client: Sync, id: JobId, what: Reverting | None = None) -> Reviewed:
    """Take a job's changes out of the workspace, after a backup."""
    return review.revert(client, id, **dict(what or Reverting()))


@router.post("/undo")
def undo(client: Sync, id: JobId) -> Reviewed:
    """Restore what the job's last apply or revert replaced."""
    return review.undo(client, id)
