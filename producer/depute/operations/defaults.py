"""The options that a job has without being given them: its conversation's, and then its project's."""

from depute.config.project import Project
from depute.job import Job, Source
from depute.request import JobRequest

#: What a follow-up takes from the turn before it.
INHERITED = ("check", "repairs", "protect", "time_limit", "park", "max_cost", "send")
#: What holds only for a job that may write, where it came as a default.
FOR_WRITERS = frozenset({"check", "acceptance"})
#: Where a job runs, and on what. A follow-up has these from its conversation.
_OF_FIRST_TURN = ("worktree", "base", "mode", "chain")
_OF_PLACE = ("worktree", "base")


def defaults_for(
    request: JobRequest, parent: Job | None, project: Project | None, source: Source
) -> dict[str, object]:
    defaults = project.defaults if project else {}
    passed_over = set(request.model_fields_set)
    if source == "flow":  # A workflow's calls count on seeing each other's work, unless it says otherwise.
        passed_over.update(_OF_PLACE)
    if request.refuses_worktree:
        passed_over.add("base")
    # Such a request decides where its worktree starts, so the project's defaults do not.
    if request.lands or request.send:
        passed_over.update(_OF_PLACE)
    if parent:
        passed_over.update(_OF_FIRST_TURN)
        defaults |= _inherited(parent)
    return {name: value for name, value in defaults.items() if name not in passed_over}


def _inherited(parent: Job) -> dict[str, object]:
    """What the parent left at its default is left to the project. An empty check stays turned off."""
    values = parent.model_dump(include=set(INHERITED), exclude_defaults=True)
    if not parent.park:  # Zero says only that somebody was waiting for that turn.
        values.pop("park", None)
    if not parent.mends:  # A mending turn was asked to land once, which its follow-ups must not inherit.
        values |= parent.model_dump(include={"land", "pr"}, exclude_defaults=True)
    return values
