"""OpenCode. It has no closing event but the end of a step, and only its log shows that it is retrying."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from depute.events import Event, EventType
from depute.outcome import Failure, FailureKind
from depute.request import Mode
from depute_worker.drivers.driver import Launch, Probe, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import (
    OUTPUT_LIMIT,
    PROGRESS,
    STREAM_CUT,
    JsonLinesDriver,
    option,
    said,
    server_failed,
    used,
)
from depute_worker.drivers.opencode_access import permissions
from depute_worker.drivers.parsing import probes
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.stderr import readable
from depute_worker.drivers.parsing.text import Gathered
from depute_worker.drivers.state import CliState, named, xdg_folders

#: When streams keep ending without a reason, OpenCode asks again at once and for ever.
MAX_CUT_STREAMS = 5

# Never `--auto`, which approves all that the user's rules say to ask about.
_MODE_ARGS = dict.fromkeys(Mode, ())

_REFUSAL = re.compile(r"The user (rejected permission|has specified a rule)|Model tried to call unavailable")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_LOGGED_WARNING = re.compile(
    rb'timestamp=\S+ level=WARN (?:.*message="server unavailable" key=("[^"]*"|\S+))?'
)
_LOGGED_ERROR = re.compile(r'\berror(?:\.error)?="((?:[^"\\]|\\.)*)')
_LOGGED_SESSION = re.compile(r"\bsession\.id=(\w{1,100}).* mode=primary")


def _read_sign_in(code: int, stdout: str, stderr: str) -> bool | None:
    """Finding no credentials proves nothing: a key in its config works, and some models need none."""
    return True if re.search(r"\b[1-9]\d* (credential|environment variable)", stdout) else None


class OpenCodeDriver(JsonLinesDriver):
    mode_args = _MODE_ARGS
    resume_flag = "--session"
    options = frozenset({"effort", "images"})
    shows_running_tools = False
    asks_only_by_rule = True
    can_stand_by = True
    conversation_files = None
    port_flag = "--port"
    sign_in_probe = Probe(args=("auth", "list"), read=_read_sign_in)
    models_probe = probes.model_lines(("models",), r"^(\S+/\S+)$")
    sign_in_args = ("auth", "login")

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._step_text = Gathered()
        self._tool_came_last = False
        self._cut_streams = 0
        #: The answers of the last two steps, where they had one and called no tool.
        self._answers: deque[str] = deque(["", ""], maxlen=2)
        #: The answer that was given before a compaction, as long as no tool has been called since.
        self._compacted_answer = ""

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        database = [file.parent for file in named(env, "OPENCODE_DB") if file.is_absolute()]
        folders = (*xdg_folders(env, "opencode"), *named(env, "OPENCODE_CONFIG_DIR"), *database)
        return CliState(folders)

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        access = permissions(turn, env)
        args = [
            *("run", "--format", "json", "--thinking", "--print-logs", "--log-level", "WARN"),
            *(f"--file={image.path}" for image in turn.images),
            *option("--dir", turn.workspace),
            *option("--model", turn.model),
            *option("--variant", turn.effort),
            # A title saves the model request that would make one up.
            *(option(self.resume_flag, turn.resume) or ("--title", "depute")),
            *self.access_args,
            *access.args,
        ]
        return Launch(args=args, stdin=self.prompt, env=access.env)

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        return Launch(args=(), env=permissions(self.turn, env).env)

    def read_record(self, record: Fields, at: datetime) -> Iterator[Event]:
        if self.conversation_id is None:
            yield from self.join(record.name("sessionID"))
        part = record["part"]
        match record.text("type"):
            case "step_start":
                self._step_text.take()
                self._tool_came_last = False
                if self._cut_streams < MAX_CUT_STREAMS:
                    self.reopen()
                    yield PROGRESS
            case "reasoning":
                yield from said(EventType.THINKING, part.text("text"))
            case "text" if part["metadata"].flag("compaction_continue"):
                # The last step wrote the summary. OpenCode now bids the model go on, even if it had finished.
                self._compacted_answer = self._compacted_answer or self._answers[0]
                self.reopen()
            case "text":
                self._step_text.add(part.text("text") + "\n")
                self._tool_came_last = False
                yield from said(EventType.TEXT, part.text("text"))
            case "tool_use":
                self._tool_came_last, self._compacted_answer = True, ""
                yield self._read_tool(part)
            case "step_finish":
                yield from _usage(part)
                yield from self._finish_step(part.text("reason"))
            case "error":
                yield from self.trouble(_failure(record["error"], at))

    def read_stderr(self, line: bytes, at: datetime) -> Iterable[Event]:
        # Warnings are logged for the sake of this one. The others never explain a failure.
        if warning := _LOGGED_WARNING.match(line):
            return [server_failed(readable(warning[1]).strip('"'))] if warning[1] else []
        return super().read_stderr(line, at)

    def read_diagnostic(self, line: str, at: datetime) -> Iterator[Event]:
        if "agent=title" in line:
            return
        if self.conversation_id is None and (session := _LOGGED_SESSION.search(line)):
            yield from self.join(session[1])
        logged = _LOGGED_ERROR.search(line)
        message = logged[1].replace('\\"', '"') if logged else line
        if "stream error" in line or "ModelNotFoundError" in line:
            yield from self.trouble(classify(message, at=at, otherwise=FailureKind.UNAVAILABLE))
        elif "error" in line.lower() and (failure := classify(message, at=at)).kind is FailureKind.QUOTA:
            yield from self.trouble(failure)

    def _read_tool(self, part: Fields) -> Event:
        call_id, tool, state = part.name("callID"), part.name("tool"), part["state"]
        arguments, error = state["input"], state.text("error")
        if tool == "invalid":  # Stands in for a call to a tool that the mode removed.
            tool, error = arguments.name("tool"), arguments.text("error") or "invalid call"
        # A call is printed only once it has ended, so its start is no event.
        self.tools.start(call_id, tool, arguments, _PATCHED_FILE.findall(arguments.text("patchText")))
        ok = state.text("status") == "completed" and not error and not state["metadata"].count("exit")
        return self.tools.end(
            call_id, error or state.text("output"), ok=ok, denied=bool(_REFUSAL.match(error))
        )

    def _finish_step(self, reason: str) -> Iterable[Event]:
        answer = self._step_text.take().strip()
        self._answers.append(answer if reason == "stop" and not self._tool_came_last else "")
        was_cut = reason == "unknown" and not self._tool_came_last
        self._cut_streams = self._cut_streams + 1 if was_cut else 0
        if was_cut:
            return self.fail(STREAM_CUT, last_word=self._cut_streams >= MAX_CUT_STREAMS)
        if reason == "length":
            return self.fail(OUTPUT_LIMIT, last_word=not self._tool_came_last)
        if reason == "stop":
            # Some providers say `stop` after a tool call, and then OpenCode takes another step.
            self.succeed(self._compacted_answer or answer, last_word=not self._tool_came_last)
        return ()


def _usage(step: Fields) -> Iterable[Event]:
    tokens = step["tokens"]
    fresh, cached = tokens.count("input"), tokens["cache"].count("read", "write") or 0
    read = None if fresh is None else fresh + cached
    return used(read, tokens.count("output", "reasoning"), step.amount("cost"))


def _failure(error: Fields, at: datetime) -> Failure:
    data = error["data"]
    retry_after = data["responseHeaders"].name("retry-after")
    hint = f"{error.name('name')} retry-after: {retry_after}\n{data.text('responseBody')}"
    return classify(
        data.text("message") or error.name("name"), status=data.count("statusCode"), at=at, hint=hint
    )
