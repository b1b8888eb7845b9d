"""`AsyncClient` under cancellation, and with a Redis that does not answer."""

import asyncio
import os
import signal

import pytest

from depute import AsyncClient, aio
from tests.stack import PATIENCE_SECONDS

CALLS = {
    b"XREAD": lambda client, job: client.wait(job.id),
    b"SUBSCRIBE": lambda client, job: anext(client.news(tick=60)),
    b"PUBLISH": lambda client, job: client.announce("job"),
}


@pytest.mark.parametrize("command", CALLS)
def test_a_cancellation_that_comes_as_a_command_is_sent_is_not_lost(stack, monkeypatch, command):
    stack.agent("held", f"wait_for({str(stack.gate())!r})")
    job, write = stack.submit(chain=["held"]), asyncio.StreamWriter.writelines

    async def cancelled():
        def write_and_cancel(writer, parts):
            write(writer, parts)
            if command in b"".join(parts):
                asyncio.get_running_loop().call_soon(call.cancel)

        monkeypatch.setattr(asyncio.StreamWriter, "writelines", write_and_cancel)
        async with AsyncClient(stack.client) as client:
            call = asyncio.ensure_future(CALLS[command](client, job))
            await asyncio.wait([call], timeout=PATIENCE_SECONDS)
            monkeypatch.undo()
            return call.cancelled()

    assert asyncio.run(cancelled())


def test_a_redis_that_is_mute_holds_nobody_for_ever(stack, monkeypatch):
    async def announced():
        async with AsyncClient(stack.client) as client:
            call = asyncio.create_task(client.announce("job"))
            await asyncio.wait([call], timeout=PATIENCE_SECONDS)
            return call.result() is None

    stack.client.ensure_worker()
    monkeypatch.setattr(aio, "REPLY_SECONDS", 0.1)
    os.kill(redis := stack.pid("redis"), signal.SIGSTOP)
    try:
        assert asyncio.run(announced())
    finally:
        os.kill(redis, signal.SIGCONT)
