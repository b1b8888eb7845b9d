"""Qwen Code."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from depute.request import Mode
from depute_worker.drivers.acp.clis.built_in import BuiltInAcpDriver
from depute_worker.drivers.driver import Launch, Turn
from depute_worker.drivers.json_lines import unless_set
from depute_worker.drivers.parsing import finish_reasons
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.plan_setting import PlanSetting
from depute_worker.drivers.state import CliState, keychains, located, named

# Each name stands for a family of tools. Excluding one outranks all that the user has allowed.
# A subagent (`agent`) would be asked for and refused, which ends the turn.
_READ_ONLY = ("--exclude-tools=Bash,Edit,agent",)
_MODE_ARGS = {
    Mode.ASK: _READ_ONLY,
    Mode.PLAN: _READ_ONLY,
    Mode.EDIT: ("--exclude-tools=Bash,agent",),
    Mode.AGENT: ("--exclude-tools=monitor",),  # Its news would come after the job has ended.
}

# After each turn it would pay for a guess at the next prompt, and for memories that it has no time to save.
_UNATTENDED = {
    "general": {"enableAutoUpdate": False},
    "ui": {"enableFollowupSuggestions": False},
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
}
_DEFAULTS_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_SYSTEM_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"


class QwenDriver(BuiltInAcpDriver):
    mode_args = _MODE_ARGS
    add_dir_flag = "--include-directories"
    model_flag = "--model"
    marks_requests_by_rule = True
    can_stand_by = True
    conversation_files = "projects/*/chats/{id}*"
    sign_in_args = ()  # Then /auth.
    plan_setting = PlanSetting(key="tools.approvalMode", value="plan", override="--approval-mode=default")

    @classmethod
    def settings_files(cls, workspace: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return (
            _system_defaults(env),
            _config_folder(env) / "settings.json",
            workspace / ".qwen/settings.json",
            Path(env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM_FOLDER}/settings.json"),
        )

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        folders = (_config_folder(env), *named(env, "QWEN_RUNTIME_DIR"))
        return CliState(folders, existing=(keychains(env),))

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        defaults = self.turn.run_folder / "qwen-defaults.json"
        # A task that it scheduled would never run, since a job ends with its turn.
        variables = unless_set(env, QWEN_USAGE_STATISTICS_ENABLED="false", QWEN_CODE_DISABLE_CRON="1")
        variables |= finish_reasons.listening("QWEN", self.own_settings(self.turn.workspace, env), env)
        return Launch(
            args=[*self.add_dir_args, *self.mode_args[self.turn.mode]],
            env=variables | {_DEFAULTS_VARIABLE: str(defaults)},
            files={defaults: _defaults(self.turn, env)},
        )

    def acp_mode(self) -> str:
        """`yolo` ignores the user's ask rules, and `auto` pays a model to judge each call."""
        return "default"


def _defaults(turn: Turn, env: Mapping[str, str]) -> str:
    """The lowest layer of its settings: the machine's own, over depute's."""
    theirs = Fields.read(_system_defaults(env))
    merged = {section: ours | theirs[section].raw for section, ours in _UNATTENDED.items()}
    settings = {"$version": 4} | theirs.raw | merged
    # A refused request would end the turn, and a deny rule does not. All layers' rules add up.
    asked = [] if turn.approvals else _ask_rules(turn, env)
    if asked:
        rules = theirs["permissions"]
        settings["permissions"] = rules.raw | {"deny": rules.texts("deny") + asked}
    return json.dumps(settings)


def _ask_rules(turn: Turn, env: Mapping[str, str]) -> list[str]:
    files = QwenDriver.settings_files(turn.workspace, env)
    return [rule for file in files for rule in Fields.read(file)["permissions"].texts("ask")]


def _system_defaults(env: Mapping[str, str]) -> Path:
    return Path(env.get(_DEFAULTS_VARIABLE) or f"{_SYSTEM_FOLDER}/system-defaults.json")


def _config_folder(env: Mapping[str, str]) -> Path:
    return located(env, "QWEN_HOME", ".qwen")
