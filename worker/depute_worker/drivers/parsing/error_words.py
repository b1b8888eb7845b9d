"""The words by which each kind of error is known, from providers' messages and the CLIs' own sources.

`tests/unit/drivers/provider_messages.jsonl` has examples. Add one there with each new pattern.
"""

import re
from collections.abc import Iterator

from depute.outcome import FailureKind as Kind

#: For text in lower case. Where several match, the first says most.
_SIGNS: list[tuple[Kind, str]] = [
    (
        Kind.RESUME_FAILED,
        r"no (saved )?(conversation|session|rollout) found|session not found|error resuming session"
        r"|session found in different project|chat .{0,60}may still be running",
    ),
    (
        Kind.CONTEXT_OVERFLOW,
        r"(prompt|input|conversation|history|request)[ _](is )?too[ _](long|large)"
        r"|context[ _]?(overflow|limit)|context[ _]?(length|window)[ _]?(exceed|is full)"
        r"|(exceeds?|out of room in|(longer|greater) than) .{0,30}context (window|size|length)"
        r"|maximum (context|prompt|allowed input) length|configured context size|range of input length"
        r"|(input|prompt) token count.{0,40}exceeds|(prompt|body) exceeds (max|\d)"
        r"|(model|session) token limit|reduce the length of the messages",
    ),
    # A quota and a rate limit are often called by each other's name. Their period tells them apart.
    (
        Kind.QUOTA,
        r"per[ _-]?day|(daily|weekly|monthly|session)[ _](rate[ _])?(limit|quota)|limit: 0(?![\d.]\d|\d)",
    ),
    (
        Kind.RATE_LIMIT,
        r"not your usage limit|per[ _-]?min|(please retry in|suggested retry after) \d\d?(\.\d+)?m?s"
        r"|^attempt \d+ failed: you exceeded your current quota",  # Gemini retries only a short one.
    ),
    (
        Kind.QUOTA,
        r"insufficient[ _](\w+_)?(quota|credit|balance|funds)|credit (balance|limit)|余额不足"
        r"|(?<!disk )quota[ _](is |has been )?(exceeded|exhausted|reached|used up)|terminalquota|\Aquota\b"
        r"|(exceeded|exhausted) your .{0,20}(quota|capacity)|(hit|reached) your (?!rate).{0,30}limit"
        r"|usage[ _]?(limit|exceeded|is required)|hour limit|spend(ing)?[ _](cap|limit)|allowance reached"
        r"|out of .{0,20}(usage|credits|budget)|billing_error|payment (required|method|is past due)"
        r"|upgrade (your plan|to (plus|pro))",
    ),
    (
        Kind.RATE_LIMIT,
        r"rate[ _-]?limit|too many requests|resource[ _](has been )?exhausted|throttling|rate increased",
    ),
    (
        Kind.UNKNOWN_MODEL,
        r"model_?not_?found|\bmodels?\b.{0,100}(not found|not exist|is not supported)"
        r"|(unknown|invalid|unsupported|no such|cannot use this) model|named models unavailable",
    ),
    (
        Kind.AUTH,
        r"unauthori[sz]ed|unauthenticated|auth(entication|orization)[ _](required|failed|error)"
        r"|not (logged|signed) in|please (sign|log) ?in|(sign|log) ?in again|(run|use|try) /login"
        r"|re-?authenticate|(invalid|incorrect|missing|no)[ _](x-)?(api[ _-]?key|auth)"
        r"|api key (is )?(not valid|invalid|missing)|token could not be refreshed"
        r"|(token|login|session|credentials?) (has |have |is )?(been )?(expired|revoked)"
        r"|disabled (organization|for your org)|not allowed for this organization|denied by policy settings"
        r"|set an auth method|missing environment variable|must specify the \w+_api_key|providerautherror",
    ),
    (
        Kind.TRUNCATED,
        r"max_output_tokens|output token (maximum|limit)|outputlength|without finish_reason"
        r"|truncated (due to|because)",
    ),
    (Kind.EMPTY, r"empty (text )?response|no response received"),
    # It is worded as a broken stream, but would come again at each try.
    (Kind.CRASHED, r"reason: content_filter"),
    (
        Kind.UNAVAILABLE,
        # The provider...
        r"overloaded|at capacity|capacity[ _](is unavailable|exhausted)|high (demand|load)|admission ceiling"
        r"|servers?[ _](are currently )?busy|(service|temporarily) unavailable|bad gateway|\b5xx error"
        r"|server_error|internal (server )?error|\"api_error\"|provider returned (an )?error|upstream_error"
        # ...the way to it...
        r"|econn(refused|reset|aborted)|enotfound|eai_again|etimedout|fetch failed|network error"
        r"|connection[ _](error|refused|reset|failed|dropped|interrupted|lost|closed|limit)"
        r"|(cannot|could not|unable to) connect|socket hang up|other side closed|error: terminated"
        r"|computer went to sleep"
        # ...OpenCode's own database, which another of its processes has kept locked...
        r"|unexpected error\s+failed query: insert into \"project\""
        # ...or a response that did not come whole.
        r"|request timed out|stream (disconnected|timeout|ended before)|ended the response before"
        r"|(no|failed to get) response from (api|the ai)|reading the server response|before any response",
    ),
]


def kinds_named(text: str) -> Iterator[Kind]:
    """Each kind that the text has a sign of, the likeliest first."""
    lower = text.lower()
    return (kind for kind, words in _SIGNS if re.search(words, lower))
