"""Gemini CLI. It prints text only in fragments, and retries only on stderr."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from depute.events import Event, EventType
from depute.outcome import Failure, FailureKind
from depute.request import Mode
from depute_worker.drivers.driver import Exit, Image, Launch, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import (
    PROGRESS,
    JsonLinesDriver,
    option,
    repeated,
    said,
    server_failed,
    unless_set,
    used,
)
from depute_worker.drivers.parsing import finish_reasons, probes
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.text import Gathered
from depute_worker.drivers.plan_setting import PlanSetting
from depute_worker.drivers.state import CliState, keychains, located

_MODE_ARGS = {
    Mode.ASK: ("--approval-mode", "default"),
    Mode.PLAN: ("--approval-mode", "default"),
    Mode.EDIT: ("--approval-mode", "auto_edit"),
    Mode.AGENT: ("--approval-mode", "yolo"),
}
# Headless, leaving plan mode approves everything from then on, so a model must not even get into it.
_COMMAND_TOOLS = ("enter_plan_mode", "exit_plan_mode", "run_shell_command")
_WRITE_TOOLS = ("write_file", "replace")
_REFUSALS = ("tool_not_registered", "policy_violation")
_SYSTEM_FOLDER = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"

_RETRY = re.compile(r"Attempt \d+ failed")
#: The wait that a retry notice ends with is the CLI's own back-off, not the provider's reset.
_BACKOFF = re.compile(r"Retrying after [\d.]+ ?ms\.*")


class GeminiDriver(JsonLinesDriver):
    mode_args = _MODE_ARGS
    add_dir_flag = "--include-directories"
    options = frozenset({"images"})
    shows_thinking = False
    models_probe = probes.model_lines(("--list-models",), r"^[ *-]*((?:gemini|gemma|auto)[\w.-]*)")
    sign_in_args = ()  # It asks when started.
    plan_setting = PlanSetting(
        key="general.defaultApprovalMode", value="plan", override="--approval-mode=default"
    )

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._fragments = Gathered()
        self._cut_short: Failure | None = None

    @classmethod
    def settings_files(cls, workspace: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return (
            Path(env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or f"{_SYSTEM_FOLDER}/system-defaults.json"),
            _config_folder(env) / "settings.json",
            workspace / ".gemini/settings.json",
            Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM_FOLDER}/settings.json"),
        )

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return CliState((_config_folder(env),), existing=(keychains(env),))

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        files = (
            {} if turn.mode is Mode.AGENT else {turn.run_folder / "gemini-policy.toml": _policy(turn.mode)}
        )
        args = [
            *("--output-format", "stream-json", "--skip-trust"),
            *option("--model", turn.model),
            *option(self.resume_flag, turn.resume),
            *self.access_args,
            *repeated("--include-directories", {image.path.parent for image in turn.images}),
            # The flag takes the place of the user's own policies, so they are named again.
            *repeated("--policy", [*_users_policies(env), *files] if files else []),
        ]
        # As one process it starts sooner, and stops its running command when it is told to stop.
        variables = unless_set(env, GEMINI_CLI_NO_RELAUNCH="true") | self._listening(env)
        return Launch(args=args, stdin=_with_images(self.prompt, turn.images), env=variables, files=files)

    def _listening(self, env: Mapping[str, str]) -> dict[str, str]:
        return finish_reasons.listening("GEMINI", self.own_settings(self.turn.workspace, env), env)

    def verdict(self, ended: Exit) -> Failure | None:
        return super().verdict(ended) or self._cut_short

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        # In a folder that it does not trust, it asks about everything, and so hides which are rules.
        return Launch(args=(), env=unless_set(env, GEMINI_CLI_TRUST_WORKSPACE="true") | self._listening(env))

    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        if record.text("method") == finish_reasons.METHOD:
            self._cut_short = finish_reasons.cut_short(record["params"])
        match record.text("type"):
            case "message" if record.text("role") == "assistant":
                self._fragments.add(record.text("content"))
                return (PROGRESS,)
            case "init":
                self.model = record.name("model") or None
                return self.join(record.name("session_id"))
            case "tool_use":
                start = self.tools.start(
                    record.name("tool_id"), record.name("tool_name"), record["parameters"]
                )
                return (*self.flush(), start)
            case "tool_result":
                error = record["error"]
                text, ok = record.text("output") or error.text("message"), record.text("status") == "success"
                denied = error.text("type") in _REFUSALS or error.text("message").startswith(
                    "Path not in workspace"
                )
                return (self.tools.end(record.name("tool_id"), text, ok=ok, denied=denied),)
            case "error" if record.text("severity") == "warning":
                return self.note(record.text("message"))
            case "error":
                return self.trouble(classify(record.text("message"), at=at))
            case "result":
                return self._read_result(record, at)
        return ()

    def read_diagnostic(self, line: str, at: datetime) -> Iterable[Event]:
        if line.startswith("MCP issues detected"):
            return (server_failed(),)
        if not _RETRY.match(line):
            return ()
        return self.trouble(classify(_BACKOFF.sub("", line), at=at, otherwise=FailureKind.UNAVAILABLE))

    def flush(self) -> Iterable[Event]:
        return list(said(EventType.TEXT, self._fragments.take()))

    def _read_result(self, result: Fields, at: datetime) -> Iterator[Event]:
        read, written, total = map(result["stats"].count, ("input_tokens", "output_tokens", "total_tokens"))
        # Thinking is paid for as output, but counted only in the total.
        yield from used(read, max(total - (read or 0), written or 0) if total else written)
        if result.text("status") == "success":
            self.succeed(str(self._fragments))
            yield from self.flush()
        else:
            yield from self.fail(classify(result["error"].text("message"), at=at))


def _config_folder(env: Mapping[str, str]) -> Path:
    return located(env, "GEMINI_CLI_HOME", "") / ".gemini"


def _users_policies(env: Mapping[str, str]) -> list[str]:
    folder = _config_folder(env)
    return Fields.read(folder / "settings.json").texts("policyPaths") or [str(folder / "policies")]


def _with_images(prompt: str, images: Sequence[Image]) -> str:
    """Its `@path` drops an image without a word, but its reading tool shows one to the model."""
    paths = "".join(f"\n{image.path}" for image in images)
    return (
        f"{prompt}\n\nThis task comes with images. First open each with read_file:{paths}"
        if images
        else prompt
    )


def _policy(mode: Mode) -> str:
    denied = _COMMAND_TOOLS if mode.writes else _COMMAND_TOOLS + _WRITE_TOOLS
    return f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 999\n'
