import pytest

from depute.outcome import Usage
from tests.unit.drivers.acp_peer import ABILITIES, Peer, select
from tests.unit.drivers.playback import MODEL_OUTPUT


def test_the_first_request_is_in_the_outbox_before_any_launch():
    assert [message["method"] for message in Peer().sent] == ["initialize"]


def test_only_the_extra_arguments_are_added_to_the_command():
    launch = Peer(extra_args=("--quiet",), model="m").driver.launch({})

    assert (list(launch.args), launch.stdin) == (["--quiet"], "")


def test_chunks_are_progress_and_become_whole_blocks():
    peer = Peer().open().say("Let me ", "think.", name="agent_thought_chunk").say("All ", "done.")

    run = peer.finish()

    assert len(run.of("progress")) == 4
    assert [event.text for event in run.of("thinking", "text")] == ["Let me think.", "All done."]
    assert (run.failure, run.driver.answer, run.driver.conversation_id) == (None, "All done.", "s1")
    assert run.driver.closed


def test_nothing_before_the_models_words_counts_as_its_output():
    peer = Peer().open().update("available_commands_update").update("usage_update", used=5, size=9)

    assert not peer.say("Do it", name="user_message_chunk").run().of(*MODEL_OUTPUT)


def test_a_tool_starts_once_its_arguments_are_known():
    peer = Peer().open().say("Working.")
    peer.update("tool_call", toolCallId="t", kind="other", status="in_progress", rawInput={})
    peer.update("tool_call", toolCallId="t", kind="edit", status="pending", locations=[{"path": "/app/a"}])
    peer.update("tool_call_update", toolCallId="t", status="completed", rawOutput={"output": "written"})

    run = peer.say("Done.").finish()

    start, end = run.of("tool_start", "tool_end")
    assert (start.tool_kind, start.paths, start.text) == ("edit", ("/app/a",), "/app/a")
    assert (end.call_id, end.ok, end.text, run.driver.answer) == ("t", True, "written", "Done.")


def test_paths_that_come_only_with_a_tools_end_are_kept():
    peer = Peer().open().update("tool_call", toolCallId="t", kind="edit", title="Edit")
    peer.update(
        "tool_call_update", toolCallId="t", status="completed", content=[{"type": "diff", "path": "a"}]
    )

    assert [(end.tool_kind, end.paths) for end in peer.run().of("tool_end")] == [("edit", ("a",))]


def test_a_subagents_words_are_not_the_answer():
    run = Peer().open().say("Mine.").say("Theirs.", session="child").finish()

    assert run.driver.answer == "Mine."


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("max_tokens", "truncated"),
        ("max_turn_requests", "truncated"),
        ("refusal", "denied"),
        ("cancelled", "crashed"),
        (None, "crashed"),
    ],
)
def test_only_the_end_of_a_turn_is_success(reason, kind):
    assert Peer().open().say("Half").finish(reason).kind == kind


def test_a_turn_without_an_answer_is_empty():
    assert Peer().open().finish().kind == "empty"


def test_an_agent_that_exits_in_mid_turn_has_crashed_and_its_words_are_kept():
    run = Peer().open().say("Half").run(code=0)

    assert (run.kind, [event.text for event in run.of("text")]) == ("crashed", ["Half"])


def test_the_agents_prose_is_never_taken_for_an_error():
    assert Peer().open().say("\n\nError: RetriableError: 429 rate limit").finish().failure is None


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"message": "Internal error: Incorrect API key provided."}, "auth"),
        ({"message": "Internal error", "statusCode": 429, "details": "Slow down"}, "rate_limit"),
        ({"message": "Slow down", "code": 429}, "rate_limit"),
        ({"message": "Who are you?", "code": -32000}, "auth"),
        ({"message": "Internal error"}, "crashed"),
        ({"message": "Internal error: OpenCode service failure", "service": "session"}, "unavailable"),
        ({"message": "Internal error: OpenCode service failure", "service": "directory"}, "crashed"),
    ],
)
def test_an_error_ends_the_turn_and_is_classified(error, kind):
    run = Peer().open().refuse(**error).run()

    assert (run.kind, run.of("error")[0].failure.kind, run.driver.closed) == (kind, kind, True)


def test_another_version_of_the_protocol_is_unsupported():
    assert Peer().respond(protocolVersion=2).run().kind == "unsupported"


def test_an_unknown_request_is_declined_and_an_unknown_notification_ignored():
    peer = Peer().open().send(id=0, method="fs/write_text_file").send(method="_vendor/news")

    assert (peer.sent[-1]["id"], peer.sent[-1]["error"]["code"]) == (0, -32601)


def test_usage_counts_this_turn_only():
    peer = Peer(resume="s1", spent=Usage(input_tokens=900, cost_usd=1.0)).open()
    for total in (1.25, 1.5):
        peer.update("usage_update", cost={"amount": total, "currency": "USD"})
    peer.update("usage_update", cost={"amount": 70, "currency": "credits"})

    run = peer.say("Done.").finish(usage={"inputTokens": 100, "outputTokens": 20, "totalTokens": 120})

    assert run.usage == Usage(input_tokens=100, output_tokens=20, cost_usd=0.5)


@pytest.mark.parametrize(("total", "read"), [(120, 100), (200, 180)])
def test_cached_input_is_counted_once(total, read):
    usage = {"inputTokens": 100, "cachedReadTokens": 80, "outputTokens": 20, "totalTokens": total}

    assert Peer().open().finish(usage=usage).usage.input_tokens == read


def test_a_resume_ignores_the_replayed_history_and_selects_the_model_again():
    peer = Peer(resume="s1", model="b").respond(**ABILITIES)
    peer.say("Old answer.").update("tool_call", toolCallId="old", kind="edit", status="completed")
    peer.respond(configOptions=[select("model", "a", "b")]).respond()

    assert (peer.events, peer.selected(), peer.prompts()) == ([], {"model": "b"}, ["Do it"])
    assert peer.say("New.").finish().driver.answer == "New."


def test_a_conversation_that_cannot_be_loaded_is_a_failed_resume():
    assert Peer(resume="s1").respond(**ABILITIES).refuse("Invalid params").run().kind == "resume_failed"
    assert Peer(resume="s1").respond(protocolVersion=1).run().kind == "resume_failed"


def test_an_import_yields_the_history_and_sends_no_prompt():
    peer = Peer(prompt="", resume="s1").respond(**ABILITIES)

    run = peer.say("Hi", name="user_message_chunk").say("Hel", "lo.").respond().run()

    assert [(event.type, event.text) for event in run.events] == [("message", "Hi"), ("text", "Hello.")]
    assert (run.failure, run.driver.conversation_id, run.driver.closed, peer.prompts()) == (
        None,
        "s1",
        True,
        [],
    )
    assert not run.driver.steer("More")


@pytest.mark.parametrize("reason", ["cancelled", "end_turn"])
def test_steering_cancels_once_and_prompts_when_the_turn_has_ended(reason):
    peer = Peer().open().update("tool_call", toolCallId="t", kind="execute", title="sleep 100")

    assert peer.driver.steer("Left")
    assert peer.driver.steer("No, right")
    assert (len(peer.params("session/cancel")), len(peer.prompts())) == (1, 1)

    run = peer.respond(stopReason=reason).say("Went right.").finish()

    assert peer.prompts()[1] == "New instruction:\nLeft\n\nNew instruction:\nNo, right"
    assert (run.failure, run.driver.answer, run.of("tool_end")[0].ok) == (None, "Went right.", False)
    assert not run.driver.steer("Too late")


def test_steering_before_the_prompt_adds_to_it():
    peer = Peer()
    peer.driver.steer("Gently")

    assert peer.open().prompts() == ["Do it\n\nNew instruction:\nGently"]
    assert not peer.params("session/cancel")


def test_a_task_that_was_cancelled_before_any_answer_is_sent_again():
    peer = Peer().open()
    peer.driver.steer("Gently")

    assert peer.refuse("Aborted").prompts()[1] == "Do it\n\nNew instruction:\nGently"


@pytest.mark.parametrize("arguments", [{"command": "make"}, {}])
def test_late_news_of_a_tool_call_does_not_cut_the_answer(arguments):
    peer = Peer().open().say("Looking.").update("tool_call", toolCallId="t0", rawInput=arguments)

    peer.say("Do NOT ").update("tool_call_update", toolCallId="t0", status="completed")
    run = peer.say("deploy this.").finish()

    assert [event.text for event in run.of("text")] == ["Looking.", "Do NOT deploy this."]
    assert peer.driver.transcript.answer == "Do NOT deploy this."
