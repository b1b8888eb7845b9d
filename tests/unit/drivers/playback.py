"""Feeds lines to a driver as the engine does, and builds the smallest lines of each dialect."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from depute.events import Event
from depute.outcome import Failure, Usage
from depute_worker.drivers import load_driver
from depute_worker.drivers.driver import Driver, Exit, Turn

NOW = datetime(2030, 3, 4, 12, 0, tzinfo=UTC)
JSON_DRIVERS = ["claude", "codebuddy", "qoder", "pi", "opencode", "codex", "gemini", "cursor"]
MODEL_OUTPUT = {"thinking", "text", "tool_start", "tool_end", "progress"}

Line = dict[str, Any] | str | bytes


def new_driver(name: str, **turn: Any) -> Driver:
    folders = {"workspace": Path("/app"), "run_folder": Path("/run/1"), "backend_folder": Path("/backend")}
    return load_driver(name)(Turn(**{"prompt": "Do it", **folders, **turn}))


def encode(line: Line) -> bytes:
    if isinstance(line, bytes):
        return line
    return (line if isinstance(line, str) else json.dumps(line)).encode()


def feed(driver: Driver, *lines: Line) -> list[Event]:
    return [event for line in lines for event in driver.read_stdout(encode(line), NOW)]


@dataclass
class Run:
    driver: Driver
    events: list[Event]
    failure: Failure | None

    @property
    def kind(self) -> str | None:
        return self.failure.kind.value if self.failure else None

    @property
    def usage(self) -> Usage:
        return Usage.total(event.usage for event in self.events if event.usage)

    def of(self, *types: str) -> list[Event]:
        return [event for event in self.events if event.type in types]


def play(
    name: str,
    stdout: Iterable[Line] = (),
    stderr: Iterable[Line] = (),
    *,
    code: int | None = 0,
    signal: int | None = None,
    at: datetime = NOW,
    **turn: Any,
) -> Run:
    driver = new_driver(name, **turn)
    events = [event for line in stdout for event in driver.read_stdout(encode(line), at)]
    events += [event for line in stderr for event in driver.read_stderr(encode(line), at)]
    events += driver.flush()
    return Run(driver, events, driver.verdict(Exit(code=None if signal else code, signal=signal)))


def assistant(*blocks: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {"type": "assistant", "message": {"content": list(blocks)}, **fields}


def text(words: str) -> dict[str, Any]:
    return {"type": "text", "text": words}


def result(answer: str, **fields: Any) -> dict[str, Any]:
    return {"type": "result", "subtype": "success", "is_error": False, "result": answer, **fields}


def pi_message(reason: str, *blocks: dict[str, Any], **fields: Any) -> dict[str, Any]:
    message = {"role": "assistant", "stopReason": reason, "content": list(blocks), **fields}
    return {"type": "message_end", "message": message}


def part(kind: str, **fields: Any) -> dict[str, Any]:
    return {"type": kind, "sessionID": "c1", "part": fields}


def item(kind: str, **fields: Any) -> dict[str, Any]:
    return {"type": "item.completed", "item": {"type": kind, **fields}}


def opening(name: str) -> list[Line]:
    """What a CLI prints before the model answers. The conversation is `c1`."""
    match name:
        case "pi":
            return [{"type": "session", "id": "c1"}, {"type": "agent_start"}, {"type": "message_start"}]
        case "opencode":
            return []
        case "codex":
            return [{"type": "thread.started", "thread_id": "c1"}, {"type": "turn.started"}]
        case "gemini":
            return [
                {"type": "init", "session_id": "c1"},
                {"type": "message", "role": "user", "content": "Go"},
            ]
    return [{"type": "system", "subtype": "init", "session_id": "c1"}]


def ending(name: str, answer: str = "Done.") -> list[Line]:
    """A final answer, and the closing event."""
    match name:
        case "pi":
            return [pi_message("stop", text(answer)), {"type": "agent_end"}, {"type": "agent_settled"}]
        case "opencode":
            return [part("step_start"), part("text", text=answer), part("step_finish", reason="stop")]
        case "codex":
            return [item("agent_message", text=answer), {"type": "turn.completed"}]
        case "gemini":
            fragment = {"type": "message", "role": "assistant", "content": answer}
            return [fragment, {"type": "result", "status": "success"}]
    return [assistant(text(answer)), result(answer)]


def write_call(name: str, *, refused: bool = False, output: str = "written") -> list[Line]:
    """A tool call that writes `a.py`."""
    match name:
        case "pi":
            call = {"toolCallId": "t1", "toolName": "write"}
            said = {"content": [text("Tool write not found" if refused else output)]}
            return [
                {"type": "tool_execution_start", **call, "args": {"path": "a.py"}},
                {"type": "tool_execution_end", **call, "result": said, "isError": refused},
            ]
        case "opencode":
            no = {"status": "error", "error": "The user rejected permission"}
            state = no if refused else {"status": "completed", "output": output}
            return [
                part("tool_use", tool="write", callID="t1", state={"input": {"filePath": "a.py"}, **state})
            ]
        case "codex":
            status = "failed" if refused else "completed"
            change = {"changes": [{"path": "a.py"}], "aggregated_output": output}
            return [item("file_change", id="t1", status=status, **change)]
        case "gemini":
            no = {"status": "error", "error": {"type": "policy_violation"}}
            arguments = {"file_path": "a.py"}
            return [
                {"type": "tool_use", "tool_id": "t1", "tool_name": "write_file", "parameters": arguments},
                {
                    "type": "tool_result",
                    "tool_id": "t1",
                    "output": output,
                    **(no if refused else {"status": "success"}),
                },
            ]
        case "cursor":
            outcome = {"rejected": {}} if refused else {"success": {"message": output}}
            call = {"editToolCall": {"args": {"path": "a.py"}, "result": outcome}}
            steps = ("started", "completed")
            return [
                {"type": "tool_call", "subtype": step, "call_id": "t1", "tool_call": call} for step in steps
            ]
    said = "Permission to use Write has been denied" if refused else output
    block = {"type": "tool_result", "tool_use_id": "t1", "content": said, "is_error": refused}
    return [
        assistant({"type": "tool_use", "id": "t1", "name": "Write", "input": {"file_path": "a.py"}}),
        {"type": "user", "message": {"content": [block]}},
    ]
