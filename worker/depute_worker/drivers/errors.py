"""From the words of an error to its kind. Give this error channels only, never the agent's prose."""

import re
from datetime import datetime

from depute.causes import coded
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.parsing.error_words import kinds_named
from depute_worker.drivers.parsing.reset_times import reset_time
from depute_worker.drivers.parsing.text import clip, plain

MAX_READ_CHARS = 8000
MAX_MESSAGE_CHARS = 1500

#: The failures that are the provider's, and that may therefore have a reset time.
_PASSING = (FailureKind.QUOTA, FailureKind.RATE_LIMIT, FailureKind.UNAVAILABLE)

# A bare number could be a port, or a line in a stack trace, so a status must be introduced as one.
_STATUS = re.compile(
    r"(?:^|(?:status(?:[ _]?code)?|\bcode|\bhttp(?:/[\d.]+)?|error|rejected|failed with)[\"':= (]{1,4})"
    r"([45]\d\d)(?![\w-]|\.\d)",
    re.MULTILINE | re.IGNORECASE,
)

_BY_STATUS = {
    **dict.fromkeys((401, 403), FailureKind.AUTH),
    402: FailureKind.QUOTA,
    413: FailureKind.CONTEXT_OVERFLOW,
    429: FailureKind.RATE_LIMIT,
    **dict.fromkeys((408, *range(500, 600)), FailureKind.UNAVAILABLE),
}

#: A code or a status outranks the wording. But these stand for several kinds, among which the words choose.
_ALSO_STANDS_FOR = {
    FailureKind.RATE_LIMIT: {FailureKind.QUOTA, FailureKind.CONTEXT_OVERFLOW},
    FailureKind.AUTH: {FailureKind.QUOTA, FailureKind.RATE_LIMIT, FailureKind.UNKNOWN_MODEL},
    FailureKind.UNAVAILABLE: set(FailureKind),  # A gateway passes on any error as its own.
}


def classify(
    message: str,
    *,
    status: int | None = None,
    at: datetime,
    hint: str = "",
    otherwise: FailureKind = FailureKind.CRASHED,
) -> Failure:
    """The failure that an error printed at the time `at` stands for.

    `at` is in the CLI's own time zone. `status` is the HTTP status where the CLI gives it apart. `hint` has
    its other structured fields, such as an error code or a `retry-after` header, and is not shown.
    `otherwise` is the kind when nothing matches.
    """
    message, hint = plain(message[:MAX_READ_CHARS]).strip(), hint[:MAX_READ_CHARS].strip()
    kind = _kind(message, hint, status) or otherwise
    return Failure(
        kind=kind,
        message=clip(message or hint, MAX_MESSAGE_CHARS) or coded("the CLI gave no reason", code="no_reason"),
        resets_at=reset_time(hint, at) or reset_time(message, at) if kind in _PASSING else None,
    )


def _kind(message: str, hint: str, status: int | None) -> FailureKind | None:
    if status is None and (found := _STATUS.search(f"{message}\n{hint}")):
        status = int(found[1])
    coded, by_status = next(kinds_named(hint), None), _BY_STATUS.get(status or 0)
    # "Server error" says less than a 429 or a 401 that comes with it.
    given = (by_status or coded) if coded in (None, FailureKind.UNAVAILABLE) else coded
    possible = {given, *_ALSO_STANDS_FOR.get(given, ())} if given else set(FailureKind)
    return next((kind for kind in kinds_named(message) if kind in possible), given)
