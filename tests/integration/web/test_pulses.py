"""The stream of the queue's status."""

import json

import pytest

from tests.integration.web.served import Served
from tests.stack import until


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
