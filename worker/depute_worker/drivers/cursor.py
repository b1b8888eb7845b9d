"""Cursor's print mode. Written from its documentation and published transcripts, not from a run."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from depute.events import Event, EventType
from depute.outcome import FailureKind
from depute.request import Mode
from depute_worker.drivers.driver import Launch, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import PROGRESS, JsonLinesDriver, option, said, used
from depute_worker.drivers.parsing import probes
from depute_worker.drivers.parsing.fields import MAX_NAME_CHARS, Fields
from depute_worker.drivers.parsing.text import Gathered
from depute_worker.drivers.state import CliState, cache_folder, keychains, located, named

CONFIG_FILE = "cli-config.json"

_MODE_ARGS = {
    Mode.ASK: ("--mode", "ask"),
    Mode.PLAN: ("--mode", "plan"),
    Mode.EDIT: (),
    Mode.AGENT: ("--force",),
}
# `--mode` leaves the write tools in place. Deny rules beat every flag and setting.
_DENY_RULES = {
    Mode.ASK: ("Write(**)", "Shell(*)"),
    Mode.PLAN: ("Write(**)", "Shell(*)"),
    Mode.EDIT: ("Shell(*)",),
    Mode.AGENT: (),
}
_REFUSALS = ("rejected", "permissionDenied", "writePermissionDenied")
_FATAL = re.compile(
    r"ActionRequiredError|RetriableError|Cannot use this model|Authentication required"
    r"|provided API key is invalid"
)


def config_folder(turn: Turn) -> Path:
    """Cursor saves `--model` as the default, so it gets a folder of its own. Its chats are there too."""
    return turn.backend_folder / "cursor-config"


def cursor_state(turn: Turn, env: Mapping[str, str]) -> CliState:
    folders = (
        config_folder(turn),
        located(env, "CURSOR_DATA_DIR", ".cursor"),
        cache_folder(env, "cursor-compile-cache"),
    )
    sign_in = located(env, "XDG_CONFIG_HOME", ".config") / "cursor"
    return CliState(folders, existing=(sign_in, keychains(env), *named(env, "CURSOR_CONFIG_DIR")))


def private_config(mode: Mode, env: Mapping[str, str]) -> str:
    """The user's own settings, with the mode's deny rules added."""
    theirs = _users_config(env)
    permissions = theirs["permissions"]
    deny = list(dict.fromkeys([*permissions.texts("deny"), *_DENY_RULES[mode]]))
    defaults = {"version": 1, "editor": {"vimMode": False}}
    return json.dumps(defaults | theirs.raw | {"permissions": {"allow": [], **permissions.raw, "deny": deny}})


def _users_config(env: Mapping[str, str]) -> Fields:
    for variable, below in (("CURSOR_CONFIG_DIR", ""), ("XDG_CONFIG_HOME", "cursor"), ("HOME", ".cursor")):
        try:
            if env.get(variable):
                return Fields.parse(Path(env[variable], below, CONFIG_FILE).read_bytes())
        except OSError:
            continue
    return Fields()


class CursorDriver(JsonLinesDriver):
    mode_args = _MODE_ARGS
    sandboxed_agent_args = ("--force", "--approve-mcps")
    keeps_interrupted_turn = False
    sign_in_probe = probes.json_flag(("status", "--format", "json"), "isAuthenticated")
    models_probe = probes.model_lines(("--list-models",), r"^ *(\S+) - ")
    sign_in_args = ("login",)

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._thinking = Gathered()
        self._deltas = Gathered()
        self._last_segment = ""
        self._plan = ""

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return cursor_state(self.turn, env)

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        args = [
            *("-p", "--output-format", "stream-json", "--stream-partial-output", "--trust"),
            *option("--workspace", turn.workspace),
            *option("--model", turn.model),
            *option(self.resume_flag, turn.resume),
            *self.access_args,
        ]
        files = {config_folder(turn) / CONFIG_FILE: private_config(turn.mode, env)}
        return Launch(args=args, stdin=self.prompt, env=self.resume_env(), files=files)

    def resume_env(self) -> Mapping[str, str]:
        return {"CURSOR_CONFIG_DIR": str(config_folder(self.turn))}

    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        match record.text("type"), record.text("subtype"):
            case "system", "init":
                self.model = record.name("model") or None
                return self.join(record.name("session_id"))
            case "thinking", "delta":
                self._thinking.add(record.text("text"))
                return (PROGRESS,)
            case "thinking", "completed":
                return said(EventType.THINKING, self._thinking.take())
            case "assistant", _ if "timestamp_ms" in record and "model_call_id" not in record:
                self._deltas.add(record["message"].content())
                return (PROGRESS,)
            case "assistant", _:
                self._deltas.take()  # This repeats them.
                return self._end_segment(record["message"].content())
            case "tool_call", "started" | "completed":
                return self._read_tool(record)
            case ("connection", "reconnecting") | ("retry", "starting"):
                message = "Cursor lost its connection and is trying again"
                return self.trouble(classify(message, at=at, otherwise=FailureKind.UNAVAILABLE))
            case "result", _:
                return self._read_result(record, at)
        return ()

    def read_diagnostic(self, line: str, at: datetime) -> Iterable[Event]:
        return self.trouble(classify(line, at=at)) if _FATAL.search(line) else ()

    def read_stray(self, line: str, at: datetime) -> Iterable[Event]:
        return self.read_diagnostic(line, at) if _FATAL.match(line) else super().read_stray(line, at)

    def flush(self) -> Iterable[Event]:
        return [*said(EventType.THINKING, self._thinking.take()), *self._end_segment(self._deltas.take())]

    def _end_segment(self, text: str) -> Iterable[Event]:
        if text.strip():
            self._last_segment = text
        return said(EventType.TEXT, text)

    def _read_tool(self, record: Fields) -> Iterator[Event]:
        calls, call_id = record["tool_call"], record.name("call_id")
        key = next((key for key in calls.raw if key.endswith("ToolCall")), "")
        tool, arguments = key.removesuffix("ToolCall")[:MAX_NAME_CHARS] or "tool", calls[key]["args"]
        if tool == "createPlan":
            self._plan = arguments.text("plan") or self._plan
        if not self.tools.is_open(call_id):
            yield from self.flush()
            yield self.tools.start(call_id, tool, arguments)
        if record.text("subtype") == "completed":
            result = calls[key]["result"]
            ok = "success" in result and not result["success"].count("exitCode")
            denied = any(refusal in result for refusal in _REFUSALS)
            yield self.tools.end(call_id, _preview(result), ok=ok, denied=denied)

    def _read_result(self, result: Fields, at: datetime) -> Iterator[Event]:
        usage = result["usage"]
        yield from self.flush()
        read = usage.count("inputTokens", "cacheReadTokens", "cacheWriteTokens")
        yield from used(read, usage.count("outputTokens"))
        if result.flag("is_error") is False:
            # Its own `result` is every segment glued together, with not even a space between them.
            plan = self._plan if self.turn.mode is Mode.PLAN else ""
            self.succeed(plan or self._last_segment or result.text("result"))
        else:
            prose = self._last_segment and self._last_segment in result.text("result")
            message = result.text("error") or ("" if prose else result.text("result"))
            yield from self.fail(classify(message, at=at))

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        """An id, its display name and its parameterised form are one model. `default[]` is Auto."""
        return _model_key(one) == _model_key(other)


def _model_key(model: str | None) -> str:
    key = (model or "").partition("[")[0].lower().replace(" ", "-")
    return "auto" if key == "default" else key


def _preview(result: Fields) -> str:
    keys = ("stdout", "stderr", "message", "reason", "error", "errorMessage", "content", "path")
    return next((text for outcome in result.raw for key in keys if (text := result[outcome].text(key))), "")
