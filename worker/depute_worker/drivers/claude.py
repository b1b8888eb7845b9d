"""Claude Code."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from depute.request import Mode
from depute_worker.drivers.claude_dialect import (
    EDIT_TOOLS,
    PLAN_SETTING,
    READ_TOOLS,
    STREAM_ARGS,
    WHOLE_AGENT_ARGS,
    ClaudeDialectDriver,
)
from depute_worker.drivers.driver import Launch
from depute_worker.drivers.json_lines import option, unless_set
from depute_worker.drivers.parsing import probes
from depute_worker.drivers.state import CliState, cache_folder, keychains, located, named, settings_layers

# Plan mode is no guard: it still runs shell commands. `--tools` leaves MCP tools, hence the last flag.
_READ_ONLY = ("--permission-mode", "dontAsk", "--tools", READ_TOOLS, "--strict-mcp-config")
_MODE_ARGS = {
    Mode.ASK: _READ_ONLY,
    Mode.PLAN: _READ_ONLY,
    Mode.EDIT: ("--permission-mode", "acceptEdits", "--tools", EDIT_TOOLS, "--strict-mcp-config"),
    # A pattern that fits every command leaves its checks of paths in force. A bare `Bash` would lift them.
    Mode.AGENT: ("--permission-mode", "acceptEdits", "--allowedTools", "Bash(**)"),
}


def _config_folder(env: Mapping[str, str]) -> Path:
    return located(env, "CLAUDE_CONFIG_DIR", ".claude")


class ClaudeDriver(ClaudeDialectDriver):
    mode_args = _MODE_ARGS
    sandboxed_agent_args = WHOLE_AGENT_ARGS
    add_dir_flag = "--add-dir"
    options = frozenset({"effort", "images"})
    sign_in_probe = probes.json_flag(("auth", "status"), "loggedIn")
    sign_in_args = ("auth", "login")
    plan_setting = PLAN_SETTING

    @classmethod
    def settings_files(cls, workspace: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return settings_layers(_config_folder(env), workspace / ".claude")

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        folders = (
            _config_folder(env),
            cache_folder(env, "claude-cli-nodejs"),
            *named(
                env, "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_CODE_TMPDIR"
            ),
        )
        # Not ~/.claude.json. Its lock would be in the home folder, so it would be rewritten without one, over
        # what the user's own sessions have saved meanwhile. Claude Code works without saving it.
        return CliState(folders, existing=(keychains(env),))

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        args = [
            *STREAM_ARGS,
            "--verbose",
            *self.input_args,
            # It would exit before such a task was due, and call that a success.
            *("--disallowedTools", "CronCreate"),
            *option("--model", turn.model),
            *option("--effort", turn.effort),
            *option(self.resume_flag, turn.resume),
            *option("--max-budget-usd", turn.max_cost),
            *self.access_args,
        ]
        # It would give up on a background build after ten minutes. The job's own limits decide instead.
        variables = unless_set(env, CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS="0")
        if turn.sandboxed:
            variables["IS_SANDBOX"] = "1"  # Root may bypass permissions only in a sandbox.
        return Launch(args=args, stdin=self.input, env=variables)

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        """An alias such as `sonnet` stands for any id of its family. Two full ids must agree."""
        if one is None or other is None:
            return one == other
        short, long = sorted((name.lower().removesuffix("[1m]") for name in (one, other)), key=len)
        is_alias = short.isalpha() and short != "claude" and short in long.split("-")
        is_undated = long.startswith(f"{short}-20")
        return short == long or is_alias or is_undated
