import itertools

import pytest

from depute.flow.runs import Runs
from tests.integration.web.served import hide_real_clis, sse_events
from tests.stack import until


def finished(web, job):
    return web.get(f"/jobs/{job['id']}/wait")


def test_a_job_is_submitted_awaited_and_reported(web, stack):
    stack.agent("a", "ok('All done.', cost=0.25)")
    job = finished(web, web.submit("Tidy up"))
    assert (job["state"], job["answer"], job["source"]) == ("succeeded", "All done.", "http")
    assert web.get(f"/jobs/{job['id'][:6]}") == job == stack.client.get(job["id"]).model_dump(mode="json")
    assert [row["cost_usd"] for row in web.get("/usage")] == [0.25]
    assert web.get("/status")["counts"]["succeeded"] == 1


@pytest.mark.slow
def test_every_read_answers_in_each_format_that_it_lists(web, stack):
    stack.acp_agent("a", turns=[[{"edit": "a.txt"}, {"say": "Done."}]])
    job = finished(web, web.submit())
    types = {"json": "application/json", "md": "text/markdown", "patch": "text/x-diff", "sse": "text/event"}
    hide_real_clis(stack)
    run = Runs(stack.client).create("fan-out", {}, stack.workspace, {}).read()
    for route in web.get("/capabilities")["routes"]:
        assert route["writes"] == (route["method"] != "GET")
        assert route["writes"] or "md" in route["formats"] or route["formats"] == ["sse"]
        for format in () if route["writes"] else route["formats"]:
            with web.api.stream(
                "GET", route["path"].format(id=job["id"], run=run.id), params={"format": format}
            ) as reply:
                assert reply.status_code == 200, reply.read()
                assert reply.headers["Content-Type"].startswith(types[format])
    assert web.api.get(f"/api/jobs/{job['id']}?format=md").text == stack.cli("status", job["id"]).stdout


def test_jobs_are_filtered_by_batch_and_say_when_they_start(web, stack):
    stack.agent("a")
    ours = web.submit(batch="night", at="+1h")
    web.submit(at="+1h")
    [listed] = web.get("/jobs", batch="night")
    assert (listed["id"], listed["waiting"]["reason"]) == (ours["id"], "scheduled")
    assert listed["waiting"]["until"] == ours["at"]


def test_queued_jobs_are_listed_moved_cancelled_and_retried(web, stack):
    stack.agent("a")
    assert web.post("/queue/pause")["paused"]
    first, second, third = (web.submit(f"Task {name}") for name in ("one", "two", "three"))
    assert "paused" in first["waiting_for"]
    assert [job["id"] for job in web.get("/jobs", before=third["number"], limit=1)] == [second["id"]]
    assert [job["id"] for job in web.get("/jobs", search="THREE")] == [third["id"]]

    web.post(f"/jobs/{third['id']}/move")
    assert web.get("/status")["queued"][0]["id"] == third["id"]
    assert web.get(f"/jobs/{first['id']}/wait", timeout=0.01)["state"] == "queued"
    assert web.post(f"/jobs/{first['id']}/retry", status=409)["error"]["kind"] == "conflict"
    assert web.post(f"/jobs/{first['id']}/cancel")["state"] == "cancelled"
    assert [job["id"] for job in web.get("/jobs", state="cancelled")] == [first["id"]]
    again = web.post(f"/jobs/{first['id']}/retry", {"mode": "ask"}, status=201)
    assert (again["retry_of"], again["mode"], again["chain"]) == (first["id"], "ask", ["a"])


def test_the_same_key_gives_the_same_job(web, stack):
    stack.agent("a")
    stack.client.pause()
    assert web.submit(key="once")["id"] == web.submit(key="once")["id"]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"task": " "}, 400, "task: is empty"),
        ({"task": "a\0"}, 400, "NUL"),
        ({"trust": True}, 400, "trust: unknown key"),
        ({"env": {"A": "b"}}, 400, "env: unknown key"),
        ({"chain": ["nobody"]}, 400, "unknown backend"),
        ({"workspace": "missing"}, 400, "is not a folder"),
        ({"workspace": ".."}, 403, "depute trust"),
        ({"context": ["../ledger.jsonl"]}, 403, "not a file in the workspace"),
        ({"check": "true", "mode": "edit"}, 403, "runs none"),
        ({"from": "nothing"}, 404, "no job"),
    ],
    ids=str,
)
def test_a_refused_job_says_why_and_queues_nothing(web, stack, options, status, words):
    stack.agent("a")
    workspace = str(stack.workspace / options.get("workspace", ""))
    assert words in web.submit(status=status, **options | {"workspace": workspace})["error"]["message"]
    assert web.get("/jobs") == []
    assert not (stack.workspace / "missing").exists()


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/api/jobs/nothing", None, 404),
        ("GET", "/api/jobs/nothing/wait", None, 404),
        ("GET", "/api/jobs/nothing/events", None, 404),
        ("GET", "/api/jobs/nothing/events?after=x", None, 400),
        ("GET", "/api/jobs?format=xml", None, 400),
        ("GET", "/api/jobs?workspace=%00", None, 400),
        ("GET", "/api/nothing", None, 404),
        ("POST", "/api/workspaces", None, 405),
        ("POST", "/api/jobs", b"{", 400),
        ("POST", "/api/jobs", b"\xff", 400),
        ("POST", "/api/jobs", b"[" * 5000, 400),
        ("POST", "/api/jobs", rb'{"task": "\ud800", "\ud800": 1}', 400),
        ("PATCH", "/api/settings", rb'{"backends.pi.model": "\ud800"}', 400),
        ("PATCH", "/api/settings", rb'{"chain": [null, {"a": NaN}]}', 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors_share_one_shape(web, method, path, body, status):
    reply = web.api.request(method, path, content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status
    shape = {name: set(value) for name, value in reply.json().items()}
    with_fields = [{"kind", "message", "fields", "field_causes"}] if reply.status_code == 400 else []
    assert list(shape) == ["error"]
    assert shape["error"] - {"cause"} in [{"kind", "message"}, *with_fields]


def test_events_stream_live_and_resume_after_the_last_one_seen(web, stack):
    stack.agent("a", f"say('one'); wait_for({str(stack.gate())!r}); ok('two')")
    job = web.submit()
    path = f"/api/jobs/{job['id']}/events"
    with web.api.stream("GET", path) as reply:
        seen = list(itertools.islice(sse_events(reply), 2))
    assert [event["text"] for _, event in seen] == ["a", "one"]
    with web.api.stream("GET", path, headers={"Last-Event-ID": seen[-1][0]}) as reply:
        stack.gate().touch()
        seen += sse_events(reply)

    timeline = web.get(f"/jobs/{job['id']}/timeline")
    assert [event for _, event in seen] == timeline
    assert timeline[-1]["type"] == "finished"
    assert web.get(f"/jobs/{job['id']}/timeline", before=timeline[2]["cursor"], limit=1) == [timeline[1]]


def test_a_stream_goes_on_when_another_of_the_same_job_hangs_up(web, stack):
    stack.client.pause()
    job = stack.submit(chain=[stack.agent("a")])
    with web.api.stream("GET", path := f"/api/jobs/{job.id}/events") as staying:
        with web.api.stream("GET", path) as leaving:
            next(leaving.iter_lines())
        stack.client.resume()
        seen = [cursor for cursor, _ in sse_events(staying)]
    assert seen == [event.cursor for event in stack.events(job)]
    after_the_end = web.api.get(path, headers={"Last-Event-ID": seen[-1]})
    assert list(sse_events(after_the_end)) == []


def test_a_stalled_job_ends_a_wait_for_alerts_and_is_steered(web, stack):
    stack.agent("a", "say('Hm.'); hang() if launch == 1 else ok(prompt)", stall=0.2)
    job = web.submit()
    assert web.get(f"/jobs/{job['id']}/wait", alerts=True)["stalled"]
    web.post(f"/jobs/{job['id']}/steer", {"text": "Use the other file"})
    assert "Use the other file" in finished(web, job)["answer"]


def test_approvals_and_questions_are_listed_and_settled(web, stack):
    steps = [{"edit": "a.txt", "ask": True}, {"question": "Which?", "options": ["Red"]}, {"say": "$answer"}]
    stack.acp_agent("a", driver="cursor-acp", modes=["agent"], turns=[steps])
    job = web.submit(approvals=True)
    for kind, reply in ("permission", {"decision": "approve"}), ("question", {"decision": "answer"}):
        [asked] = until(lambda: [each for each in web.get("/questions") if each["kind"] == kind])  # noqa: B023
        web.post(f"/jobs/{asked['job']}/respond", reply | {"question": asked["id"], "text": "Red"})
    assert finished(web, job)["answer"] == "red"
    assert (stack.workspace / "a.txt").exists()
    assert web.post(f"/jobs/{job['id']}/respond", {"decision": "deny"}, status=409)


def test_a_follow_up_joins_the_conversation(web, stack):
    stack.agent("a")
    first = web.submit(label="docs")
    second = finished(web, web.post("/jobs", {"task": "More", "from": first["id"]}, status=201))
    assert [turn["id"] for turn in web.get(f"/conversations/{first['id']}")] == [first["id"], second["id"]]
    assert [(c["label"], c["last_job"]["id"]) for c in web.get("/conversations")] == [("docs", second["id"])]
