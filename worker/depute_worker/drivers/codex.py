"""Codex. Its `error` events are only notices: `turn.completed` or `turn.failed` decides."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from depute.events import Event, EventType
from depute.outcome import FailureKind
from depute.request import Mode
from depute_worker.drivers.codex_access import Access, codex_home, has_own_provider
from depute_worker.drivers.driver import Launch, Probe, ProposedTurn, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import PROGRESS, JsonLinesDriver, option, said
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import CliState, keychains, named

_TOOLS = {
    "command_execution": "shell",
    "file_change": "apply_patch",
    "web_search": "web_search",
    "mcp_tool_call": "mcp",
    "collab_tool_call": "agent",
}
_REFUSALS = {
    "apply_patch": re.compile(r"error=patch rejected: (.*)"),
    "shell": re.compile(r'error=exec_command failed: .*?Rejected\(\\"(`.*)\\"\)'),
}
_UNAPPROVED = re.compile("MCP tool call (requires approval|cancelled: interactive approval)")


def _read_sign_in(code: int, stdout: str, stderr: str) -> bool | None:
    if code == 0:
        return True
    return False if "Not logged in" in stdout + stderr else None


def _read_models(code: int, stdout: str, stderr: str) -> list[str] | None:
    models = Fields.parse(stdout.encode()).objects("models")
    return [model.name("slug") for model in models if model.text("visibility") != "hide"] or None


class CodexDriver(JsonLinesDriver):
    # Codex reads files through its shell, and no sandbox allows writes but not commands.
    modes = frozenset(Mode) - {Mode.EDIT}
    add_dir_flag = "--add-dir"
    options = frozenset({"effort", "images"})
    shows_thinking = False
    sandboxes_reading = True
    sign_in_probe = Probe(args=("login", "status"), read=_read_sign_in)
    models_probe = Probe(args=("debug", "models", "--bundled"), read=_read_models)
    sign_in_args = ("login",)

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._last_message = ""

    @classmethod
    def needs_sign_in(cls, env: Mapping[str, str]) -> bool:
        return not (env.get("CODEX_API_KEY") or has_own_provider(env))

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return CliState((codex_home(env), *named(env, "CODEX_SQLITE_HOME")), existing=(keychains(env),))

    @classmethod
    def objection(cls, proposed: ProposedTurn) -> str | None:
        access = Access(
            proposed.mode, proposed.sandboxed, proposed.workspace, proposed.extra_args, proposed.env
        )
        return access.objection()

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        # A resume inherits neither the model nor the sandbox, and takes them only before the word `resume`.
        args = [
            "exec",
            *(f"--image={image.path}" for image in turn.images),
            *("--json", "--skip-git-repo-check"),
            *option("--model", turn.model),
            *option("-c", turn.effort and f"model_reasoning_effort={json.dumps(turn.effort)}"),
            *self.add_dir_args,
            *Access(turn.mode, turn.sandboxed, turn.workspace, turn.extra_args, env).args(),
            *_resume(turn.resume),
            "-",
        ]
        return Launch(args=args, stdin=self.prompt)

    def resume_args(self) -> Sequence[str] | None:
        return _resume(self.conversation_id) or None

    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        match record.text("type"):
            case "thread.started":
                return self.join(record.name("thread_id"))
            case "item.started" | "item.updated":
                return self._read_item(record["item"], done=False)
            case "item.completed":
                return self._read_item(record["item"], done=True)
            case "error":
                message = record.text("message")
                retrying = message.startswith("Reconnecting")
                otherwise = FailureKind.UNAVAILABLE if retrying else FailureKind.CRASHED
                return self.trouble(classify(message, at=at, otherwise=otherwise))
            case "turn.failed":
                return self.fail(classify(record["error"].text("message"), at=at))
            case "turn.completed":
                self.succeed(self._last_message)
                usage = record["usage"]
                return self.used_so_far(usage.count("input_tokens"), usage.count("output_tokens"))
        return ()

    def read_diagnostic(self, line: str, at: datetime) -> Iterable[Event]:
        # A call that Codex itself refuses leaves no trace on stdout.
        refusals = {tool: pattern.search(line) for tool, pattern in _REFUSALS.items()}
        return [self.tools.refused(tool, refusal[1]) for tool, refusal in refusals.items() if refusal]

    def _read_item(self, item: Fields, *, done: bool) -> Iterable[Event]:
        match item.text("type"):
            case "error":
                return self.note(item.text("message"))
            case "agent_message" if done:
                self._last_message = item.text("text")
                return said(EventType.TEXT, self._last_message)
            case "reasoning" if done:
                return said(EventType.THINKING, item.text("text"))
            case kind if kind in _TOOLS:
                return self._read_tool(_TOOLS[kind], item, done=done)
            case "agent_message" | "reasoning" | "todo_list":
                return (PROGRESS,)
        return ()

    def _read_tool(self, tool: str, item: Fields, *, done: bool) -> Iterator[Event]:
        call_id, status = item.name("id"), item.text("status")
        if not self.tools.is_open(call_id):
            paths = [change.text("path") for change in item.objects("changes")]
            yield self.tools.start(call_id, tool, item, paths)
        if done:
            # A patch that does not fit never becomes an item, so a failed one was refused.
            denied = status == "declined" or (tool == "apply_patch" and status == "failed")
            denied = denied or bool(_UNAPPROVED.match(item["error"].text("message")))
            result = (
                item.text("aggregated_output") or item["result"].content() or item["error"].text("message")
            )
            yield self.tools.end(call_id, result, ok=status != "failed", denied=denied)


def _resume(conversation_id: str | None) -> list[str]:
    if not conversation_id:
        return []
    return (
        ["resume", "--", conversation_id] if conversation_id.startswith("-") else ["resume", conversation_id]
    )
