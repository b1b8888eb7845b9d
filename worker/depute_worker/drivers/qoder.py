"""Qoder CLI, and its build for China. Only their signed-out behaviour has been seen at first hand."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from depute.causes import coded
from depute.events import Event
from depute.outcome import Failure, FailureKind
from depute.request import Mode
from depute_worker.drivers.claude_dialect import EDIT_TOOLS, READ_TOOLS, STREAM_ARGS, ClaudeDialectDriver
from depute_worker.drivers.driver import Launch
from depute_worker.drivers.json_lines import option
from depute_worker.drivers.parsing import probes
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import CliState, keychains, located

# `--permission-mode plan` is accepted, and then ignored.
_READ_ONLY = ("--tools", READ_TOOLS, "--permission-mode", "dont_ask")
_MODE_ARGS = {
    Mode.ASK: _READ_ONLY,
    Mode.PLAN: _READ_ONLY,
    Mode.EDIT: ("--tools", EDIT_TOOLS, "--permission-mode", "accept_edits", "--strict-mcp-config"),
    Mode.AGENT: ("--permission-mode", "accept_edits", "--allowed-tools", "Bash"),
}
_ERROR_CODES: dict[int | None, FailureKind] = {
    105: FailureKind.AUTH,
    **dict.fromkeys((110, *range(113, 120), 122), FailureKind.QUOTA),
    **dict.fromkeys((500, 10408, 10500, 10605), FailureKind.UNAVAILABLE),
    80411: FailureKind.CONTEXT_OVERFLOW,
}


class QoderDriver(ClaudeDialectDriver):
    mode_args = _MODE_ARGS
    sandboxed_agent_args = ("--dangerously-skip-permissions",)
    add_dir_flag = "--add-dir"
    options = frozenset({"effort", "context_window"})
    sign_in_probe = probes.json_flag(("status", "-o", "json"), "logged_in")
    models_probe = probes.model_lines(
        ("--list-models",), r"^[ *-]*(?!MODELS?\b)(\w[\w./-]*)(?: {2}.*| \(.*)?$"
    )
    sign_in_args = ("login",)

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        for_china = Path(command[0]).name.endswith("cn")
        variable, default = (
            ("QODERCN_CONFIG_DIR", ".qoder-cn") if for_china else ("QODER_CONFIG_DIR", ".qoder")
        )
        return CliState((located(env, variable, default),), existing=(keychains(env),))

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        args = [
            *STREAM_ARGS,
            *option("--cwd", turn.workspace),  # Or an inherited QODER_WORKING_DIR decides.
            *option("--model", turn.model),
            *option("--reasoning-effort", turn.effort),
            *option("--context-window", turn.context_window),
            *option(self.resume_flag, turn.resume),
            *self.access_args,
        ]
        return Launch(args=args, stdin=self.prompt)

    def read_system(self, record: Fields, at: datetime) -> Iterable[Event]:
        yield from super().read_system(record, at)
        if record.text("subtype") == "model_queue_status" and record.text("status") == "queued":
            yield from self.note(coded("waiting in Qoder's queue for the model", code="qoder_queue"))
        if record.text("permissionMode") == "default" and self.turn.mode.writes:
            yield from self.note(
                coded(
                    "Qoder fell back to its default permissions; trust this folder in Qoder",
                    code="qoder_untrusted",
                )
            )

    def judge(self, result: Fields, at: datetime) -> Failure | None:
        failure = super().judge(result, at)
        kind = _ERROR_CODES.get(result.count("error_code"))
        return failure.model_copy(update={"kind": kind}) if failure and kind else failure

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        return (one or "").lower() == (other or "").lower()
