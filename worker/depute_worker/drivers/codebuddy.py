"""CodeBuddy Code. It exits 0 whatever happened, and prints its errors as if the model had said them."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from depute.events import Event
from depute.outcome import Failure
from depute.request import Mode
from depute_worker.drivers.claude_dialect import (
    EDIT_TOOLS,
    PLAN_SETTING,
    READ_TOOLS,
    STREAM_ARGS,
    WHOLE_AGENT_ARGS,
    ClaudeDialectDriver,
    tokens,
)
from depute_worker.drivers.driver import Launch, Probe, Turn
from depute_worker.drivers.json_lines import OUTPUT_LIMIT, STREAM_CUT, option, unless_set, used
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import CliState, home, located, named, settings_layers

# Plan mode alone gives way to a user's allow rules, so the tools that write are removed too.
_READ_ONLY = ("--permission-mode", "plan", "--tools", READ_TOOLS, "--strict-mcp-config")
_MODE_ARGS = {
    Mode.ASK: _READ_ONLY,
    Mode.PLAN: _READ_ONLY,
    Mode.EDIT: ("--permission-mode", "acceptEdits", "--tools", EDIT_TOOLS, "--strict-mcp-config"),
    Mode.AGENT: ("--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
}
_MISSING_TOOL = re.compile(r'Tool "(\w{1,100})" does not exist')
#: What a rule would take for a pattern or a separator.
_NOT_LITERAL = re.compile(r"[][(){}*\\, ]")
_TURN_USAGE = "codebuddy.ai/turnUsage"


def _read_models(code: int, stdout: str, stderr: str) -> list[str] | None:
    listed = re.search(r"Currently supported: \(([^)]+)\)", stdout)
    return listed[1].replace(",", " ").split() if listed else None


def _config_folder(env: Mapping[str, str]) -> Path:
    return located(env, "CODEBUDDY_CONFIG_DIR", ".codebuddy")


def _denying_ask_rules(turn: Turn, env: Mapping[str, str]) -> list[str]:
    """An allowed tool outranks the user's ask rules. With nobody to ask, those are denials."""
    files = CodeBuddyDriver.settings_files(turn.workspace, env)
    rules = [rule for file in files for rule in Fields.read(file)["permissions"].texts("ask")]
    asks = [rule for rule in rules if rule[:1].isalpha()]  # Any other could be read as a flag.
    return ["--disallowedTools", *asks] if asks and turn.mode.writes else []


class CodeBuddyDriver(ClaudeDialectDriver):
    mode_args = _MODE_ARGS
    sandboxed_agent_args = WHOLE_AGENT_ARGS
    add_dir_flag = "--add-dir"
    options = frozenset({"effort", "context_window", "images"})
    models_probe = Probe(args=("--help",), read=_read_models)
    sign_in_args = ()  # It asks when started.
    plan_setting = PLAN_SETTING

    @classmethod
    def settings_files(cls, workspace: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return settings_layers(_config_folder(env), workspace / ".codebuddy")

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        data = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
        sign_in = [file.parent for file in named(env, "CODEBUDDY_AUTH_FILE_PATH")]
        folders = (_config_folder(env), home(env) / data / "CodeBuddyExtension", *sign_in)
        return CliState(folders, existing=named(env, "CODEBUDDY_AUTH_FILE_PATH"))

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        args = [
            *STREAM_ARGS,
            *self.input_args,
            "--verbose",
            *option("--model", turn.model),
            *option("--effort", turn.effort),
            *option("--context-window", turn.context_window),
            *option(self.resume_flag, turn.resume),
            *self.access_args,
            *_denying_ask_rules(turn, env),
        ]
        # Its retries print nothing, and even one waits out a `Retry-After` of an hour.
        impatience = {} if turn.last_target else unless_set(env, CODEBUDDY_MAX_RETRIES="0")
        return Launch(args=args, stdin=self.input, env=impatience)

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        return Launch(args=_denying_ask_rules(self.turn, env))

    @property
    def access_args(self) -> list[str]:
        turn = self.turn
        args = super().access_args
        if turn.sandboxed or not turn.mode.writes:
            return args
        # Its `acceptEdits` accepts an edit anywhere, so edits are allowed folder by folder instead.
        folders = [_NOT_LITERAL.sub("?", str(folder)) for folder in (turn.workspace, *turn.writable)]
        guarded = ["default" if arg == "acceptEdits" else arg for arg in args]
        return [*guarded, "--allowedTools", *(f"Edit(/{folder}/**)" for folder in folders)]

    def is_from_the_cli(self, record: Fields) -> bool:
        # Only what came from a model has the id of that model's message.
        return ("_meta" in record and "_messageId" not in record) or super().is_from_the_cli(record)

    def read_notice(self, record: Fields, at: datetime) -> Iterable[Event]:
        # A call to a tool that the mode removed is never printed as a call.
        if missing := _MISSING_TOOL.match(record["message"].content()):
            return (self.tools.refused(missing[1], missing.string),)
        return super().read_notice(record, at)

    def read_usage(self, result: Fields) -> Iterable[Event]:
        # It charges credits, so its cost in dollars is always 0 and means nothing.
        if this_turn := result["_meta"][_TURN_USAGE]["total"]["usage"]:
            return used(*tokens(this_turn))
        return self.used_so_far(*tokens(result["usage"]))

    def judge(self, result: Fields, at: datetime) -> Failure | None:
        if failure := super().judge(result, at):
            return failure
        # It calls half an answer a success. Versions that report a turn's usage also say why it finished.
        meta = result["_meta"]
        reason = meta.text("codebuddy.ai/finishReason")
        if not reason and _TURN_USAGE in meta and result.text("result"):
            return STREAM_CUT
        return OUTPUT_LIMIT if reason == "length" else None

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        return (one or "").removeprefix("custom-local:") == (other or "").removeprefix("custom-local:")
