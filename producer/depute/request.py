"""What a caller can ask for. A new job option is one field here: every face reads this model.

`make generate` then restates the fields for type checkers, in `options.py`.
"""

import os
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from depute.errors import BadInput, BadValue, explain
from depute.formats.moments import Moment
from depute.formats.text import printable
from depute.formats.units import Seconds

MAX_TASK_BYTES = 4 * 1024 * 1024
MAX_BATCH = 50_000
MAX_BATCH_BYTES = 256 * 2**20
MAX_PRIORITY = 1000
#: The options that can widen the sandbox, which only a person may do.
WIDENING = ("sandbox", "add_dir")


class Mode(StrEnum):
    ASK = "ask"
    PLAN = "plan"
    EDIT = "edit"
    AGENT = "agent"

    @property
    def writes(self) -> bool:
        return self in (Mode.EDIT, Mode.AGENT)

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).strip().upper())


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, so it is not text; save it as UTF-8")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("is not valid Unicode; save it as UTF-8") from None
    return text


def one_or_many(value: object) -> object:
    return [value] if isinstance(value, str | os.PathLike) else value


def _spelt_out(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _usable_globs(globs: list[str]) -> list[str]:
    if globs:
        from pathspec import GitIgnoreSpec  # Slow to import, and seldom needed.

        GitIgnoreSpec.from_lines(globs)
    return globs


Text = Annotated[str, AfterValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_storable)]
Texts = Annotated[list[Text], Field(max_length=100), BeforeValidator(one_or_many)]
Globs = Annotated[Texts, AfterValidator(_usable_globs)]
FilePath = Annotated[Text, BeforeValidator(_spelt_out)]
#: A backlog's whole path is its batch's name, unless it is given another.
BatchName = Annotated[
    str, Field(min_length=1, max_length=4096), BeforeValidator(_spelt_out), AfterValidator(printable)
]
FilePaths = Annotated[list[FilePath], Field(max_length=100), BeforeValidator(one_or_many)]


def split_target(target: str) -> tuple[str, str | None]:
    """The backend and the model. Model ids hold colons of their own."""
    backend, _, model = target.partition(":")
    return backend, model or None


def checked_task(task: str) -> str:
    if not task.strip():
        raise BadValue("is empty; say what the agent should do", code="empty_task")
    if len(task.encode()) > MAX_TASK_BYTES:
        raise BadValue(
            "is over 4 MiB; put the bulk in a file in the workspace and name that file", code="too_large"
        )
    return task


class JobOptions(BaseModel):
    # `continue`, `from` and `schema` are taken in Python, so they carry an underscore there alone.
    model_config = ConfigDict(
        alias_generator=lambda name: name.rstrip("_"),
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    workspace: FilePath = Field(".", description="The folder to work in.")
    chain: Texts = Field(
        default_factory=list,
        validation_alias=AliasChoices("chain", "model"),
        description="Targets (backend or backend:model), tried in order.",
    )
    mode: Mode | None = Field(
        None, description="ask and plan only read; edit writes files; agent (default) also runs commands."
    )
    context: FilePaths = Field(default_factory=list, description="Text files to include with the task.")
    image: FilePaths = Field(default_factory=list, description="Images to show with the task.")
    acceptance: Texts = Field(default_factory=list, description="Criteria that the work must meet.")
    check: Text | None = Field(None, description="A shell command that must pass afterwards.")
    repairs: int = Field(1, ge=0, le=100, description="Rounds a target gets to mend a failed check.")
    protect: Globs = Field(default_factory=list, description="Paths that must not change, as in .gitignore.")
    schema_: dict[str, Any] | None = Field(None, description="A JSON Schema that the answer must fit.")
    worktree: bool = Field(False, description="Work in a private checkout, to apply later.")
    base: Name | None = Field(None, description="Start a worktree from this commit or branch.")
    land: Text | None = Field(None, description="Commit the checked result on this branch.")
    pr: bool = Field(False, description="Push the checked result, and open a pull request.")
    label: Name | None = Field(None, description="A name for the conversation.")
    continue_: bool = Field(False, description="Continue the last conversation with this label.")
    from_: Name | None = Field(None, description="Continue this job's conversation.")
    effort: Name | None = Field(None, description="Reasoning effort, such as low or high.")
    context_window: int | None = Field(None, gt=0, lt=10**9, description="Context size in tokens.")
    approvals: bool = Field(False, description="Wait for replies to the agent's requests (ACP).")
    key: Name | None = Field(None, description="The same key and workspace give the same job.")
    batch: BatchName | None = Field(None, description="A name to list, wait for and cancel jobs by.")
    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="Higher runs first.")
    at: Moment | None = Field(None, description='Start no sooner than this: "23:00", "+2h" or ISO.')
    after: Texts = Field(default_factory=list, description="Jobs that must succeed first.")
    queue: Name | None = Field(None, description="Run on the workers of this queue.")
    send: bool = Field(False, description="Take the workspace's code to that queue's machine.")
    time_limit: Seconds | None = Field(None, description='Limit on one attempt, such as "30m".')
    park: Seconds | None = Field(None, description='How long to wait out a limit or outage: "12h".')
    max_cost: float | None = Field(None, gt=0, description="Stop at this many US dollars.")
    sandbox: bool | None = Field(None, description="Keep the job from writing outside its folder (default).")
    add_dir: FilePaths = Field(default_factory=list, description="Another folder that the job may write.")

    @property
    def lands(self) -> bool:
        """Whether its result is to be committed once it has succeeded."""
        return bool(self.land or self.pr)


def _as_published(schema: dict[str, Any]) -> None:
    """Only MCP and HTTP publish the schema, and they are refused the widening options."""
    for name in WIDENING:
        del schema["properties"][name]
    # A generated client would send each default as if it were chosen, over what a job inherits.
    for option in schema["properties"].values():
        option.pop("default", None)


class JobRequest(JobOptions):
    model_config = ConfigDict(extra="forbid", json_schema_extra=_as_published)

    task: Annotated[Text, AfterValidator(checked_task)] = Field(description="What the agent should do.")

    @field_validator("schema_", mode="before")
    @classmethod
    def _usable_schema(cls, schema: object) -> object:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            schema = schema.model_json_schema()
        if isinstance(schema, dict):
            from depute.formats.schemas import check_schema  # jsonschema is slow to import.

            check_schema(schema)
        return schema

    @property
    def refuses_worktree(self) -> bool:
        """Whether the caller has turned `worktree` off, and not merely left it at its default."""
        return "worktree" in self.model_fields_set and not self.worktree


def parse_request(values: Mapping[str, object] | JobRequest) -> JobRequest:
    try:
        return JobRequest.model_validate(values if isinstance(values, JobRequest) else dict(values))
    except ValidationError as error:
        raise BadInput(explain(error)) from None
