"""What each host needs in order to delegate: the MCP server, the skill, and a `/depute` command."""

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from depute_worker.machine.hosts.skill import skill_in, usual_folders
from depute_worker.machine.hosts.steps import Items, OwnFile, Step, Table

#: The tools that a host may call without asking. Those that apply, land or approve are not among them.
ALLOWED_TOOLS = ("delegate", "wait", "status", "diff", "backends")
#: Codex passes a server no others. The last two tell depute that Codex is itself running as a job.
PASSED_VARIABLES = [
    *("DEPUTE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DEPUTE_REDIS_URL"),
    *("DEPUTE_JOB", "DEPUTE_DEPTH"),
]
DESCRIPTION = "Hand a task to another coding agent, and review its work"


@dataclass(frozen=True)
class Setup:
    server: Table
    others: list[Step]
    advice: str

    @property
    def steps(self) -> list[Step]:
        return [self.server, *self.others]


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _shared_skill() -> OwnFile:
    return skill_in(usual_folders(project=False)[1])


def _stdio(program: str) -> dict[str, object]:
    return {"command": program, "args": ["mcp"]}


def _is_only_a_depute_hook(entry: object) -> bool:
    match entry:
        case {"matcher": "^depute$", "hooks": [{"command": str(command)}]}:
            return command.replace("'", "").endswith("depute hook")
    return False


def _claude(program: str) -> Setup:
    settings = _folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    # A hook gets the task as JSON. A command's own `!` line would paste it into a shell.
    hook = {"matcher": "^depute$", "hooks": [{"type": "command", "command": f"{shlex.quote(program)} hook"}]}
    # Otherwise its first turn does not wait for a server that is still starting.
    server = _stdio(program) | {"alwaysLoad": True}
    return Setup(
        Table(_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json", ("mcpServers", "depute"), server),
        [
            Items(settings, ("permissions", "allow"), [f"mcp__depute__{tool}" for tool in ALLOWED_TOOLS]),
            Items(settings, ("hooks", "UserPromptExpansion"), [hook], _is_only_a_depute_hook),
            skill_in(settings.with_name("skills")),
        ],
        "Type /depute TASK in Claude Code. That and the tools work with its sandbox on. For the"
        ' `depute` command to work there too, add "depute *" to sandbox.excludedCommands in its settings.',
    )


def _codex(program: str) -> Setup:
    config, keys = _folder("CODEX_HOME", ".codex") / "config.toml", ("mcp_servers", "depute")
    approved = {"approval_mode": "approve"}
    return Setup(
        # Unless it is required, Codex begins its first turn without a server that is still starting.
        Table(config, keys, _stdio(program) | {"required": True}),
        [
            Items(config, (*keys, "env_vars"), PASSED_VARIABLES),
            *(Table(config, (*keys, "tools", tool), approved, mark=None) for tool in ALLOWED_TOOLS),
            _shared_skill(),
        ],
        "Codex has no commands of your own, so type $depute TASK. The tools work with its sandbox on, but the"
        " `depute` command must be approved to run outside it. Add the API keys of backends to env_vars.",
    )


_OPENCODE_PLUGIN = """\
// Queues the task of /depute before the model is asked.
import {{ spawnSync }} from "node:child_process"

export const Depute = async ({{ directory }}) => ({{
  "command.execute.before": async (command, {{ parts }}) => {{
    if (command.command !== "depute") return
    const input = JSON.stringify({{ command_args: command.arguments, cwd: directory }})
    const {{ stdout, stderr }} = spawnSync({program}, ["hook"], {{ input, encoding: "utf8" }})
    if (stdout || stderr) parts.splice(0, parts.length, {{ type: "text", text: stdout || stderr }})
  }},
}})
"""


def _opencode(program: str) -> Setup:
    folder = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    config = next((file for file in [folder / "opencode.jsonc"] if file.exists()), folder / "opencode.json")
    command = {"description": DESCRIPTION, "template": "Have this done through depute: $ARGUMENTS"}
    return Setup(
        Table(config, ("mcp", "depute"), {"type": "local", "command": [program, "mcp"]}),
        [
            Table(config, ("command", "depute"), command, mark="template"),
            OwnFile(folder / "plugins/depute.js", _OPENCODE_PLUGIN.format(program=json.dumps(program))),
            _shared_skill(),
        ],
        "Type /depute TASK in OpenCode. It has no sandbox of its own.",
    )


def _gemini(program: str) -> Setup:
    folder, hook = _folder("GEMINI_CLI_HOME", "") / ".gemini", f"{shlex.quote(program)} hook"
    allow = {"decision": "allow", "priority": 100}
    rules = [
        {"mcpName": "depute", "toolName": ALLOWED_TOOLS, **allow},
        {"toolName": "run_shell_command", "commandPrefix": hook, **allow},
    ]
    # Gemini quotes the arguments for the shell.
    command = {"description": DESCRIPTION, "prompt": f"!{{{hook} -- {{{{args}}}}}}"}
    return Setup(
        Table(folder / "settings.json", ("mcpServers", "depute"), _stdio(program)),
        [
            OwnFile(folder / "policies/depute.toml", tomlkit.dumps({"rule": rules})),
            OwnFile(folder / "commands/depute.toml", tomlkit.dumps(command)),
            _shared_skill(),
        ],
        "Type /depute TASK in Gemini CLI. Run it without --sandbox, which would shut depute in too.",
    )


def _cursor(program: str) -> Setup:
    return Setup(
        Table(Path.home() / ".cursor/mcp.json", ("mcpServers", "depute"), _stdio(program)),
        [_shared_skill()],
        "Type /depute TASK in Cursor, and allow depute's tools when it asks. They work with its sandbox on,"
        " but the `depute` command must be approved to run outside it.",
    )


def _zed(program: str) -> Setup:
    settings = _folder("XDG_CONFIG_HOME", ".config") / "zed/settings.json"
    return Setup(
        Table(settings, ("context_servers", "depute"), _stdio(program)),
        [
            Table(
                settings, ("agent_servers", "depute"), {"type": "custom", "command": program, "args": ["acp"]}
            ),
            _shared_skill(),
        ],
        "Start a depute thread in Zed's agent panel, or type /depute TASK to Zed's own agent.",
    )


#: Each is given the whole path of the `depute` command, since a host seldom has the shell's PATH.
HOSTS: dict[str, Callable[[str], Setup]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "gemini": _gemini,
    "cursor": _cursor,
    "zed": _zed,
}
