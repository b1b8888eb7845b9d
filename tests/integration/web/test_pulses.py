"""The stream of the queue's status."""

import asyncio
import json
from contextlib import aclosing

import pytest

from depute.aio import AsyncClient
from depute.flow.runs import Runs
from depute_worker.faces.web import pulses as stream
from tests.integration.web.served import Served
from tests.stack import PATIENCE_SECONDS, until


def pulses(reply):
    return (json.loads(line.removeprefix("data:")) for line in reply.iter_lines() if line.startswith("data:"))


def test_a_change_is_pushed_and_a_reader_that_leaves_lets_go_of_redis(web, stack):
    with web.api.stream("GET", "/api/status/events") as reply:
        heard = pulses(reply)
        first = next(heard)
        stack.client.pause()
        paused = next(pulse for pulse in heard if pulse["paused"] and pulse["revision"])
    assert (first["paused"], first["revision"], paused["runs"]) == (False, 0, first["runs"])
    until(lambda: stack.store.link.send(lambda redis: redis.pubsub_numsub("depute:news"))[0][1] == 0)


@pytest.mark.slow
def test_a_workflows_step_and_its_end_are_pushed_without_the_regular_look(stack, monkeypatch):
    monkeypatch.setattr(stream, "LOOK_SECONDS", 3600)
    (source := stack.workspace / "steps.py").write_text(
        "async def main(flow, args):\n"
        "    for gate in args['gates']:\n"
        "        flow.phase(gate)\n"
        "        await flow.shell(f'until [ -e {gate} ]; do sleep 0.05; done')\n"
    )
    runs = Runs(stack.client)
    run = runs.start(str(source), {"gates": ["one", "two"]}, workspace=stack.workspace, allow_shell=True)
    until(lambda: runs.events(run.id))

    async def follow():
        async with (
            asyncio.timeout(PATIENCE_SECONDS),
            AsyncClient(stack.client) as client,
            stream.announcing_runs(client),
            aclosing(await stream.pulses(client)) as frames,
        ):
            await anext(frames)
            for gate, has_moved in (
                ("one", lambda: runs.events(run.id)[-1].text == "two"),
                ("two", lambda: runs.get(run.id).state == "succeeded"),
            ):
                (stack.workspace / gate).touch()
                while not has_moved():
                    await anext(frames)

    asyncio.run(follow())


@pytest.mark.slow
def test_an_open_page_does_not_undo_down(new_stack):
    stack = new_stack()
    with Served(stack) as web:
        with web.api.stream("GET", "/api/status/events") as reply:
            heard = pulses(reply)
            next(heard)
            stack.cli("down")
            list(heard)
        web.post("/render", [{"kind": "markdown", "text": "a"}])
        assert web.get("/status/events", status=503)["error"]["cause"]["code"] == "stopped"
