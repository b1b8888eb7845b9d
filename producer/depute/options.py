"""The job options as keywords. `make generate` makes this from `request.JobOptions`: edit that."""

from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from depute.request import Mode


class Options(TypedDict, total=False):
    #: The folder to work in.
    workspace: str | PathLike[str]
    #: Targets (backend or backend:model), tried in order.
    chain: Sequence[str]
    #: Targets (backend or backend:model), tried in order.
    model: Sequence[str]
    #: ask and plan only read; edit writes files; agent (default) also runs commands.
    mode: Mode | Literal["ask", "plan", "edit", "agent"] | None
    #: Text files to include with the task.
    context: PathLike[str] | Sequence[str | PathLike[str]]
    #: Images to show with the task.
    image: PathLike[str] | Sequence[str | PathLike[str]]
    #: Criteria that the work must meet.
    acceptance: Sequence[str]
    #: A shell command that must pass afterwards.
    check: str | None
    #: Rounds a target gets to mend a failed check.
    repairs: int
    #: Paths that must not change, as in .gitignore.
    protect: Sequence[str]
    #: A JSON Schema that the answer must fit.
    schema: dict[str, Any] | type[BaseModel] | None
    #: Work in a private checkout, to apply later.
    worktree: bool
    #: Start a worktree from this commit or branch.
    base: str | None
    #: Commit the checked result on this branch.
    land: str | None
    #: Push the checked result, and open a pull request.
    pr: bool
    #: A name for the conversation.
    label: str | None
    #: Continue the last conversation with this label.
    continue_: bool
    #: Continue this job's conversation.
    from_: str | None
    #: Reasoning effort, such as low or high.
    effort: str | None
    #: Context size in tokens.
    context_window: int | None
    #: Wait for replies to the agent's requests (ACP).
    approvals: bool
    #: The same key and workspace give the same job.
    key: str | None
    #: A name to list, wait for and cancel jobs by.
    batch: str | PathLike[str] | None
    #: Higher runs first.
    priority: int
    #: Start no sooner than this: "23:00", "+2h" or ISO.
    at: datetime | str | None
    #: Jobs that must succeed first.
    after: Sequence[str]
    #: Run on the workers of this queue.
    queue: str | None
    #: Take the workspace's code to that queue's machine.
    send: bool
    #: Limit on one attempt, such as "30m".
    time_limit: float | str | None
    #: How long to wait out a limit or outage: "12h".
    park: float | str | None
    #: Stop at this many US dollars.
    max_cost: float | None
    #: Keep the job from writing outside its folder (default).
    sandbox: bool | None
    #: Another folder that the job may write.
    add_dir: PathLike[str] | Sequence[str | PathLike[str]]
