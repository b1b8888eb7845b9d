"""What the CLIs that print JSON lines have in common: the reading, the state of a turn, and the verdict."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import ClassVar

from depute.causes import coded, reworded
from depute.events import MODEL_OUTPUT, Event, EventType
from depute.outcome import Failure, FailureKind, Usage
from depute.request import Mode
from depute_worker.drivers.driver import Driver, Exit, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.own_sandbox import OwnSandbox
from depute_worker.drivers.parsing import probes
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.stderr import StderrTail, describe, readable
from depute_worker.drivers.parsing.text import clip
from depute_worker.drivers.parsing.tools import ToolCalls

PROGRESS = Event(type=EventType.PROGRESS)
OUTPUT_LIMIT = Failure(
    kind=FailureKind.TRUNCATED,
    message=coded("the answer was cut off at the model's output limit", code="answer_cut_off"),
)
STREAM_CUT = Failure(
    kind=FailureKind.TRUNCATED, message=coded("the model's stream ended in mid-answer", code="stream_cut")
)
#: A CLI may report one overflow two or three times. With more than this, compacting does not help.
MAX_OVERFLOWS = 6
MAX_NOTES = 50
NOTE_CHARS = 500
#: A CLI's own back-off stays under this. A longer wait is one that the provider asked for.
LONGEST_BACKOFF_MS = 60_000

_ONLY_PROGRESS = (PROGRESS,)
_QUESTION = re.compile(r"(?!error).*(\?$|[\[(]y/n[\])])", re.IGNORECASE)


def option(flag: str, value: object) -> list[str]:
    """A flag with its value, or nothing without one. A value is never left to be read as another flag."""
    if value is None or value == "":
        return []
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]


def repeated(flag: str, values: Iterable[object]) -> list[str]:
    return [arg for value in values for arg in option(flag, value)]


def unless_set(env: Mapping[str, str], **defaults: str) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in env}


def server_failed(name: str = "") -> Event:
    """The agent goes on without an MCP server's tools, and seldom says so."""
    named = coded("The MCP server {name} did not start.", code="server_failed", name=name)
    unnamed = coded("An MCP server did not start.", code="some_server_failed")
    return Event.note(named if name else unnamed, denied=True)


def said(kind: EventType, text: str) -> Iterator[Event]:
    """A whole block of text or thinking, unless it is blank."""
    if text and not text.isspace():
        yield Event(type=kind, text=text)


def used(input_tokens: int | None, output_tokens: int | None, cost: float | None = None) -> Iterator[Event]:
    """A usage event. CLIs print zeros for a failed request and for a model that they have no price for."""
    if input_tokens or output_tokens or cost:
        usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost or None)
        yield Event(type=EventType.USAGE, usage=usage)


class JsonLinesDriver(Driver):
    """A subclass gives `launch` and `read_record`, and tells how the turn went by `succeed` and `fail`."""

    version_probe = probes.VERSION
    #: What enforces each mode. These follow the backend's `extra_args`, so that they win where order counts.
    mode_args: ClassVar[Mapping[Mode, Sequence[str]]]
    #: What `agent` mode is instead inside depute's sandbox, where the CLI need not guard the machine.
    sandboxed_agent_args: ClassVar[Sequence[str] | None] = None
    #: The flag that lets the CLI's own tools write one more folder.
    add_dir_flag: ClassVar[str | None] = None
    #: Empty where a person cannot pick a conversation up.
    resume_flag: ClassVar[str] = "--resume"
    #: Lines that are known by their first bytes to be deltas, or of no use. They are never parsed.
    delta_lines: ClassVar[re.Pattern[bytes] | None] = None
    idle_lines: ClassVar[re.Pattern[bytes] | None] = None

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self.tools = ToolCalls()
        self._stderr = StderrTail(resuming=bool(turn.resume))
        self._own_sandbox = OwnSandbox(inside_deputes=turn.sandboxed)
        self._succeeded = False
        self._failure: Failure | None = None
        #: The last error that no model output has followed.
        self._trouble: Failure | None = None
        #: Whatever the CLI says after this, its turn has failed.
        self._doomed: Failure | None = None
        #: Since the last tool call.
        self._overflows = 0
        self._any_output = False
        self._last_stray = ""
        self._notes = 0
        self._totals: dict[str, float | None] = dict(turn.spent) if turn.resume else {}

    @abstractmethod
    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        """Take one JSON object from stdout."""

    def read_diagnostic(self, line: str, at: datetime) -> Iterable[Event]:
        """Take one line of stderr. Tools and plug-ins write there too, so match only the CLI's own forms."""
        return ()

    def read_stray(self, line: str, at: datetime) -> Iterable[Event]:
        """Take a line of stdout that is not JSON. It may be a question, which a stall alert should show."""
        self._last_stray = clip(line, NOTE_CHARS)
        return self.note(line)

    @property
    def prompt(self) -> str:
        """The prompt, kept from being run as a slash command such as `/clear`."""
        prompt = self.turn.prompt
        return f"Task:\n{prompt}" if prompt.lstrip("\ufeff \t\r\n").startswith("/") else prompt

    @property
    def access_args(self) -> list[str]:
        turn = self.turn
        whole = self.sandboxed_agent_args if turn.sandboxed and turn.mode is Mode.AGENT else None
        # The job's mode takes the place of that flag, which Gemini refuses to have twice.
        extra = [arg for arg in turn.extra_args if not self.plan_setting or arg != self.plan_setting.override]
        return [*extra, *self.add_dir_args, *(whole or self.mode_args[turn.mode])]

    @property
    def add_dir_args(self) -> list[str]:
        if not (self.add_dir_flag and self.turn.mode.writes):
            return []
        return repeated(self.add_dir_flag, [path for path in self.turn.writable if os.path.isdir(path)])

    def resume_args(self) -> Sequence[str] | None:
        return option(self.resume_flag, self.conversation_id) or None if self.resume_flag else None

    def read_stdout(self, line: bytes, at: datetime) -> Iterable[Event]:
        if self.delta_lines and self.delta_lines.match(line):
            self._any_output, self._trouble = True, None
            return _ONLY_PROGRESS
        if self.idle_lines and self.idle_lines.match(line):
            return ()
        if not line[:64].lstrip().startswith(b"{"):
            text = readable(line)
            return list(self.read_stray(text, at)) if text else ()
        events = []
        for event in self.read_record(Fields.parse(line), at):
            if event.type in MODEL_OUTPUT:
                self._any_output, self._trouble = True, None
            if event.type == EventType.TOOL_END:
                self._overflows = 0
            events.append(event)
            if self._own_sandbox.fails_at(event):
                self.closed = True
        return events

    def read_stderr(self, line: bytes, at: datetime) -> Iterable[Event]:
        text = readable(line)
        self._stderr.add(text, at)
        events = list(self.read_diagnostic(text, at))
        return events or (self.note(text) if _QUESTION.match(text) else ())

    def note(self, text: str) -> Sequence[Event]:
        """A warning that is no failure."""
        self._notes += 1
        if not text or self._notes > MAX_NOTES:
            return ()
        return (Event.note(reworded(text, clip(text, NOTE_CHARS))),)

    def join(self, conversation_id: str) -> Sequence[Event]:
        """Learn which conversation this is, which shows whether a resume was obeyed."""
        first, wanted = self.conversation_id is None, self.turn.resume
        self.conversation_id = conversation_id or self.conversation_id
        if not (first and conversation_id and wanted) or conversation_id == wanted:
            return ()
        message = coded(
            "the CLI started conversation {started} instead of resuming {wanted}",
            code="not_resumed",
            started=conversation_id,
            wanted=wanted,
        )
        self._doomed = Failure(kind=FailureKind.RESUME_FAILED, message=message)
        return (Event(type=EventType.ERROR, text=message, failure=self._doomed),)

    def trouble(self, failure: Failure) -> Sequence[Event]:
        """An error that the CLI may yet recover from."""
        self._trouble = failure = self._sharpened(failure)
        if failure.kind is FailureKind.CONTEXT_OVERFLOW:
            # CLIs answer this by compacting, in silence, for longer than a retry is waited for.
            self._overflows += 1
            if self._overflows <= MAX_OVERFLOWS:
                return self.note(failure.message)
            self._doomed = failure
        return (Event(type=EventType.ERROR, text=failure.message, failure=failure),)

    def retrying(self, message: str, status: int | None, delay_ms: int, at: datetime) -> Sequence[Event]:
        """The CLI will send a failed request again after this delay."""
        hint = f"retry-after: {delay_ms // 1000}" if delay_ms >= LONGEST_BACKOFF_MS else ""
        return self.trouble(
            classify(message, status=status, at=at, hint=hint, otherwise=FailureKind.UNAVAILABLE)
        )

    def succeed(self, answer: str, *, last_word: bool = True) -> None:
        self._succeeded, self._failure, self.answer, self.closed = True, None, answer, last_word

    def fail(self, failure: Failure, *, last_word: bool = True) -> Sequence[Event]:
        self._succeeded, self._failure, self.answer, self.closed = False, failure, "", last_word
        reported = self._trouble
        return () if self._sharpened(failure) == reported else self.trouble(failure)

    def reopen(self) -> None:
        """The CLI goes on, so what looked like its ending was not."""
        self._succeeded, self._failure, self.answer, self.closed = False, None, "", False

    def growth(self, name: str, total: float | None) -> float | None:
        """How far the conversation's running total of one `Usage` field has grown since it was last seen."""
        if not total:
            return None
        before, self._totals[name] = self._totals.get(name) or 0, total
        # A total that fell has started again from nothing.
        grown = round(total - before, 9)
        return grown if grown >= 0 else total

    def used_so_far(self, input_tokens: int | None, output_tokens: int | None) -> Iterator[Event]:
        """A usage event from running totals of tokens."""
        grown = self.growth("input_tokens", input_tokens), self.growth("output_tokens", output_tokens)
        return used(*(None if tokens is None else int(tokens) for tokens in grown))

    def verdict(self, ended: Exit) -> Failure | None:
        if self._own_sandbox.failure:
            return self._own_sandbox.failure
        if self._succeeded:
            return self._doomed or self._denial() or self._emptiness()
        if self._failure and (self.closed or ended.signal is None):
            return self._sharpened(self._failure)
        if failure := self._trouble or self._failure:
            if ended.signal is None:
                return failure
            return failure.saying(
                coded(
                    "{said} (then the CLI {ended})",
                    code="then_ended",
                    said=failure.message,
                    ended=describe(ended),
                )
            )
        return self._doomed or self._unfinished(ended)

    def _sharpened(self, failure: Failure) -> Failure:
        """A CLI's last word on an error often says less than the notice before it."""
        earlier = self._trouble
        if earlier and failure.kind is FailureKind.CRASHED and earlier.kind is not FailureKind.CRASHED:
            return earlier
        if earlier and earlier.kind is failure.kind and not failure.resets_at:
            return failure.model_copy(update={"resets_at": earlier.resets_at})
        return failure

    def _denial(self) -> Failure | None:
        refused = self.tools.wholly_denied()
        if not (refused and self.turn.mode.writes):
            return None
        reason = f": {clip(refused.text, NOTE_CHARS)}" if refused.text else ""
        message = coded(
            "the CLI refused every tool call, starting with {tool}{reason}",
            code="all_tools_refused",
            tool=refused.tool or coded("an unnamed one", code="unnamed_tool"),
            reason=reason,
        )
        return Failure(kind=FailureKind.DENIED, message=message)

    def _emptiness(self) -> Failure | None:
        if self.answer.strip():
            return None
        return Failure(
            kind=FailureKind.EMPTY, message=coded("the agent finished without an answer", code="no_answer")
        )

    def _unfinished(self, ended: Exit) -> Failure:
        summary = coded(
            "the CLI {ended} without finishing its turn", code="turn_unfinished", ended=describe(ended)
        )
        if self._last_stray:
            summary = coded(
                "{summary}, after printing {line!r}",
                code="after_printing",
                summary=summary,
                line=self._last_stray,
            )
        if ended.code == 0 and (denial := self._denial()):
            return denial
        did_nothing = ended.code == 0 and not self._any_output
        return self._stderr.explain(summary, ended, FailureKind.EMPTY if did_nothing else FailureKind.CRASHED)
