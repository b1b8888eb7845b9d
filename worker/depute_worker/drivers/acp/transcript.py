"""Turns an ACP agent's updates into events: chunks into whole blocks, and tool calls into starts and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from depute.events import Event, EventType
from depute_worker.drivers.acp.files import OUTSIDE
from depute_worker.drivers.json_lines import PROGRESS, said
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.text import Gathered, clip
from depute_worker.drivers.parsing.tools import (
    MAX_OPEN_CALLS,
    MAX_PATH_CHARS,
    MAX_PATHS,
    PATH_KEYS,
    PREVIEW_CHARS,
    ToolCalls,
)

_SPEECH = {"agent_message_chunk": EventType.TEXT, "agent_thought_chunk": EventType.THINKING}
_HISTORY = {"agent_message_chunk": EventType.TEXT, "user_message_chunk": EventType.MESSAGE}
#: ACP gives a tool's kind, not its name. These are the names by which `ToolCalls` knows the kinds.
_TOOL_NAMES = {"execute": "shell", "move": "edit", "search": "find", "fetch": "webfetch"}
#: How Copilot, Qwen Code and Kimi Code word a call that one of their own rules has refused.
_REFUSAL = re.compile(
    r"Permission to run this tool was denied|Qwen Code requires permission to use"
    r'|(This|Tool) "[^"]+" (invocation )?(was denied by permission rule|is disabled)'
    rf"|.*{OUTSIDE}"
)
#: A person may be asked to approve it, so it is kept as far as Linux lets `sh -c` take one.
COMMAND_CHARS = 2**17


@dataclass
class ToolCall:
    """What is known of one tool call. Each update gives only what has changed."""

    id: str
    kind: str = "other"
    title: str = ""
    command: str = ""
    paths: list[str] = field(default_factory=list)
    #: Its paths and those in its arguments. `None` once there are too many, or too long, to keep.
    reach: set[str] | None = field(default_factory=set)
    output: str = ""
    #: The text that an edit replaces, and with what, as ACP's `diff` blocks have it.
    diffs: list[dict[str, object]] = field(default_factory=list)
    #: Uncut, and so kept only while a person may be asked to allow the call.
    arguments: Fields = field(default_factory=Fields)
    whole_title: str = ""
    started: bool = False
    ended: bool = False

    def absorb(self, update: Fields) -> None:
        content = update.objects("content")
        arguments = _arguments(update)
        # Copilot asks to read when a command or an edit reaches outside its folders.
        if not (update.name("kind") == "read" and self.kind in ("execute", "edit")):
            self.kind = update.name("kind") or self.kind
        self.title = clip(update.text("title"), PREVIEW_CHARS) or self.title
        self.command = clip(command_in(arguments), COMMAND_CHARS) or self.command
        named = [*self.paths, *(place.text("path") for place in update.objects("locations") + content)]
        self.paths = [path for path in dict.fromkeys(named) if 0 < len(path) <= MAX_PATH_CHARS][:MAX_PATHS]
        if self.reach is not None:
            reach = self.reach.union(filter(None, [*named, *map(arguments.text, PATH_KEYS)]))
            fits = len(reach) <= MAX_PATHS and all(len(path) <= MAX_PATH_CHARS for path in reach)
            self.reach = reach if fits else None
        raw = update["rawOutput"]
        output = "\n".join(filter(None, (block["content"].text("text") for block in content)))
        output = output or raw.text("output") or raw.text("text") or raw.text("stdout") or raw.text("error")
        output = output or raw.text("message")
        self.output = clip(output, PREVIEW_CHARS) or self.output

    @property
    def tool(self) -> str:
        return _TOOL_NAMES.get(self.kind, self.kind)

    @property
    def files(self) -> list[str]:
        """The location of a command is only its working folder."""
        return [] if self.kind == "execute" else self.paths

    @property
    def subject(self) -> str:
        return self.command or clip(", ".join(self.files), PREVIEW_CHARS) or self.title


def command_in(arguments: Fields) -> str:
    return arguments.text("command") or " ".join(arguments.texts("command"))


def _arguments(update: Fields) -> Fields:
    written = _written_arguments(update)
    return Fields.parse(written.encode()) if written else update["rawInput"]


def _written_arguments(update: Fields) -> str:
    """Kimi Code shows as a pending call's content the arguments that the model has written so far."""
    if update.text("status") != "pending" or "rawInput" in update:
        return ""
    text = "".join(block["content"].text("text") for block in update.objects("content"))
    return text if text.startswith("{") else ""


class Transcript:
    def __init__(self, tools: ToolCalls, *, for_approval: bool) -> None:
        #: The last whole message that no tool call has followed.
        self.answer = ""
        #: The last tool call, if it was denied.
        self.denied: ToolCall | None = None
        self._tools = tools
        self._for_approval = for_approval
        self._calls: dict[str, ToolCall] = {}
        self._block = Gathered()
        self._block_type = EventType.TEXT

    def read(self, update: Fields) -> Iterator[Event]:
        kind = update.text("sessionUpdate")
        if kind in _SPEECH and update["content"].text("text"):
            yield from self._gather(_SPEECH[kind], update)
            yield PROGRESS
        elif kind in ("tool_call", "tool_call_update"):
            yield from self._read_tool(update)
        elif kind == "plan":
            yield PROGRESS

    def read_history(self, update: Fields) -> Iterator[Event]:
        """What was said in earlier turns. Their tool calls changed nothing now, so they only end a block."""
        kind = update.text("sessionUpdate")
        if kind in _HISTORY:
            yield from self._gather(_HISTORY[kind], update)
        elif kind == "tool_call":
            yield from self.flush()

    def flush(self) -> Iterator[Event]:
        for event in said(self._block_type, self._block.take()):
            if event.type is EventType.TEXT:
                self.answer = event.text
            yield event

    def end_turn(self) -> Iterator[Event]:
        """A call that was left open would pass for a running tool, and hold off the idle limit."""
        yield from self.flush()
        for call in self._calls.values():
            if call.started:
                yield from self.end(call, "the turn ended before this call did", ok=False)
        self._calls.clear()

    def call(self, update: Fields) -> ToolCall:
        call_id = update.name("toolCallId")
        call = self._calls.setdefault(call_id, ToolCall(call_id))
        if len(self._calls) > MAX_OPEN_CALLS:
            del self._calls[next(iter(self._calls))]
        call.absorb(update)
        if self._for_approval:
            call.whole_title = update.text("title") or call.whole_title
            call.arguments = Fields({**call.arguments.raw, **_arguments(update).raw})
        if self._for_approval or self._tools.edits is not None:
            call.diffs = [each.raw for each in update.objects("content") if "newText" in each] or call.diffs
        return call

    def start(self, call: ToolCall) -> Iterator[Event]:
        if not call.started:
            yield from self.flush()
            yield self._open(call)

    def end(self, call: ToolCall, result: str, *, ok: bool, denied: bool = False) -> Iterator[Event]:
        if not call.ended:
            if not call.started:
                yield self._open(call)
            self._describe(call)  # Its kind and paths may have come after its start.
            call.ended, self.denied = True, call if denied else None
            yield self._tools.end(call.id, result, ok=ok, denied=denied)

    def _open(self, call: ToolCall) -> Event:
        call.started, self.answer = True, ""
        return self._describe(call)

    def _describe(self, call: ToolCall) -> Event:
        arguments = Fields({"description": call.subject, "edits": call.diffs})
        return self._tools.start(call.id, call.tool, arguments, call.files)

    def _gather(self, block_type: EventType, update: Fields) -> Iterator[Event]:
        if block_type is not self._block_type:
            yield from self.flush()
        self._block_type = block_type
        self._block.add(update["content"].text("text"))

    def _read_tool(self, update: Fields) -> Iterator[Event]:
        call, status = self.call(update), update.text("status")
        announced = update.text("sessionUpdate") == "tool_call"
        # Only a new call ends a message. News of an earlier one can come in the middle of a sentence.
        if announced and not call.started:
            yield from self.flush()
        # Agents announce a call while the model is still writing its arguments.
        hollow = "rawInput" in update and update["rawInput"].raw.keys() <= {"cwd"}
        hollow = hollow or bool(_written_arguments(update))
        if status in ("completed", "failed"):
            # Copilot lets a subagent speak as if it were the agent, and then gives its words as the result.
            if call.output and call.output == clip(str(self._block), PREVIEW_CHARS):
                self._block.take()
            raw = update["rawOutput"]
            exit_code = raw.count("exitCode") or raw["metadata"].count("exit")
            failed = exit_code or any(each.count("exitCode") for each in raw.objects("contents"))
            denied = status == "failed" and bool(_REFUSAL.match(call.output))
            if denied and not (call.command or call.paths):  # Only the rule shows what was tried.
                call.title = call.output
            yield from self.end(call, call.output, ok=status == "completed" and not failed, denied=denied)
        elif call.started or hollow or not (status or announced):
            yield PROGRESS
        else:
            yield from self.start(call)
