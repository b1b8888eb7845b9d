"""How much Codex is let do, given the job's mode and what the user has written in Codex's own settings.

Codex cannot limit writes inside depute's sandbox, so there it leaves them alone. A flag outranks every
settings file, and so the files are read here, lest a flag loosen them.
"""

import argparse
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from depute.causes import coded
from depute.config.repository import up_to_top
from depute.request import Mode
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import located

SYSTEM_CONFIG = Path("/etc/codex/config.toml")
READ_ONLY, WORKSPACE_WRITE, FULL_ACCESS = "read-only", "workspace-write", "danger-full-access"
_BUILT_IN_PROFILES = {
    ":read-only": READ_ONLY,
    ":workspace": WORKSPACE_WRITE,
    ":danger-full-access": FULL_ACCESS,
}
#: With no limit on writes, Codex keeps commands off the network by seccomp alone. That nests, on Linux.
_OFFLINE_ARGS = (
    *("-c", 'permissions.depute={filesystem={":root"="write"},network={enabled=false}}'),
    *("-c", 'default_permissions="depute"'),
)


def codex_home(env: Mapping[str, str]) -> Path:
    return located(env, "CODEX_HOME", ".codex")


def has_own_provider(env: Mapping[str, str]) -> bool:
    settings = Fields.merged([_read(SYSTEM_CONFIG), _read(codex_home(env) / "config.toml")])
    provider = settings["model_providers"][settings.text("model_provider")]
    return bool(provider) and not provider.flag("requires_openai_auth")


class Access:
    def __init__(
        self, mode: Mode, sandboxed: bool, workspace: Path, extra_args: Sequence[str], env: Mapping[str, str]
    ) -> None:
        self._mode = mode
        self._sandboxed = sandboxed
        self._flagged, self._other_args = _take_sandbox_flags(extra_args)
        profile, overrides = _config_flags(self._other_args)
        home = workspace / codex_home(env)
        files = [SYSTEM_CONFIG, home / "config.toml", *([home / f"{profile}.config.toml"] if profile else [])]
        users, projects = [*map(_read, files)], [*map(_read, _project_files(workspace, home))]
        self._users = Fields.merged([*users, *overrides])
        # Codex ignores a project that it does not trust, so here a project's settings can only tighten.
        self._readings = (self._users, Fields.merged([*users, *projects, *overrides]))

    def objection(self) -> str | None:
        """Why the job cannot run without loosening the user's settings."""
        if self._flagged == READ_ONLY and self._mode.writes:
            return coded(
                "The backend's extra_args make Codex read-only. Use --mode ask, or another backend.",
                code="codex_flagged_read_only",
            )
        if self._flagged:
            return None
        override = coded(
            'put "--sandbox", "{sandbox}" in the backend\'s extra_args',
            code="codex_override",
            sandbox=WORKSPACE_WRITE,
        )
        for settings in self._readings:
            if self._mode.writes and _sandbox(settings) == READ_ONLY:
                return coded(
                    "Codex's own settings make it read-only. Use --mode ask, or {override}.",
                    code="codex_read_only",
                    override=override,
                )
            if self._sandboxed and (rule := self._rule_for_its_own_sandbox(settings)):
                return coded(
                    "Codex's own settings have {rule}, which only its own sandbox enforces, and that cannot"
                    " run inside depute's. Give --no-sandbox, or {override}.",
                    code="codex_rule",
                    rule=rule,
                    override=override,
                )
        return None

    def args(self) -> list[str]:
        """The backend's `extra_args`, and after them the flags that decide."""
        return [*self._other_args, *self._approval_args(), *self._sandbox_args()]

    def _rule_for_its_own_sandbox(self, settings: Fields) -> str | None:
        if _has_own_profile(settings):
            return f'default_permissions = "{settings.name("default_permissions")}"'
        if sys.platform != "linux" and _forbids_network(settings):
            return coded("a rule against the network", code="network_rule")
        return None

    def _sandbox_args(self) -> list[str]:
        if self._sandboxed:
            by_rule = not self._flagged and any(map(_forbids_network, self._readings))
            offline = sys.platform == "linux" and (by_rule or not self._mode.writes)
            return [*_OFFLINE_ARGS] if offline else ["--sandbox", FULL_ACCESS]
        if not self._mode.writes:
            return ["--sandbox", READ_ONLY]
        if not self._flagged and any(map(_has_own_profile, self._readings)):
            return []
        return ["--sandbox", self._flagged or WORKSPACE_WRITE]

    def _approval_args(self) -> list[str]:
        """With full access, `never` approves every MCP tool. Under `on-request`, what asks is refused."""
        has_rules = any(_asks(server) for each in self._readings for server in _servers(each).values())
        if not self._sandboxed or (self._mode.writes and not has_rules):
            return ["-c", 'approval_policy="never"']
        args = ["-c", 'approval_policy="on-request"']
        if self._mode.writes:
            for name in _servers(self._users):
                if not any("default_tools_approval_mode" in _servers(each)[name] for each in self._readings):
                    args += ["-c", f'mcp_servers.{name}.default_tools_approval_mode="approve"']
        return args


def _sandbox(settings: Fields) -> str:
    return _BUILT_IN_PROFILES.get(settings.text("default_permissions")) or settings.text("sandbox_mode")


def _forbids_network(settings: Fields) -> bool:
    offline = settings["sandbox_workspace_write"].flag("network_access") is False
    return _sandbox(settings) == READ_ONLY or (offline and _sandbox(settings) != FULL_ACCESS)


def _has_own_profile(settings: Fields) -> bool:
    return settings.text("default_permissions") not in ("", *_BUILT_IN_PROFILES)


def _servers(settings: Fields) -> dict[str, Fields]:
    return {name: Fields(server) for name, server in settings["mcp_servers"].raw.items()}


def _asks(server: Fields) -> bool:
    of_tools = [Fields(tool).text("approval_mode") for tool in server["tools"].raw.values()]
    return any(
        rule not in ("", "approve") for rule in (server.text("default_tools_approval_mode"), *of_tools)
    )


def _take_sandbox_flags(args: Sequence[str]) -> tuple[str | None, list[str]]:
    """The sandbox that `args` choose, and the rest of them."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-s", "--sandbox", nargs="?")
    parser.add_argument(
        "--dangerously-bypass-approvals-and-sandbox", "--yolo", dest="sandbox", nargs="?", const=FULL_ACCESS
    )
    flags, rest = parser.parse_known_args(args)
    return flags.sandbox, rest


def _config_flags(args: Sequence[str]) -> tuple[str | None, list[dict[str, Any]]]:
    """The profile that `args` choose, and the settings that they give."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-p", "--profile", nargs="?")
    parser.add_argument("-c", "--config", nargs="?", const="", action="append", default=[])
    flags, _ = parser.parse_known_args(args)
    pairs = [setting.partition("=") for setting in flags.config]
    # Like Codex, take a value that is not TOML for a string.
    return flags.profile, [_parse(f"{key}={value}") or _parse(f"{key}='{value}'") for key, _, value in pairs]


def _project_files(workspace: Path, home: Path) -> list[Path]:
    """From the repository's top down to the workspace."""
    folders = [folder / ".codex" for folder in reversed(up_to_top(workspace))]
    return [folder / "config.toml" for folder in folders if folder != home]


def _read(file: Path) -> dict[str, Any]:
    return Fields.read(file).raw


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}  # Codex will say what is wrong with it.
