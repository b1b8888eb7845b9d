"""Claude Code's `stream-json`, which CodeBuddy and Qoder speak too."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime

from depute.causes import coded
from depute.events import Event, EventType
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.driver import Exit, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import (
    OUTPUT_LIMIT,
    PROGRESS,
    JsonLinesDriver,
    said,
    server_failed,
    used,
)
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.pending import PendingWork
from depute_worker.drivers.parsing.stderr import describe
from depute_worker.drivers.parsing.tools import MAX_OPEN_CALLS
from depute_worker.drivers.plan_setting import PlanSetting

STREAM_ARGS = ("-p", "--output-format", "stream-json", "--include-partial-messages")
READ_TOOLS = "Read,Grep,Glob"
EDIT_TOOLS = f"{READ_TOOLS},Edit,Write,NotebookEdit"
PLAN_SETTING = PlanSetting(key="permissions.defaultMode", value="plan", override="--permission-mode=default")
#: Deny and ask rules still hold. The allowed tools are for a user whose settings forbid this permission mode.
WHOLE_AGENT_ARGS = ("--permission-mode", "bypassPermissions", "--allowedTools", "Bash", "Edit", "Write")

_INPUT_BY_MODEL = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_REFUSAL = re.compile(r"(<tool_use_error>)?(Error: )?(Permission to use .* denied|No such tool available)")


class ClaudeDialectDriver(JsonLinesDriver):
    delta_lines = re.compile(rb'\{"type": ?"stream_event", ?"event": ?\{"type": ?"content_block_delta"')

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._refused_calls: deque[str] = deque(maxlen=MAX_OPEN_CALLS)
        self._pending = PendingWork()
        #: The codes of the last API error, which the result leaves out.
        self._error_hint = ""

    @property
    def input_args(self) -> list[str]:
        return ["--input-format", "stream-json"] if self.turn.images else []

    @property
    def input(self) -> str:
        """The prompt as it is, or with its images as one message."""
        if not self.turn.images:
            return self.prompt
        images = [
            {
                "type": "image",
                "source": {"type": "base64", "media_type": each.media_type, "data": each.encoded()},
            }
            for each in self.turn.images
        ]
        message = {"role": "user", "content": [*images, {"type": "text", "text": self.prompt}]}
        return json.dumps({"type": "user", "message": message}) + "\n"

    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        match record.text("type"):
            case "stream_event" if record["event"].text("type").startswith("content_block"):
                return (PROGRESS,)
            case "system":
                return self.read_system(record, at)
            case "assistant" if self.is_from_the_cli(record):
                return self.read_notice(record, at)
            case "assistant":
                return self._read_blocks(record)
            case "user":
                return self._read_tool_results(record)
            case "rate_limit_event":
                return self._read_plan_limit(record["rate_limit_info"], at)
            case "result":
                return self._read_result(record, at)
            case "error":
                return self.fail(classify(record.text("error"), at=at), last_word=False)
        return ()

    def read_system(self, record: Fields, at: datetime) -> Iterable[Event]:
        match record.text("subtype"):
            case "init":
                # Printed again for the turn that follows a background task or a wake-up.
                self.reopen()
                self.awaits_commands = False
                self.model = record.name("model") or self.model
                joined = self.join(record.name("session_id"))
                return [*self._pending.end_wait(at), *joined, *_failed_servers(record)]
            case "thinking_tokens":
                return (PROGRESS,)
            case "api_retry":
                return self._read_retry(record, at)
            case "permission_denied":
                self._refused_calls.append(record.name("tool_use_id"))
            case "background_tasks_changed":
                self._pending.learn_tasks(record.objects("tasks"))
                self.awaits_commands = self._pending.waiting and self._pending.only_commands
            case "model_fallback" | "informational":
                return self.note(record.text("content"))
        return ()

    def is_from_the_cli(self, record: Fields) -> bool:
        """Whether an assistant message was made up by the CLI, to carry an error."""
        made_up = record["message"].text("model") == "<synthetic>"
        return made_up or "error" in record or bool(record.flag("isApiErrorMessage"))

    def read_usage(self, result: Fields) -> Iterable[Event]:
        # The tokens are this turn's, but the cost is the whole conversation's.
        cost = self.growth("cost_usd", result.amount("total_cost_usd"))
        # `usage` leaves out subagents and the CLI's own requests. Older versions print nothing better.
        by_model = result["model_usage_since_last_result"].values()
        if not by_model:
            return used(*tokens(result["usage"]), cost)
        read = sum(each.count(*_INPUT_BY_MODEL) or 0 for each in by_model)
        return used(read, sum(each.count("outputTokens") or 0 for each in by_model), cost)

    def verdict(self, ended: Exit) -> Failure | None:
        failure = super().verdict(ended)
        if failure is None and self._pending.waiting and ended.code != 0 and not ended.stopped:
            return Failure(
                kind=FailureKind.CRASHED,
                message=coded(
                    "the CLI {ended} before it was done", code="ended_early", ended=describe(ended)
                ),
            )
        return failure

    def judge(self, result: Fields, at: datetime) -> Failure | None:
        subtype = result.text("subtype")
        # API failures come with the subtype `success`, and only `is_error` tells.
        if not result.flag("is_error") and subtype == "success":
            return OUTPUT_LIMIT if result.text("stop_reason") == "max_tokens" else None
        errors = "\n".join(result.texts("errors"))
        if subtype == "error_max_budget_usd":
            return Failure(
                kind=FailureKind.OVER_BUDGET,
                message=coded("the CLI stopped at the cost limit", code="cli_cost_limit"),
            )
        # Beside `errors`, the `result` is the agent's own last message.
        message = errors or result.text("result") or subtype
        details = next(iter(result.objects("errors_info")), Fields())
        codes = result.name("api_error"), result.name("terminal_reason"), details.name("code")
        refused = result.text("terminal_reason") == "completed" and result.objects("permission_denials")
        return classify(
            message,
            status=result.count("api_error_status") or details.count("status"),
            at=at,
            hint=" ".join((*codes, self._error_hint)),
            otherwise=FailureKind.DENIED if refused else FailureKind.CRASHED,
        )

    def read_notice(self, record: Fields, at: datetime) -> Iterable[Event]:
        text = record["message"].content()
        hint = f"{record.name('error')} {record.name('api_error')}"
        failure = classify(text, status=record.count("api_error_status"), at=at, hint=hint)
        if failure.kind is FailureKind.CRASHED:
            return self.note(text)
        self._error_hint = hint
        return self.trouble(failure)

    def _read_retry(self, notice: Fields, at: datetime) -> Iterable[Event]:
        status = notice.count("error_status")
        cause = f"HTTP {status}" if status else "no response"
        message = f"a request failed ({cause}, {notice.name('error') or 'unknown'})"
        return self.retrying(message, status, notice.count("retry_delay_ms") or 0, at)

    def _read_blocks(self, record: Fields) -> Iterator[Event]:
        self._error_hint = ""
        message = record["message"]
        if "parent_tool_use_id" not in record:  # A subagent may run on another model.
            self.model = message.name("model") or self.model
        for block in message.objects("content"):
            match block.text("type"):
                case "text":
                    yield from said(EventType.TEXT, block.text("text"))
                case "thinking":
                    yield from said(EventType.THINKING, block.text("thinking"))
                case "tool_use":
                    yield self.tools.start(block.name("id"), block.name("name"), block["input"])

    def _read_tool_results(self, record: Fields) -> Iterator[Event]:
        for end in map(self._read_tool_result, _blocks(record, "tool_result")):
            if end.tool == "ScheduleWakeup" and end.ok:
                self._pending.learn_wakeup(record["tool_use_result"].count("scheduledFor"))
            yield end

    def _read_tool_result(self, block: Fields) -> Event:
        call_id, text, failed = block.name("tool_use_id"), block.content(), bool(block.flag("is_error"))
        denied = call_id in self._refused_calls or (failed and bool(_REFUSAL.match(text[:500])))
        exit_code = block["_meta"]["rawResponse"].count("exitCode")
        return self.tools.end(call_id, text, ok=not (failed or exit_code), denied=denied)

    def _read_plan_limit(self, limit: Fields, at: datetime) -> Iterable[Event]:
        # With paid overage, requests go on although the plan's own allowance rejects them.
        if limit.text("status") != "rejected" or limit.flag("isUsingOverage"):
            return ()
        hint = f"resetsAt: {limit.count('resetsAt')}"
        return self.trouble(classify("the plan's usage limit is reached", at=at, hint=hint))

    def _read_result(self, result: Fields, at: datetime) -> Iterator[Event]:
        yield from self.read_usage(result)
        if failure := self.judge(result, at):
            yield from self.fail(failure)
        else:
            yield from self.join(result.name("session_id"))
            self.succeed(result.text("result"), last_word=not self._pending)
            yield from self._pending.begin_wait()
            self.awaits_commands = self._pending.only_commands


def tokens(usage: Fields) -> tuple[int | None, int | None]:
    """All input, and the output."""
    read = usage.count("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return read, usage.count("output_tokens")


def _blocks(record: Fields, kind: str) -> list[Fields]:
    return [block for block in record["message"].objects("content") if block.text("type") == kind]


def _failed_servers(init: Fields) -> list[Event]:
    servers = init.objects("mcp_servers")
    return [
        server_failed(each.name("name"))
        for each in servers
        if each.text("status") in ("failed", "needs-auth")
    ]
