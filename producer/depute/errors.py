"""Every error that depute raises on purpose. Each message names the cause and the next step."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from depute.causes import cause_from, cause_of, coded, together, with_cause

if TYPE_CHECKING:
    from pydantic import ValidationError


class CodedError(Exception):
    """The message is English. A `code` and its `facts` let the dashboard say the same in another language."""

    def __init__(self, message: str = "", /, code: str | None = None, **facts: object) -> None:
        super().__init__(with_cause(message, cause_from(code, facts)) if code else message)


class BadValue(CodedError, ValueError):
    """Raised while one value is read. It reaches the caller as part of a `BadInput`."""


class DeputeError(CodedError):
    """Something could not be done."""

    exit_code = 1


class BadInput(DeputeError):
    """The caller asked for something that makes no sense. Nothing was changed."""

    exit_code = 2


class NotFound(BadInput):
    """No job, conversation or request goes by that name."""


class Forbidden(BadInput):
    """This caller may not ask for that."""


class Untrusted(Forbidden):
    """Nobody has allowed agents to run in the workspace."""

    def __init__(self, message: str, workspace: str) -> None:
        super().__init__(message, code="untrusted", workspace=workspace)
        self.workspace = workspace


class Unwritable(BadInput):
    """depute's own folder cannot be written."""


class Conflict(DeputeError):
    """The job or the files are not in a state that allows it. Nothing was changed."""


class Unreachable(DeputeError):
    """Redis does not answer, or nobody serves the queue."""

    exit_code = 3


class Unreadable(DeputeError):
    """A stored record cannot be decoded."""


class WaitTimeout(DeputeError, TimeoutError):
    """The wait ran out. The jobs go on."""

    exit_code = 124


def explain(error: "ValidationError") -> str:
    return in_one_line(reasons(error.errors(include_url=False, include_input=False)))


def in_one_line(faults: Iterable[tuple[str, str]]) -> str:
    said = (coded("{key}: {why}", code="bad_key", key=key, why=why) if key else why for key, why in faults)
    return together(said, "; ")


def reasons(problems: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """What pydantic found wrong, key by key, without echoing values, which may be huge or secret."""
    faults = []
    for problem in problems:
        key = ".".join(map(str, problem["loc"]))
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            reason = "unknown key; check its spelling and its place"
        context = problem.get("ctx", {})
        cause = cause_of(str(context.get("error"))) or cause_from(problem["type"], context)
        faults.append((key, with_cause(reason, cause)))
    return faults
