"""Metrics, readiness, the stream of all jobs, and batches."""

from itertools import islice

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.integration.web.served import Served, sse_events


def test_metrics_need_the_token_and_count_jobs_and_attempts(web, stack):
    stack.agent("a")
    stack.run(chain=['a:odd"\\model'])
    stack.submit(at="+1h")
    assert web.stranger.get("/metrics").status_code == 401
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(web.api.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["depute_jobs", "succeeded"] == samples["depute_workers",] == 1
    assert samples["depute_attempts_total", 'a:odd"\\model'] == 1
    assert samples["depute_queue_wait_seconds",] == 0  # Its one job is not due yet.
    assert web.stranger.get("/readyz").status_code == 200


@pytest.mark.slow
def test_a_server_without_a_worker_is_healthy_but_not_ready(new_stack, stack):
    stack.client.ensure_worker()
    stack.cli("down")
    stack.client.status()  # A query starts Redis alone.
    elsewhere = new_stack(redis=stack.store.link.url)
    with Served(elsewhere) as web:
        assert web.stranger.get("/healthz").status_code == 200
        reply = web.stranger.get("/readyz")
    assert (reply.status_code, "depute up" in reply.text) == (503, True)


def test_a_batch_is_queued_whole_and_one_stream_has_every_jobs_end(web, stack):
    good = {"task": "Do it", "workspace": str(stack.workspace), "chain": [stack.agent("a")]}
    refusal = web.post("/jobs/batch", {"jobs": [good, good | {"chain": ["nobody"]}]}, status=400)
    assert refusal["error"]["message"].startswith("Request 2: ")
    assert not stack.client.list()
    with web.api.stream("GET", "/api/events") as reply:
        ids = [job["id"] for job in web.post("/jobs/batch", {"jobs": [good] * 2}, status=201)]
        (cursor, first), (_, second) = islice(sse_events(reply), 2)
    assert [(event["job"], event["type"]) for event in (first, second)] == [(id, "finished") for id in ids]
    with web.api.stream("GET", "/api/events", headers={"Last-Event-ID": cursor}) as reply:
        assert next(sse_events(reply))[1] == second
    web.get("/events", after="nonsense", status=400)


def test_the_schema_has_no_default_for_a_generated_client_to_send(web):
    options = web.get("/openapi.json")["components"]["schemas"]["NewJob"]["properties"]
    assert [name for name, option in options.items() if "default" in option] == []
