"""What a job changed: showing it, taking it, and taking it back."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from depute.causes import Cause, cause_of
from depute.errors import BadInput, NotFound
from depute.formats.text import fenced, printable
from depute.job import Job
from depute.landings import Landings
from depute.operations.landing import require_landable
from depute.outcome import Change, Record
from depute.report import describe_changes
from depute.request import Text
from depute.review import Reviewed
from depute_worker.faces.patches import parts_for
from depute_worker.faces.web.routes.common import Format, Input, JobId, Sync, reads, show

router = APIRouter(prefix="/jobs/{id}", tags=["changes"])


class DiffBody(Record):
    changes: list[Change]
    changes_note: str | None
    #: Of a note that the job's `note_causes` may lack.
    changes_note_cause: Cause | None
    #: With any bytes that are not UTF-8 replaced. `format=patch` has them as they are.
    patch: str

    def text(self) -> str:
        parts = [describe_changes(self.changes), self.changes_note, fenced(self.patch, "diff")]
        return "\n\n".join(filter(None, parts))


class LandingPlace(Record):
    #: The job's own `land`, or else the current branch. `None` where nothing can land.
    branch: str | None = None
    #: Whether there is all that a pull request into it needs.
    pr: bool = False


class Several(Input):
    also: list[Text] = Field([], description="More jobs, to be taken together with this one or not at all.")


class Transfer(Several):
    dry_run: bool = Field(False, description="Do nothing, and answer with what would be done.")


class Applying(Transfer):
    paths: list[Text] = Field([], description="Only these files or folders, as `changes` names them.")
    markers: bool = Field(False, description="Where text conflicts, write git's conflict markers.")
    mend: bool = Field(False, description="Have the agent mend a conflict, in a job that `mending` names.")


class Landing(Input):
    also: list[Text] = Field([], description="More jobs. Those that can land do.")
    onto: Text | None = Field(None, description="The branch, if not the current one.")
    pr: bool = Field(False, description="Push a branch for each result, and open a pull request.")
    repairs: int | None = Field(None, description="Rounds in which the agent may mend. 0 asks no agent.")


class Reverting(Transfer):
    paths: list[Text] = Field([], description="Only these files or folders, as `changes` names them.")
    everything: bool = Field(False, description="Also the changes that may be a person's.")
    turn: bool = Field(False, description="Only the job's own changes, without the turns before it.")


@router.get("/diff", **reads(DiffBody, "text/x-diff"))
def diff(
    client: Sync,
    id: JobId,
    path: Annotated[str | None, Query(description="Only this file, as `changes` names it.")] = None,
    turn: Annotated[bool, Query(description="Without the turns before this job.")] = False,
    stat: Annotated[bool, Query(description="Without the patch.")] = False,
    format: Annotated[
        Literal["json", "md", "patch"], Query(description="`git apply` takes `patch`.")
    ] = "json",
) -> Response:
    """What the job and the turns before it changed, as measured on disk; also while it runs."""
    found = client.changes(id, turn=turn, patch=not stat)
    patch, changes = found.patch, found.changes
    if path is not None:
        if not (changes := [change for change in changes if change.path == path]):
            raise NotFound(
                f"Job {id} did not change that file. Give a `path` from its `changes`.",
                code="file_unchanged",
                job=id,
            )
        patch = b"".join(parts_for([path], patch)) if changes[0].in_patch else b""
    if format == "patch":
        return Response(patch, media_type="text/x-diff")
    whole = DiffBody(
        changes=changes,
        changes_note=found.changes_note,
        changes_note_cause=cause_of(found.changes_note),
        patch=patch.decode(errors="replace"),
    )
    return show(whole, format, whole.text)


@router.post("/apply")
def apply(client: Sync, id: JobId, what: Applying | None = None) -> Reviewed:
    """Bring a result into the workspace, after a backup."""
    what = what or Applying()
    return client.apply(
        id,
        *what.also,
        paths=what.paths,
        markers=what.markers,
        mend=what.mend,
        wait=False,
        dry_run=what.dry_run,
    )


@router.get("/destination", **reads(LandingPlace))
def destination(client: Sync, id: JobId, format: Format = "json") -> Response:
    """Where the result could land now."""
    job, found = client.get(id), LandingPlace()
    with suppress(BadInput):
        for pr in (False, True):
            found = LandingPlace(branch=require_landable(Path(job.workspace), job.land or None, pr=pr), pr=pr)
    return show(found, format, lambda: printable(found.branch or "It cannot land."))


@router.post("/land")
def land(client: Sync, id: JobId, what: Landing | None = None) -> Landings:
    """Make a result a checked commit. It answers after the check, but does not wait for `mending` jobs."""
    what = what or Landing()
    return client.land(id, *what.also, onto=what.onto, pr=what.pr, repairs=what.repairs, wait=False)


@router.post("/revert")
def revert(client: Sync, id: JobId, what: Reverting | None = None) -> Reviewed:
    """Take a result out of the workspace, after a backup. `needs_consent` says what may be a person's."""
    what = what or Reverting()
    return client.revert(
        id, *what.also, paths=what.paths, everything=what.everything, turn=what.turn, dry_run=what.dry_run
    )


@router.post("/undo")
def undo(client: Sync, id: JobId, what: Transfer | None = None) -> Reviewed:
    """Restore what the job's last apply or revert replaced."""
    what = what or Transfer()
    return client.undo(id, *what.also, dry_run=what.dry_run)


@router.post("/discard")
def discard(client: Sync, id: JobId, what: Several | None = None) -> Reviewed:
    """Reject a pending result."""
    return client.discard(id, *(what or Several()).also)


@router.post("/dismiss")
def dismiss(client: Sync, id: JobId) -> Job:
    """Put the answer of a job that changed nothing aside as read."""
    client.dismiss(id)
    return client.get(id)
