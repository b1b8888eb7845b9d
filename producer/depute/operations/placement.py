"""Where a submitted job is to work: after its parent, from a base, or in a worktree that lands.

A `workspace` of `None` is on another machine.
"""

from collections.abc import Callable
from pathlib import Path

from depute.config.repository import commit_of
from depute.errors import BadInput
from depute.job import Job
from depute.request import JobRequest
from depute.store.transitions import Based, FollowsUp, Isolated


def follow_up(request: JobRequest, parent: Job) -> FollowsUp:
    if request.worktree and not parent.worktree:
        raise BadInput(
            f"Job {parent.id} ran in place, and its conversation stays there. Drop worktree.",
            code="stays_in_place",
            job=parent.id,
        )
    return FollowsUp(
        from_=parent.id,
        conversation=parent.conversation,
        label=request.label or parent.label,
        worktree=parent.worktree,
        chain=parent.chain,
        keeps_target=not request.chain,
        queue=request.queue or parent.queue,
    )


def based(request: JobRequest, base: str, workspace: Path | None, parent: Job | None) -> Based:
    """A branch may have moved by the time that the job runs, so it is read now where it can be."""
    if parent:
        raise BadInput(
            f"A follow-up starts from the work of job {parent.id}. Drop base.",
            code="follow_up_has_base",
            job=parent.id,
        )
    if request.refuses_worktree:
        raise BadInput("base needs a worktree. Drop one of the two.", code="base_needs_worktree")
    return Based(base=commit_of(workspace, base) if workspace else base)


def to_land(
    request: JobRequest, workspace: Path | None, parent: Job | None, require_landable: Callable[..., str]
) -> Isolated:
    """`require_landable` is given, so that a batch asks git once for all its jobs."""
    if parent and not parent.worktree:
        raise BadInput(
            f"Job {parent.id} ran in place, and its conversation stays there. Drop land and pr.",
            code="in_place_cannot_land",
            job=parent.id,
        )
    if request.refuses_worktree:
        raise BadInput("land and pr need a worktree. Drop one of the two.", code="landing_needs_worktree")
    if workspace:
        require_landable(workspace, request.land, pr=request.pr)
    elif not request.land:
        raise BadInput(
            "On another machine, pr needs the branch that the request goes into. Give land too.",
            code="pr_needs_branch",
        )
    return Isolated()
