"""What the MCP server costs its caller: `python -m tests.benchmarks.mcp_face`."""

import json
import tempfile
import threading
import time

from tests.benchmarks.verdicts import conclude, judge, judge_seconds
from tests.integration.mcp_face.host import connect
from tests.stack import Stack, until

ROUNDS = 30
TARGET_CHARACTERS = 10_000
TARGET_SECONDS = 0.02


def wake_delay(stack, host):
    """From the worker's stamp on a job's end, taken before it is stored, to the report in the client."""
    gate, launched, waiting = stack.gate(), len(stack.launches()), threading.Event()
    gate.unlink(missing_ok=True)
    job_id = host.call("delegate", task="Do it", workspace=str(stack.workspace), wait_seconds=0)["id"]
    until(lambda: len(stack.launches()) > launched)

    async def progress(*_):
        waiting.set()

    call = host.start("wait", progress, ids=[job_id])
    waiting.wait()
    gate.touch()
    result, arrived = call.result(), time.time()
    assert result.structured_content["jobs"] == [
        {"id": job_id, "state": "succeeded", "cautions": [{"kind": "no_changes"}]}
    ]
    return arrived - stack.client.get(job_id).finished_at.timestamp()


def measure(stack):
    stack.configure(chain=[stack.agent("gated", f"wait_for({str(stack.gate())!r}); ok()")])
    with connect(stack) as host:
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in host.tools()]
        return len(json.dumps(tools)), [wake_delay(stack, host) for _ in range(ROUNDS)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder)
        try:
            characters, wakes = measure(stack)
        finally:
            stack.close()
    target = f"under {TARGET_CHARACTERS:,}"
    judge("MCP tool definitions", f"{characters:,} characters", target, characters < TARGET_CHARACTERS)
    judge_seconds("A job's end to an MCP waiter", wakes, TARGET_SECONDS)
    conclude()


if __name__ == "__main__":
    main()
