"""From the words of an error to its kind. Give this error channels only, never the agent's prose."""

import re
from datetime import datetime

from depute.outcome import Failure, FailureKind
from depute_worker.drivers.parsing.reset_times import reset_time
from depute_worker.drivers.parsing.text import clip, plain

MAX_READ_CHARS = 8000
MAX_MESSAGE_CHARS = 1500

#: The failures that are the provider's, and that may therefore have a reset time.
_PASSING = (FailureKind.QUOTA, FailureKind.RATE_LIMIT, FailureKind.UNAVAILABLE)

# A bare number could be a port, or a line in a stack trace, so a status must be introduced as one.
_STATUS = re.compile(
    r"(?:^|(?:status(?:[ _]?code)?|\bcode|\bhttp(?:/[\d.]+)?|error|rejected)[\"':= (]{1,4})"
    r"([45]\d\d)(?![\w-]|\.\d)",
    re.MULTILINE,
)

# The first match wins. Words come before the status, because a 429 may be a spent quota and a 400 anything.
_SIGNS: list[tuple[FailureKind, tuple[int, ...], str]] = [
    (
        FailureKind.RESUME_FAILED,
        (),
        r"no (conversation|session|rollout) found|session not found|error resuming session"
        r"|session found in different project|chat .{0,60}may still be running",
    ),
    (
        FailureKind.CONTEXT_OVERFLOW,
        (413,),
        r"(prompt|input)[ _](is )?too[ _]long|context[ _]?(length[ _]exceeded|overflow)"
        r"|maximum context length"
        r"|(exceeds?|out of room in) .{0,30}context (window|limit|size)|input token count.{0,40}exceeds",
    ),
    (
        FailureKind.QUOTA,
        (402,),
        r"insufficient[ _](quota|credits?|balance|funds)"
        r"|(?<!disk )quota (is |has been )?(exceeded|exhausted|reached)"
        r"|(exceeded|exhausted) your .{0,20}(quota|capacity)|usage[ _]?limit|hit your (?!rate).{0,20}limit"
        r"|(hour|daily|weekly|monthly|spending) limit|out of (extra )?(usage|credits)|credit balance"
        r"|billing_error|payment (required|method)|upgrade your plan|terminalquota|per-day|余额不足",
    ),
    (
        FailureKind.RATE_LIMIT,
        (429,),
        r"rate[ _-]?limit|too many requests|resource[ _](has been )?exhausted",
    ),
    (
        FailureKind.UNKNOWN_MODEL,
        (),
        r"model_?not_?found|\bmodels?\b.{0,100}(not found|not exist|is not supported)"
        r"|(unknown|invalid|unsupported|no such|cannot use this) model|named models unavailable",
    ),
    (
        FailureKind.AUTH,
        (401, 403),
        r"unauthori[sz]ed|unauthenticated|authentication[ _](required|failed|error)|not (logged|signed) in"
        r"|(invalid|incorrect|missing|no)[ _](x-)?(api[ _-]?key|auth)"
        r"|api key (is )?(not valid|invalid|missing)"
        r"|(token|login|credentials?) (has |have |is )?expired|please (sign|log) ?in|(run|use) /login"
        r"|set an auth method|missing environment variable|must specify the \w+_api_key|providerautherror",
    ),
    (
        FailureKind.TRUNCATED,
        (),
        r"max_output_tokens|output token (maximum|limit)|outputlength|without finish_reason|truncated due to",
    ),
    (FailureKind.EMPTY, (), r"empty response|no response received"),
    (
        FailureKind.UNAVAILABLE,
        (408, *range(500, 600)),
        r"overloaded|at capacity|high demand|(service|temporarily) unavailable|bad gateway|server_error"
        r"|internal (server )?error|econn(refused|reset)|enotfound|eai_again|etimedout|fetch failed"
        r"|connection (error|refused|reset|failed|dropped|interrupted)|(cannot|unable to) connect"
        r"|network error|socket hang up|other side closed|error: terminated|stream (disconnected|timeout)"
        r"|request timed out",
    ),
]


def classify(
    message: str,
    *,
    status: int | None = None,
    at: datetime,
    hint: str = "",
    otherwise: FailureKind = FailureKind.CRASHED,
) -> Failure:
    """The failure that an error printed at the time `at` stands for.

    `status` is the HTTP status where the CLI gives it apart. `hint` is more evidence that is not worth
    showing, such as an error code or a `retry-after` header. `otherwise` is the kind when nothing matches.
    """
    message = plain(message[:MAX_READ_CHARS]).strip()
    evidence = f"{message}\n{hint[:MAX_READ_CHARS]}"
    kind = _kind(evidence.lower(), status) or otherwise
    return Failure(
        kind=kind,
        message=clip(message or hint.strip(), MAX_MESSAGE_CHARS) or "the CLI gave no reason",
        resets_at=reset_time(evidence, at) if kind in _PASSING else None,
    )


def _kind(evidence: str, status: int | None) -> FailureKind | None:
    if status is None and (found := _STATUS.search(evidence)):
        status = int(found[1])
    by_words = (kind for kind, _, words in _SIGNS if re.search(words, evidence))
    by_status = (kind for kind, statuses, _ in _SIGNS if status in statuses)
    kind, status_kind = next(by_words, None), next(by_status, None)
    # "Overloaded" or "connection error" says less than a 429 or a 401 that comes with it.
    return (status_kind or kind) if kind in (None, FailureKind.UNAVAILABLE) else kind
