"""A job's timeline: one event model for every CLI, and for depute's own alerts."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from depute.causes import Cause, cause_of
from depute.errors import BadInput
from depute.outcome import Caution, Failure, Record, Usage

ToolKind = Literal["read", "edit", "shell", "other"]
Fact = str | float | dict[str, Any] | None


class EventType(StrEnum):
    # What the agent did.
    THINKING = "thinking"
    TEXT = "text"
    TOOL_START = "tool_start"
    TOOL_END = "tool_end"
    USAGE = "usage"
    ERROR = "error"
    #: The model is producing something that is not whole yet. Holds off stall alerts; never stored.
    PROGRESS = "progress"
    # What depute and people did.
    STARTED = "started"
    NOTE = "note"
    CHECK = "check"
    MESSAGE = "message"
    #: Nothing has happened for a while. Only for followers that ask for it; never stored.
    TICK = "tick"
    # Alerts.
    STALLED = "stalled"
    FAILOVER = "failover"
    PARKED = "parked"
    REATTACHED = "reattached"
    NEEDS_INPUT = "needs_input"
    FINISHED = "finished"


#: The only events that count as progress.
MODEL_OUTPUT = frozenset(
    {EventType.THINKING, EventType.TEXT, EventType.TOOL_START, EventType.TOOL_END, EventType.PROGRESS}
)
#: What `wait --alerts` returns on.
ALERTS = frozenset(
    {EventType.STALLED, EventType.FAILOVER, EventType.PARKED, EventType.REATTACHED, EventType.NEEDS_INPUT}
)
#: The cursor before a timeline's first event.
START = "0-0"


def checked_cursor(cursor: str) -> str:
    if not re.fullmatch(r"[0-9]{1,18}-[0-9]{1,18}", cursor):
        raise BadInput(f"{cursor[:40]!r} is not a cursor. Give the `cursor` of an event.")
    return cursor


class Event(Record):
    type: EventType
    #: The words, a tool's main argument (its command or path), or the start of its result.
    text: str = ""
    tool: str | None = None
    #: `read` cannot change a file; `edit` changes only `paths`; `shell` and `other` may change any.
    tool_kind: ToolKind | None = None
    #: Pairs a tool's start with its end.
    call_id: str | None = None
    #: The files that a tool names, as the CLI gave them: absolute, or relative to the workspace.
    paths: tuple[str, ...] | None = None
    #: Whether the tool or check succeeded.
    ok: bool | None = None
    #: The CLI refused to run the tool. On a note, some tools are missing.
    denied: bool | None = None
    #: What this step used, to be added to the steps before it.
    usage: Usage | None = None
    #: On an `error`. The CLI may yet recover from it.
    failure: Failure | None = None
    #: On `finished`.
    cautions: tuple[Caution, ...] | None = None
    #: On a note or a wait in depute's own words.
    cause: Cause | None = None

    # Set by depute, never by a driver.
    #: What the `text` of an alert or a message says, as data.
    facts: dict[str, Fact] | None = None
    job: str | None = None
    attempt: int | None = None
    at: datetime | None = None
    #: Only alerts have an id. It is the same whenever one alert is delivered again.
    id: str | None = None
    #: The place in the timeline, from which `Client.events(after=...)` goes on.
    cursor: str | None = None

    @classmethod
    def note(cls, text: str, *, denied: bool | None = None) -> "Event":
        return cls(type=EventType.NOTE, text=text, cause=cause_of(text), denied=denied)


class QuestionPart(Record):
    """One of several questions that are asked at once."""

    text: str
    options: tuple[str, ...] = ()


class Question(Record):
    """Something that the agent waits to hear from a person."""

    id: str
    #: A `permission` is approved or denied; a `question` is answered.
    kind: Literal["permission", "question"]
    text: str
    options: tuple[str, ...] = ()
    #: What an edit would change, as a unified diff.
    diff: str = ""
    #: The tool's other arguments, as JSON, where there is no `diff`.
    arguments: str = ""
    #: Where several questions are asked at once. The reply answers each, with ";" between them.
    parts: tuple[QuestionPart, ...] = ()
    #: When it is denied for want of a reply. Set by depute.
    expires_at: datetime | None = None


class Reply(Record):
    question: str
    decision: Literal["approve", "deny", "answer"]
    text: str = ""
