import json
import subprocess
import time

import pytest
from mcp import MCPError

from depute.request import JobRequest
from depute_worker.faces.mcp.results import PAGE_LENGTH
from tests.integration.mcp_face.host import connect
from tests.landing import Project
from tests.stack import kill, until


def gated(stack, name="slow", **backend):
    """An agent that shows one action, and ends when the gate opens."""
    script = f"tool_start('Bash', command='make'); wait_for({str(stack.gate())!r}); ok('Through.')"
    return stack.agent(name, script, **backend)


def pages(host, tool, **arguments):
    offset = 0
    while offset is not None:
        reply = host.call(tool, offset=offset, **arguments)
        assert len(reply["text"]) < PAGE_LENGTH + 100
        following = reply.get("next_offset")
        yield reply["text"][: following and following - offset]
        offset = following


@pytest.mark.slow
def test_nine_annotated_tools_fit_in_10000_characters(host):
    tools = host.tools()

    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        **dict.fromkeys(("delegate", "steer", "respond", "act", "flow"), False),
        **dict.fromkeys(("wait", "status", "diff", "backends"), True),
    }
    listed = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])
    assert len(listed) < 10_000
    assert "$ref" not in listed
    assert "anyOf" not in listed


@pytest.mark.slow
def test_delegate_takes_every_job_option(host):
    schema = host.tools()[0].input_schema

    assert schema["properties"].keys() == {*JobRequest.model_json_schema()["properties"], "wait_seconds"}
    assert schema["required"] == ["task"]


def test_the_prompt_carries_the_task(host):
    [prompt] = host.portal.call(host.client.list_prompts).prompts
    [message] = host.portal.call(host.client.get_prompt, prompt.name, {"task": "Add {CSV}"}).messages

    assert prompt.name == "delegate"
    assert "Add {CSV}" in message.content.text


@pytest.mark.slow
def test_delegate_returns_the_report_and_a_follow_up_keeps_the_conversation(host, stack, delegate):
    stack.agent("writer", "write('a.txt', 'a\\n'); ok('Wrote it.')")

    first = delegate(acceptance=["It is there"], check="test -e a.txt", context=None)
    second = host.call("delegate", task="Again", **{"from": first["id"]})

    assert (first["state"], second["state"]) == ("succeeded", "succeeded")
    assert all(part in first["text"] for part in ("Wrote it.", "A a.txt", "check passed"))
    assert "It is there" in stack.launches()[0]["prompt"]
    assert stack.launches()[1]["resumed"]


def test_a_batch_is_waited_for_and_listed_by_its_name(host, stack):
    stack.agent("a", f"wait_for({str(stack.gate())!r}); ok()")
    ours, apart = stack.submit("Ours", batch="night"), stack.submit("Apart")

    assert host.call("wait", batch="night", wait_seconds=0)["pending"] == [ours.id]
    listed = host.call("status", batch="night")["text"]
    assert (ours.id in listed, apart.id in listed) == (True, False)
    assert "no batch" in host.refusal("wait", batch="day")


def test_a_schema_gives_structured_output(stack, delegate):
    stack.agent("counter", """ok('{"count": 3}')""")

    assert delegate(schema={"type": "object", "required": ["count"]})["output"] == {"count": 3}


def test_a_usage_limit_parks_the_job_only_if_asked(stack, delegate):
    stack.agent("spent", f"usage_limit({time.time() + 3600})")

    assert delegate()["failure"] == {"kind": "quota"}
    job = stack.client.get(delegate(park="2h", wait_seconds=0)["id"])
    assert stack.until_job(job, lambda job: job.parked_until).state == "queued"


def test_an_unfinished_task_is_joined_and_a_finished_one_runs_again(host, stack, delegate):
    gated(stack)

    first, repeated = delegate(wait_seconds=0), delegate(wait_seconds=0.05)
    assert first["id"] == repeated["id"]
    assert f'call wait with ids ["{first["id"]}"]' in repeated["text"]
    assert host.call("wait", ids=[first["id"]], wait_seconds=0.05)["pending"] == [first["id"]]
    stack.gate().touch()

    assert "Through." in host.call("wait", ids=[first["id"]])["text"]
    assert delegate()["id"] != first["id"]


@pytest.mark.slow
def test_killing_the_server_mid_job_and_repeating_the_key_gives_one_job(host, stack):
    request = {"task": "Do it", "workspace": str(stack.workspace), "chain": [gated(stack)], "key": "k"}
    with connect(stack, mode="legacy") as doomed:
        call = doomed.start("delegate", **request)
        until(stack.launches)
        kill(doomed.pid)
        with pytest.raises(MCPError):
            call.result()

    during = host.call("delegate", **request, wait_seconds=0)
    stack.gate().touch()
    after = host.call("delegate", **request)

    assert (during["state"], after["state"]) == ("running", "succeeded")
    assert [job.id for job in stack.client.list()] == [during["id"]] == [after["id"]]
    assert len(stack.launches()) == 1


def test_a_call_shows_progress_and_giving_up_on_it_leaves_the_job_running(host, stack, delegate):
    gated(stack)
    job = stack.client.get(delegate(wait_seconds=0)["id"])
    stack.until_job(job, lambda job: job.last_action)
    heard = []

    async def listen(progress, total, message):
        heard.append((total, message))

    call = host.start("wait", listen, ids=[job.id])
    total, message = until(lambda: heard)[0]
    call.cancel()

    assert total == 45
    assert all(part in message for part in (job.id, "make"))
    assert host.call("status", id=job.id)["state"] == "running"


def test_wait_returns_at_the_first_end_unless_asked_for_all(host, stack, delegate):
    quick, slow = (delegate(chain=[name], wait_seconds=0)["id"] for name in (stack.agent("a"), gated(stack)))

    assert host.call("wait", ids=[slow, quick])["pending"] == [slow]
    everything = host.start("wait", ids=[slow, quick], all=True)
    stack.gate().touch()
    assert everything.result().structured_content["pending"] == []


def test_a_stall_ends_the_wait_and_steering_ends_the_stall(host, stack, delegate):
    stack.agent("stuck", "say('Hm.'); hang() if launch == 1 else ok('Freed.')", stall=0.2)

    stalled = delegate(wait_seconds=600)
    assert (stalled["state"], stalled["stalled"]) == ("running", True)
    host.call("steer", id=stalled["id"], text="Try the other way")

    assert stack.client.wait(stalled["id"], 40).answer == "Freed."
    assert "Try the other way" in stack.launches()[1]["prompt"]


def test_a_request_ends_the_wait_and_respond_settles_it(host, stack, delegate):
    stack.acp_agent("asker", turns=[[{"edit": "a.txt", "content": "a", "ask": True}, {"say": "Done."}]])

    asking = delegate(approvals=True, wait_seconds=600)
    [question] = asking["questions"]
    host.call("respond", id=asking["id"], decision="approve", question=question["id"])

    assert host.call("wait", ids=[asking["id"]])["jobs"] == [{"id": asking["id"], "state": "succeeded"}]
    assert (stack.workspace / "a.txt").read_text() == "a"


def test_unseen_results_are_returned_once_a_page_at_a_time_and_only_in_their_folder(host, stack, delegate):
    stack.agent("talker", "ok('word ' * 1200)")
    stack.client.pause()
    ids = [delegate(f"Task {number}", wait_seconds=0)["id"] for number in range(3)]
    stack.client.resume()
    stack.client.wait_many(ids, timeout=40)

    assert host.call("status")["unseen"] == ids
    assert "3 unseen jobs" in host.call("wait")["text"]
    replies = [host.call("wait", workspace=str(stack.workspace)) for _ in range(3)]

    assert [[job["id"] for job in reply["jobs"]] for reply in replies] == [ids[:2], ids[2:], []]
    assert replies[0]["pending"] == ids[2:]
    assert host.call("status")["unseen"] == []


def test_a_long_answer_and_a_long_diff_come_in_pages(host, stack, delegate):
    script = """
        write('big.txt', ''.join(f'line {n}\\n' for n in range(5000)))
        write('é.txt', 'small\\n')
        write('blob', '\\0' * 10)
        ok('é' * 40_000)
    """
    stack.agent("verbose", script)
    job = delegate()

    assert len(job["text"]) < PAGE_LENGTH
    assert "".join(pages(host, "status", id=job["id"], part="answer")) == "é" * 40_000
    assert "→ Write" in host.call("status", id=job["id"], part="detailed")["text"]
    diff = "".join(pages(host, "diff", id=job["id"]))
    assert "".join(f"+line {n}\n" for n in range(5000)) in diff
    assert "Binary content left out" in diff
    assert host.call("diff", id=job["id"], path="é")["text"].endswith("+small\n")
    assert "A big.txt (+5000 −0)" in host.call("diff", id=job["id"], stat=True)["text"]
    assert "stat" in host.refusal("diff", id=job["id"], path="absent")
    assert "past the end" in host.refusal("diff", id=job["id"], offset=10**6)


def test_act_applies_reverts_and_undoes(host, stack, delegate):
    stack.agent("writer", "write('a.txt', 'a\\n'); ok()")
    job, file = delegate(worktree=True), stack.workspace / "a.txt"
    assert not file.exists()

    for action, there in (("apply", True), ("revert", False), ("undo", True)):
        assert host.call("act", id=job["id"], action=action)["changed"] == 1
        assert file.exists() == there


def test_act_discards_and_does_not_revert_what_may_be_the_users_unless_told(host, stack, delegate):
    stack.agent("writer", "shell('echo x > a.txt'); ok()")
    apart, in_place = delegate(worktree=True), delegate()
    assert apart["review"] == "pending"
    assert "Discarded" in host.call("act", id=apart["id"], action="discard")["text"]
    assert "set all" in host.refusal("act", id=in_place["id"], action="revert")
    assert host.call("act", id=in_place["id"], action="revert", all=True)["changed"] == 1


def test_act_cancels_and_retries_on_another_target(host, stack, delegate):
    job = delegate(chain=[gated(stack)], wait_seconds=0)
    until(stack.launches)

    assert host.call("act", id=job["id"], action="cancel")["state"] == "cancelled"
    again = host.call("act", id=job["id"], action="retry", chain=[stack.agent("other", "ok('Second go.')")])

    assert "Second go." in host.call("wait", ids=[again["id"]])["text"]


def test_backends_lists_what_can_be_chosen(host, stack):
    stack.agent("plain", "print('Done.')", driver="command")
    stack.configure(chain=["plain"], tiers={"cheap": ["plain:small"]})

    listed = host.call("backends")

    assert "plain" in listed["backends"]
    assert all(line in listed["text"] for line in ("Default chain: plain", "Tier cheap: plain:small"))
    assert "lists no models" in host.call("backends", models="plain")["text"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"workspace": "."}, "Ask them"),
        ({"trust": True}, "trust: unknown key"),
        ({"command": ["sh"]}, "command: unknown key"),
        ({"extra_args": ["--yolo"]}, "extra_args: unknown key"),
        ({"env": {"A": "b"}}, "env: unknown key"),
        ({"notify": {"command": ["sh"]}}, "notify: unknown key"),
        ({"context": ["../ledger.jsonl"]}, "not a file in the workspace"),
        ({"context": ["link"]}, "not a file in the workspace"),
        ({"mode": "edit", "check": "true"}, "runs none"),
        ({"chain": ["nobody"]}, "unknown backend"),
        ({"task": " "}, "is empty"),
        ({"wait_seconds": -1}, "wait_seconds"),
    ],
)
def test_a_forbidden_or_senseless_request_queues_nothing(host, stack, arguments, reason):
    (stack.workspace / "link").symlink_to(stack.ledger)
    request = {"task": "Do it", "workspace": str(stack.workspace), "chain": [stack.agent("a")]}

    assert reason in host.refusal("delegate", **request | arguments)
    assert stack.client.list() == []


def test_a_wrong_id_option_or_tool_is_explained(host):
    assert "There is no job" in host.refusal("wait", ids=["nothing"])
    assert "only with retry" in host.refusal("act", id="x", action="cancel", chain=["claude"])
    with pytest.raises(MCPError, match="Use one of delegate"):
        host.call("trust")


def test_diff_finds_a_path_when_the_workspace_is_one_folder_of_a_repository(host, stack, delegate):
    subprocess.run(["git", "init", "-q", stack.workspace], check=True)
    (folder := stack.workspace / "app").mkdir()
    stack.agent("writer", "write('é.txt', 'wanted\\n'); write('other.txt', 'spare\\n'); ok()")

    text = host.call("diff", id=delegate(workspace=str(folder))["id"], path="é")["text"]

    assert "+wanted" in text
    assert "spare" not in text


def test_reading_the_answer_of_an_ended_job_marks_it_seen(host, stack, delegate):
    gated(stack)
    job_id = delegate(wait_seconds=0)["id"]
    host.call("status", id=job_id, part="answer")
    stack.gate().touch()
    until(lambda: host.call("status")["unseen"] == [job_id])

    host.call("status", id=job_id, part="answer")

    assert host.call("status")["unseen"] == []


@pytest.mark.slow
def test_act_lands_but_leaves_a_weakened_check_to_a_person(host, stack):
    project = Project(stack)
    project.commit({"check.sh": "test ! -e bad\n"})
    good = project.run("Add a", "touch a")
    weak = project.run("Weaken", "echo true > check.sh", check="sh check.sh")
    done = host.call("act", id=good.id, also=[weak.id], action="land", onto="night")
    assert (done["landed"], done["pending"]) == ([good.id], [weak.id])
    assert (project.get(weak).not_landed.reason, project.subjects("night")[1:]) == (
        "check_changed",
        ["Add a"],
    )
