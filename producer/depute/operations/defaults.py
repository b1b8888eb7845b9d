"""The options that a job has without being given them: its conversation's, and then its project's."""

from collections.abc import Sequence

from depute.config.project import Project
from depute.job import Job, Source
from depute.request import JobRequest, Mode

#: What a follow-up takes from the last turn that had it.
INHERITED = ("check", "repairs", "protect", "time_limit", "park", "max_cost")
#: What only a job that may write takes. A question about failing work must not fail with it.
ONLY_FOR_WRITERS = frozenset({"check", "acceptance"})
#: Where a job runs, and on what. A follow-up has these from its conversation.
_OF_FIRST_TURN = frozenset({"worktree", "base", "mode", "chain"})


def with_defaults(
    request: JobRequest, turns: Sequence[Job], project: Project | None, source: Source
) -> JobRequest:
    """`turns` are the conversation's, from the last back to one that could write."""
    if not (turns or project):
        return request
    defaults = project.defaults if project else {}
    if turns:
        defaults = {name: value for name, value in defaults.items() if name not in _OF_FIRST_TURN}
        defaults |= _inherited(turns)
    if source == "flow":  # A workflow's calls count on seeing each other's work, unless it says otherwise.
        defaults = {name: value for name, value in defaults.items() if name not in ("worktree", "base")}
    if "worktree" in request.model_fields_set and not request.worktree:
        defaults.pop("base", None)
    mode = request.mode or (turns[0].mode if turns else defaults.get("mode")) or Mode.AGENT
    given = request.model_fields_set | (set() if Mode(str(mode)).writes else ONLY_FOR_WRITERS)
    return request.model_copy(update={name: value for name, value in defaults.items() if name not in given})


def _inherited(turns: Sequence[Job]) -> dict[str, object]:
    last, writer = turns[0], turns[-1]
    values = {name: getattr(last, name) for name in INHERITED}
    values["check"] = writer.check if writer.mode.writes else last.check
    if not last.park:  # Zero says only that somebody was waiting for that turn.
        del values["park"]
    # An empty check was turned off on purpose, and stays off. What was never set is left to the project.
    return {
        name: value
        for name, value in values.items()
        if value not in (None, [], JobRequest.model_fields[name].default)
    }
