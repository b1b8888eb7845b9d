"""The one place where errors become statuses, and the one shape in which they are sent."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from depute.causes import cause_of, coded
from depute.errors import (
    BadInput,
    Conflict,
    DeputeError,
    Forbidden,
    NotFound,
    Unreachable,
    Untrusted,
    in_one_line,
    reasons,
)
from depute.formats.text import shortened
from depute.review import NeedsConsent
from depute_worker.workspace import WorkspaceError
from depute_worker.workspace.paths import as_unicode
from depute_worker.workspace.result.plan import Clashes

MESSAGE_LENGTH = 4000
PATCH_LENGTH = 100_000
MAX_FIELDS, FIELD_LENGTH = 20, 300


class Unauthorized(DeputeError):
    """The token or the ticket is missing or wrong."""


class Cause(BaseModel):
    """What a message says, as data from which to say it in another language."""

    code: str
    facts: dict[str, "str | Cause | list[str | Cause]"]


class Problem(BaseModel):
    #: For programs.
    kind: str
    #: For people: the cause, and the next step.
    message: str
    #: Where the message has one.
    cause: Cause | None = None
    #: With `needs_consent`: the files in doubt, and the start of what the revert would do to them.
    #: A `conflict` with other edits has `paths` too.
    paths: list[str] | None = None
    patch: str | None = None
    #: With `bad_input`: what is wrong with each key, where that is known.
    fields: dict[str, str] | None = None
    field_causes: dict[str, Cause] | None = None


class ErrorBody(BaseModel):
    error: Problem


#: An error takes the entry of its nearest ancestor.
STATUSES: dict[type, tuple[int, str]] = {
    BadInput: (400, "bad_input"),
    Unauthorized: (401, "unauthorized"),
    Forbidden: (403, "forbidden"),
    Untrusted: (403, "untrusted"),
    NotFound: (404, "not_found"),
    Conflict: (409, "conflict"),
    NeedsConsent: (409, "needs_consent"),
    WorkspaceError: (409, "conflict"),
    Unreachable: (503, "unreachable"),
    DeputeError: (500, "failed"),
}
#: What is refused before a route runs.
_REFUSALS = {
    400: ("bad_input", "The body cannot be read. Send one JSON object, in UTF-8."),
    404: ("not_found", "There is no such route. See /api/capabilities."),
    405: ("method_not_allowed", "This route does not take that method. See /api/capabilities."),
    413: (
        "too_large",
        coded(
            "The body is too large. Put the bulk in a file in the workspace, and name that file.",
            code="body_too_large",
        ),
    ),
}


def error_response(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _refuse_request(error)
    if isinstance(error, BadInput) and isinstance(error.__context__, ValidationError):
        return _refuse_values(str(error), reasons(error.__context__.errors()))
    if isinstance(error, NeedsConsent):
        message = coded(
            "{why} Nothing was changed. To go on, set `everything`, or choose `paths`.",
            code="needs_consent",
            why=error.reason,
        )
        patch = shortened(error.patch.decode(errors="replace"), PATCH_LENGTH)
        return _send(*STATUSES[NeedsConsent], message, paths=error.paths, patch=patch)
    if isinstance(error, Clashes):
        return _send(*STATUSES[Conflict], str(error), paths=sorted(map(as_unicode, error.paths)))
    if isinstance(error, DeputeError):
        status, kind = next(STATUSES[each] for each in type(error).__mro__ if each in STATUSES)
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
        return _send(status, kind, str(error), headers)
    if isinstance(error, HTTPException):
        kind, message = _REFUSALS.get(error.status_code, ("bad_input", error.detail))
        return _send(error.status_code, kind, message, error.headers)
    return _send(500, "internal", "This is a bug in depute. The output of `depute serve` shows where.")


def _refuse_request(error: RequestValidationError) -> Response:
    problems = error.errors()
    if any(problem["type"] == "json_invalid" or problem["loc"] == ("body",) for problem in problems):
        message = "The body is not a JSON object. Send one, with Content-Type: application/json."
        return _send(*STATUSES[BadInput], message)
    # FastAPI starts each place with "body" or "query".
    faults = reasons({**problem, "loc": problem["loc"][1:]} for problem in problems)
    return _refuse_values(in_one_line(faults), faults)


def _refuse_values(message: str, faults: Sequence[tuple[str, str]]) -> Response:
    # An error with no key is about the whole body.
    named = {shortened(key, FIELD_LENGTH): why for key, why in faults[:MAX_FIELDS] if key}
    fields = {key: shortened(why, FIELD_LENGTH) for key, why in named.items()}
    causes = {key: cause_of(why) for key, why in named.items()}
    # A cause has no limit on its parts, so it must not grow with the request.
    cause = cause_of(message) if len(faults) <= MAX_FIELDS else None
    return _send(*STATUSES[BadInput], message, cause=cause, fields=fields, field_causes=causes)


def _send(
    status: int, kind: str, message: str, headers: Mapping[str, str] | None = None, **facts: object
) -> Response:
    facts.setdefault("cause", cause_of(message))
    known = {name: fact for name, fact in facts.items() if fact is not None}
    # Escaped to ASCII, since a message can quote input that is not valid Unicode.
    body = json.dumps({"error": {"kind": kind, "message": shortened(message, MESSAGE_LENGTH), **known}})
    return Response(body, status, headers, "application/json")


def handle_errors(app: FastAPI, page: Path) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        is_unknown = isinstance(error, HTTPException) and error.status_code == 404
        if is_unknown and request.headers.get("sec-fetch-dest") == "document":
            return FileResponse(page, 404)  # A person has mistyped an address, and the page says so.
        return error_response(error)

    for kind in (DeputeError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)
