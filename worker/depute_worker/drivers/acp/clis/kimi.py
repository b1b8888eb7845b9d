"""Kimi Code."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from depute.events import Event
from depute.request import Mode
from depute_worker.drivers.acp.background import OpenCalls
from depute_worker.drivers.acp.clis.built_in import BuiltInAcpDriver
from depute_worker.drivers.acp.reports import is_kimis_own
from depute_worker.drivers.acp.rpc import Dialogue, Failed, prompt_request
from depute_worker.drivers.driver import Launch, Turn
from depute_worker.drivers.json_lines import unless_set
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.plan_setting import PlanSetting
from depute_worker.drivers.state import CliState, cache_folder, keychains, located, named

# Its plan mode still runs commands.
_READ_ONLY = ("Bash", "Edit", "Write")
_DISABLED = {Mode.ASK: _READ_ONLY, Mode.PLAN: _READ_ONLY, Mode.EDIT: ("Bash",), Mode.AGENT: ()}
_DISABLED_VARIABLE = "KIMI_CODE_TOOLS_DISABLED"
_USAGE = re.compile(r"Context: .*\nSession total: (?:(?:(\d{1,15}) input|input unknown), (\d{1,15}) output)?")


class KimiDriver(BuiltInAcpDriver):
    protocol_args = ("acp",)
    resume_flag = "--session"
    sign_in_args = ("login",)
    asks_only_by_rule = True  # A policy that forbids `yolo` is one too.
    writes_anywhere = True
    background_work = OpenCalls
    plan_setting = PlanSetting(key="default_plan_mode", value=True, override="--yolo")

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._turn_has_begun = False

    @classmethod
    def settings_files(cls, workspace: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return (_config_folder(env) / "config.toml",)

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        folders = (_config_folder(env), cache_folder(env, "kimi-code"), *named(env, "KIMI_CODE_CACHE_DIR"))
        return CliState(folders, existing=(keychains(env),))

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        # A task that it scheduled would never run, since a job ends with its turn.
        variables = unless_set(
            env, KIMI_DISABLE_TELEMETRY="1", KIMI_CODE_NO_AUTO_UPDATE="1", KIMI_DISABLE_CRON="1"
        )
        settings = self.own_settings(turn.workspace, env)
        is_guarded = turn.approvals or "dangerous_command_guard" in settings["permission"]
        if turn.sandboxed and not is_guarded:  # Or it would ask before each `rm -rf`, and be refused.
            variables |= unless_set(env, KIMI_CODE_DANGEROUS_COMMAND_GUARD="false")
        if disabled := _DISABLED[turn.mode]:
            # The variable takes the place of the setting.
            in_settings = settings["tools"].texts("disabled")
            users = [env[_DISABLED_VARIABLE]] if env.get(_DISABLED_VARIABLE) else in_settings
            variables[_DISABLED_VARIABLE] = ",".join([*users, *disabled])
        return Launch(args=(), env=variables)

    def acp_mode(self) -> str:
        """In `yolo` it asks only where a rule says to. `auto` ignores such rules."""
        return "default" if self.turn.approvals else "yolo"

    def configure(self, session: str) -> Dialogue[None]:
        yield from super().configure(session)
        if self.turn.resume:  # Its totals lack what it had not saved when it was last stopped.
            yield from self.count_tokens(Fields())
        self._turn_has_begun = True

    def count_tokens(self, result: Fields) -> Dialogue[None]:
        """It tells them only in answer to a command, which calls no model."""
        with suppress(Failed):
            yield prompt_request(self.conversation_id, "/usage")

    def read_update(self, update: Fields, at: datetime) -> Iterable[Event]:
        usage = _USAGE.match(update["content"].text("text"))
        if usage and is_kimis_own(update):
            grown = self.used_so_far(*(int(tokens or 0) for tokens in usage.groups()))
            return grown if self._turn_has_begun else ()
        return super().read_update(update, at)


def _config_folder(env: Mapping[str, str]) -> Path:
    return located(env, "KIMI_CODE_HOME", ".kimi-code")
