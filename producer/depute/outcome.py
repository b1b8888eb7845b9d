"""The parts of a verdict: why something failed, what it used, and what it changed."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from depute.causes import Cause, cause_of, with_cause


class Record(BaseModel):
    """A value that is stored, and replaced rather than changed."""

    # By default the parser also caches values, and would hold on to thousands of ids and times.
    model_config = ConfigDict(frozen=True, defer_build=True, cache_strings="keys")


class Explained(Record):
    """A record with a sentence. Where that is depute's own, its cause is stored beside it."""

    sentence_field: ClassVar[str] = "text"

    cause: Cause | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_cause(cls, fields: Any) -> Any:
        cause = isinstance(fields, dict) and cause_of(fields.get(cls.sentence_field))
        return {**fields, "cause": cause} if cause else fields

    def model_post_init(self, context: Any) -> None:
        """Validation has made the sentence a plain `str`, and another sentence may yet quote it."""
        if self.cause:
            vars(self)[self.sentence_field] = with_cause(vars(self)[self.sentence_field], self.cause)


class FailureKind(StrEnum):
    AUTH = "auth"
    QUOTA = "quota"
    RATE_LIMIT = "rate_limit"
    UNAVAILABLE = "unavailable"
    UNKNOWN_MODEL = "unknown_model"
    NOT_INSTALLED = "not_installed"
    UNSUPPORTED = "unsupported"
    NO_OUTPUT = "no_output"
    IDLE = "idle"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    CONTEXT_OVERFLOW = "context_overflow"
    DENIED = "denied"
    RESUME_FAILED = "resume_failed"
    CHECK_FAILED = "check_failed"
    PROTECTED = "protected"
    CONFLICT = "conflict"
    INVALID_OUTPUT = "invalid_output"
    READ_ONLY_VIOLATION = "read_only_violation"
    DEPENDENCY_FAILED = "dependency_failed"
    SETUP_FAILED = "setup_failed"
    NO_SANDBOX = "no_sandbox"
    UNTRUSTED = "untrusted"
    OVER_BUDGET = "over_budget"
    OUTPUT_LIMIT = "output_limit"
    STEERED = "steered"
    CANCELLED = "cancelled"
    LOST = "lost"
    INTERNAL = "internal"


class Failure(Explained):
    sentence_field = "message"

    kind: FailureKind
    message: str
    #: When the provider said that it will serve again.
    resets_at: datetime | None = None

    def saying(self, message: str) -> "Failure":
        return Failure(kind=self.kind, message=message, resets_at=self.resets_at)


class CautionKind(StrEnum):
    NO_CHANGES = "no_changes"
    CHECK_CHANGED = "check_changed"
    REPOSITORY_CHANGED = "repository_changed"
    BLOCKED = "blocked"
    WORK_DROPPED = "work_dropped"
    SECRET_WRITTEN = "secret_written"
    PARTIAL_EVIDENCE = "partial_evidence"


class Caution(Explained):
    """Something that depute measured, and that a person should know before trusting the verdict."""

    kind: CautionKind
    text: str

    @property
    def line(self) -> str:
        return f"! {self.kind.replace('_', ' ').capitalize()}: {self.text}"


class NotLandedReason(StrEnum):
    CONFLICT = "conflict"
    CHECK_FAILED = "check_failed"
    HOOK_FAILED = "hook_failed"
    #: Its job did not succeed.
    JOB_FAILED = "job_failed"
    CHECK_CHANGED = "check_changed"
    PARTIAL_EVIDENCE = "partial_evidence"
    SECRET_WRITTEN = "secret_written"
    #: Mending has left out a part of it.
    WORK_DROPPED = "work_dropped"
    #: It holds work that a commit cannot: another branch, a stash, a submodule's files or only ignored ones.
    SIDE_WORK = "side_work"
    #: It would commit, or overwrite, work that the user has not committed.
    UNCOMMITTED_WORK = "uncommitted_work"
    #: It builds on a result that is not on the branch.
    DEPENDENCY = "dependency"
    #: A job, a merge or a rebase is under way where the branch is checked out.
    BUSY = "busy"
    PUSH_FAILED = "push_failed"
    #: Git or the set-up command failed.
    ERROR = "error"


class NotLanded(Explained):
    """Why a result that was to land has not."""

    reason: NotLandedReason
    text: str
    #: The files that it is about.
    paths: list[str] = []
    #: The end of what the command that failed printed.
    output: str = ""

    @property
    def is_mendable(self) -> bool:
        """Whether the agent could do something about it."""
        reasons = NotLandedReason
        return self.reason in (reasons.CONFLICT, reasons.CHECK_FAILED, reasons.HOOK_FAILED)


class Usage(Record):
    """What a model consumed. `None` is unknown, which is not zero."""

    #: All input, cached or not.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        sums: dict[str, float] = {}
        for usage in usages:
            for name, amount in usage:
                if amount is not None:
                    sums[name] = round(sums.get(name, 0) + amount, 9)
        return cls.model_validate(sums)


class Change(Record):
    """One file that differs from the job's start, as measured on disk."""

    #: Relative to the workspace.
    path: str
    operation: Literal["added", "modified", "deleted", "renamed"]
    #: Lines. `None` for a binary file, and for one that is not in the patch.
    added: int | None = None
    removed: int | None = None
    #: Where a renamed file was.
    old_path: str | None = None
    #: Whether one of the agent's tools named the file. A person may have been editing too.
    by_agent: bool = False
    #: False where the agent reported the edit but it could not be measured, as in an ignored file.
    in_patch: bool = True
    #: Git ignores it. What a worktree job made there is kept with its result, and applied only when named.
    ignored: bool = False


class Size(Record):
    """A list of changes, counted."""

    files: int
    #: Lines.
    added: int
    removed: int

    @classmethod
    def of(cls, changes: Sequence[Change]) -> "Size":
        return cls(
            files=len(changes),
            added=sum(change.added or 0 for change in changes),
            removed=sum(change.removed or 0 for change in changes),
        )
