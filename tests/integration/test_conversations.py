"""Follow-ups, steering, and a person's replies."""

import json

import pytest

from depute.errors import Conflict
from depute_worker.process.run import Run
from tests.stack import kinds, until


def prompts(received):
    return [message for message in received() if message.get("method") == "session/prompt"]


def test_a_follow_up_keeps_the_target_that_answered_its_mode_and_only_its_own_usage(stack):
    stack.agent("a", "sys.exit(1)")
    stack.agent("b", "ok(cost=0.5 * launch)")
    stack.client.pause()
    first = stack.submit("One", label="csv", mode="ask")
    second = stack.submit("Two", label="csv", continue_=True, priority=9)
    stack.kill()
    stack.client.resume()
    second, first = stack.wait(second), stack.wait(first)
    assert ([a.target for a in second.attempts], second.mode, second.usage.cost_usd) == (["b"], "ask", 0.5)
    launch = stack.launches("b")[1]
    assert (launch["prompt"], launch["resumed"]) == ("Two", first.attempts[1].conversation_id)
    assert f"--resume={launch['resumed']}" in stack.cli("status", second.id).stdout.replace(
        "--resume ", "--resume="
    )


def test_labels_keep_conversations_apart_and_can_be_listed_shown_and_reset(stack):
    stack.agent("a", "ok(f'Answer {launch}')")
    plain, labelled = stack.run("Plain"), stack.run("Labelled", label="x")
    assert stack.cli_job("run", "More", "--continue").from_ == plain.id
    assert stack.cli_job("run", "Again", "--from", labelled.id, cwd=stack.scratch).label == "x"
    assert [each["label"] for each in json.loads(stack.cli("conversations", "--json").stdout)] == [
        "x",
        "default",
    ]
    shown = stack.cli("conversations", "show", "x").stdout
    assert [line for line in shown.splitlines() if line[:1] in ("A", ">")] == [
        "> Labelled",
        "Answer 2",
        "> Again",
        "Answer 4",
    ]
    stack.cli("conversations", "reset", "x")
    assert stack.cli_job("run", "Fresh", "--continue", "--label", "x").from_ is None


def test_another_model_starts_a_new_conversation_with_a_hand_over_and_says_so(stack):
    stack.agent("a", "ok('Use a heap.')")
    first = stack.run("Which structure?", chain=["a:small"])
    job = stack.run("Write it", from_=first.id, chain=["a:large"])
    launch = stack.launches()[1]
    assert launch["resumed"] is None
    assert all(part in launch["prompt"] for part in ("Which structure?", "Use a heap.", "Write it"))
    assert "new conversation" in job.attempts[0].notes[0]


def test_a_resume_that_the_cli_ignored_is_caught_and_redone_with_a_hand_over(stack):
    stack.agent("a", "ok('Noted.')")
    first = stack.run("Remember 7")
    stack.agent("a", "hang() if flag('--resume') else ok()", env={"FAKE_SESSION": "another"})
    job = stack.run("Which number?", from_=first.id)
    assert kinds(job) == ["resume_failed", None]
    assert "Remember 7" in stack.launches()[-1]["prompt"]


def test_steering_interrupts_and_resumes_and_later_waits_its_turn(stack):
    stack.agent("a", "(say('Working'), hang()) if launch == 1 else ok(f'Turn {launch}')")
    job = stack.until_job(stack.submit("Use JSON"), lambda job: job.last_action)
    stack.cli("steer", job.id, "Then add docs", "--later")
    stack.cli("steer", job.id, "Use YAML instead")
    job = stack.wait(job)
    assert (kinds(job), job.answer) == (["steered", None, None], "Turn 3")
    _, second, third = stack.launches()
    assert second["resumed"] == third["resumed"] == job.attempts[0].conversation_id
    assert [launch["prompt"].splitlines()[-1] for launch in (second, third)] == [
        "Use YAML instead",
        "Then add docs",
    ]
    with pytest.raises(Conflict, match="--from"):
        stack.client.steer(job.id, "Too late")


def test_steering_changes_a_queued_jobs_target_and_mode(stack):
    stack.agent("a"), stack.agent("b")
    stack.client.pause()
    job = stack.submit("Look", chain=["a"])
    assert stack.cli_job("steer", job.id, "Only read", "-m", "b", "--mode", "ask").chain == ["b"]
    stack.client.resume()
    assert [(attempt.target, attempt.mode) for attempt in stack.wait(job).attempts] == [("b", "ask")]
    assert stack.launches()[0]["prompt"] == "Look\n\nThe user now says:\n\nOnly read"


def test_an_acp_agent_is_steered_in_place_and_told_nothing_twice_after_a_crash(stack):
    turns = [[{"run": "sleep 600"}], [{"wait_for": str(stack.gate())}, {"say": "Heard: $prompt"}]]
    received = stack.acp_agent("acp", turns=turns)
    job = stack.until_job(stack.submit("First"), lambda job: job.last_action)
    stack.client.steer(job.id, "Second")
    until(lambda: len(prompts(received)) == 2)
    stack.kill()
    until(lambda: stack.events(job, "reattached"))
    stack.gate().touch()
    job = stack.wait(job)
    assert (kinds(job), job.answer) == ([None], "Heard: New instruction:\nSecond")
    methods = [message.get("method") for message in received()]
    assert methods == ["initialize", "session/new", "session/prompt", "session/cancel", "session/prompt"]


@pytest.mark.slow
def test_an_approval_covers_one_request_survives_a_restart_and_is_no_stall(stack):
    edits = [{"edit": name, "content": "x", "ask": True} for name in ("yes.txt", "no.txt")]
    stack.acp_agent("acp", turns=[[*edits, {"say": "Done."}]], backend={"stall": 2, "idle": 2})
    job = stack.submit(approvals=True, time_limit=4)
    assert "yes.txt" in stack.cli("wait", job.id, "--alerts", code=4).stderr
    stack.kill()
    run = stack.client.home.run_folder(job.id, 1)
    until(lambda: Run(run).awake_seconds() > 4.5)
    stack.cli("approve", job.id)
    stack.until_job(job, lambda job: job.questions and "no.txt" in job.questions[0].text)
    stack.cli("deny", job.id)
    job = stack.wait(job)
    assert (job.state, [change.path for change in job.changes]) == ("succeeded", ["yes.txt"])
    assert [alert.type for alert in job.alerts if alert.type != "reattached"] == ["needs_input"] * 2
    assert "no.txt" in stack.cli("status", job.id).stdout.partition("Blocked:")[2]


def test_an_unanswered_request_is_denied_and_without_approvals_the_mode_decides(stack):
    turn = [{"run": "true"}, {"edit": "a.txt", "content": "x", "ask": True}, {"say": "Done."}]
    stack.acp_agent("acp", turns=[turn], backend={"approval": 0.3})
    assert stack.run(approvals=True).changes == []
    job = stack.run()
    assert ([change.path for change in job.changes], job.alerts) == (["a.txt"], [])


def test_an_agents_question_is_answered(stack):
    turn = [{"question": "Which colour?", "options": ["red", "blue"]}, {"say": "Chose $answer"}]
    stack.acp_agent("c", driver="cursor-acp", turns=[turn])
    job = stack.until_job(stack.submit(approvals=True), lambda job: job.questions)
    assert "answer or deny" in stack.cli("approve", job.id, code=2).stderr
    stack.cli("answer", job.id, "blue")
    assert "blue" in stack.wait(job).answer


@pytest.mark.slow
def test_an_alias_continues_a_conversation_and_an_unknown_model_fails_before_the_prompt(stack):
    received = stack.acp_agent(
        "c",
        driver="cursor-acp",
        models=["default[]", "composer-2.5[fast=true]"],
        turns=[[{"say": "Noted."}]],
    )
    unknown = stack.run(chain=["c:nonesuch"])
    assert (unknown.failure.kind, prompts(received)) == ("unknown_model", [])
    assert "composer-2.5[fast=true]" in unknown.failure.message
    first = stack.run("Remember 7", chain=["c:composer-2.5"])
    second = stack.run("Recall", from_=first.id, chain=["c:composer-2.5[fast=true]"])
    assert second.attempts[0].conversation_id == first.attempts[0].conversation_id


def test_an_older_conversation_is_imported_without_a_model_call(stack):
    received = stack.acp_agent("acp", turns=[[{"say": "So far: $history"}]])
    older = stack.run("Remember 7").attempts[0].conversation_id
    stack.cli("conversations", "import", older, "-m", "acp", "--label", "old")
    assert len(prompts(received)) == 1
    job = stack.run("Recall", label="old", continue_=True)
    assert (job.attempts[0].conversation_id, "Remember 7" in job.answer) == (older, True)


def test_cancelling_a_middle_turn_does_not_let_the_next_overtake_the_first(stack):
    stack.agent("a", "usage_limit(time.time() + 3600) if launch == 1 else ok()")
    first = stack.until_job(stack.submit("First"), lambda job: job.parked_until)
    middle = stack.submit("Middle", from_=first.id)
    last = stack.submit("Last", from_=middle.id)
    stack.client.cancel(middle.id)
    late = stack.submit("Late", from_=middle.id)
    waits = [stack.client.get(job.id).waiting_for for job in (last, late)]
    assert waits == [f"job {first.id} to end", f"job {last.id} to end"]
    stack.client.clear_cooldowns()
    assert stack.wait(late).state == "succeeded"
