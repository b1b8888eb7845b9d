"""How much OpenCode is let do. Its last matching rule decides, so what counts is where a rule is put.

It merges settings key by key, and a key keeps its first place. So each key here is a pattern that fits one
permission, yet is not the user's key for it.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from depute.config.repository import up_to_top
from depute.request import Mode
from depute_worker.drivers.driver import Launch, Turn
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import home, located, named

CONFIG_VARIABLE, PERMISSION_VARIABLE = "OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"
_EDIT, _BASH, _TASK, _OUTSIDE = "edi?", "bas?", "tas?", "external_directory*"

# `--agent plan` still runs shell commands. A subagent (`task`) may have permissions of its own.
_DENIED = {
    Mode.ASK: (_EDIT, _BASH, _TASK),
    Mode.PLAN: (_EDIT, _BASH, _TASK),
    Mode.EDIT: (_BASH, _TASK),
    Mode.AGENT: (),
}


def permissions(turn: Turn, env: Mapping[str, str]) -> Launch:
    """The arguments and variables that deny a mode's tools, and open what the job may reach."""
    args, variables = [], {}
    # Without this, the first refusal ends the whole run.
    additions = {"experimental": {"continue_loop_on_deny": True}, **_outside_rules(turn)}
    if denials := dict.fromkeys(_DENIED[turn.mode], "deny"):
        variables[PERMISSION_VARIABLE] = json.dumps(_variable(env, PERMISSION_VARIABLE).raw | denials)
        # An agent's own rules come after those. It is the user's own agent, so that theirs hold as well.
        flagged = _flagged_agent(turn)
        agent = flagged or _default_agent(turn.workspace, env)
        additions["agent"] = {agent: {"permission": denials}}
        args = [] if flagged else [f"--agent={agent}"]
    config = _variable(env, CONFIG_VARIABLE)
    if config or not env.get(CONFIG_VARIABLE, "").strip("{} \n"):  # What cannot be read is left as it is.
        variables[CONFIG_VARIABLE] = json.dumps(Fields.merged([config.raw, additions]).raw)
    return Launch(args=args, env=variables)


def _outside_rules(turn: Turn) -> dict[str, dict[str, Any]]:
    """A key of `tools` becomes a rule that comes before the user's own, so theirs still decide."""
    if turn.sandboxed:
        return {"tools": {_OUTSIDE: True}}
    if not turn.writable:
        return {}
    allowed = {f"{folder}/*": "allow" for folder in turn.writable}
    return {"tools": {_OUTSIDE: False}, "permission": {_OUTSIDE: allowed}}


def _flagged_agent(turn: Turn) -> str | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--agent", nargs="?")
    agent: str | None = parser.parse_known_args(turn.extra_args)[0].agent
    return agent


def _default_agent(workspace: Path, env: Mapping[str, str]) -> str:
    layers = [*map(Fields.read, _config_files(workspace, env)), _variable(env, CONFIG_VARIABLE)]
    return Fields.merged(layer.raw for layer in layers).name("default_agent") or "build"


def _config_files(workspace: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """In the order in which OpenCode reads them."""

    def within(*folders: Path) -> list[Path]:
        return [folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc")]

    users, project = located(env, "XDG_CONFIG_HOME", ".config") / "opencode", up_to_top(workspace)
    yield from (users / "config.json", *within(users), *named(env, "OPENCODE_CONFIG"))
    yield from within(*reversed(project))
    yield from within(*(folder / ".opencode" for folder in (*project, home(env))))
    yield from within(*named(env, "OPENCODE_CONFIG_DIR"))


def _variable(env: Mapping[str, str], name: str) -> Fields:
    return Fields.parse_settings(env.get(name, "").encode(errors="replace"))
