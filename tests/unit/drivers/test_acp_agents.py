"""Signing in, resuming and images as the protocol has them, and the ways of the agents that depute knows."""

import json
from datetime import timedelta

import pytest

from depute.outcome import Usage
from depute.request import Mode
from depute_worker.drivers.acp.rpc import AUTH_REQUIRED
from depute_worker.drivers.driver import Image
from tests.unit.drivers.acp_peer import ABILITIES, OPTIONS, Peer, select
from tests.unit.drivers.playback import NOW, new_driver

BUILT_IN = ["copilot", "qwen", "kimi"]
METHODS = [{"id": "browser"}, {"id": "key"}, {"id": "wizard", "type": "terminal"}]


def able(**capabilities):
    return {"protocolVersion": 1, "agentCapabilities": capabilities}


def signed_out(**turn):
    peer = Peer(**turn).respond(**ABILITIES, authMethods=METHODS)
    return peer.refuse("Authentication required", AUTH_REQUIRED)


def copilot_event(peer, kind, agent=None, **data):
    params = {"type": kind, "data": data, "agentId": agent}
    return peer.send(method="github.com/copilot/sessionEvent", params=params)


def test_an_agent_that_must_sign_in_does_so_by_the_chosen_method_and_goes_on():
    peer = signed_out(auth_method="key").respond().respond(sessionId="s1")

    assert peer.params("authenticate") == [{"methodId": "key"}]
    assert peer.say("Done.").finish().failure is None


@pytest.mark.parametrize("chosen", [None, "wizard", "typo"])
def test_no_way_of_signing_in_is_tried_unasked_and_the_usable_ones_are_named(chosen):
    peer = signed_out(auth_method=chosen)

    assert (peer.run().kind, peer.params("authenticate")) == ("auth", [])
    assert peer.run().failure.message.endswith("auth_method to one of: browser, key")


def test_an_agent_that_is_signed_in_is_not_made_to_sign_in_again():
    peer = Peer(auth_method="key").respond(**ABILITIES, authMethods=METHODS).respond(sessionId="s1")
    assert (peer.params("authenticate"), peer.prompts()) == ([], ["Do it"])


def test_signing_in_is_tried_once():
    peer = signed_out(auth_method="key").respond().refuse("Authentication required", AUTH_REQUIRED)
    assert (peer.run().kind, len(peer.params("authenticate"))) == ("auth", 1)


@pytest.mark.parametrize("loads", [True, False])
def test_a_conversation_is_resumed_without_its_history_where_that_is_offered(loads):
    peer = Peer(resume="s1").respond(**able(loadSession=loads, sessionCapabilities={"resume": {}}))

    assert (peer.request["method"], peer.driver.can_resume) == ("session/resume", True)
    assert peer.refuse("Invalid params").run().kind == "resume_failed"


def test_an_import_needs_the_history():
    peer = Peer(prompt="", resume="s1").respond(**able(loadSession=True, sessionCapabilities={"resume": {}}))
    assert peer.request["method"] == "session/load"


@pytest.mark.parametrize(
    ("name", "args"),
    [("acp", None), ("cursor-acp", None), ("copilot", ["--resume", "s1"]), ("kimi", ["--session", "s1"])],
)
def test_there_is_a_resume_command_only_where_it_would_not_start_the_protocol(name, args):
    assert Peer(name).open().driver.resume_args() == args


def test_images_go_with_the_prompt_or_fail_before_it(tmp_path):
    image = Image(path=tmp_path / "1.png", media_type="image/png")
    image.path.write_bytes(b"red")

    peer = Peer(images=(image,)).respond(**able(promptCapabilities={"image": True})).respond(sessionId="s1")

    assert peer.request["params"]["prompt"][1] == {"type": "image", "mimeType": "image/png", "data": "cmVk"}
    assert Peer(images=(image,)).respond(**ABILITIES).run().kind == "unsupported"


@pytest.mark.parametrize(
    ("usage", "read", "written"),
    [
        ({"totalTokens": 120, "thoughtTokens": 5, "cachedReadTokens": 50}, 100, 20),
        ({"totalTokens": 5120, "thoughtTokens": 5000, "cachedReadTokens": 50}, 100, 5020),
        ({"totalTokens": 5170, "thoughtTokens": 5000, "cachedReadTokens": 50}, 150, 5020),
    ],
)
def test_thinking_and_cached_input_are_counted_once(usage, read, written):
    run = Peer().open().say("Done.").finish(usage={"inputTokens": 100, "outputTokens": 20, **usage})
    assert run.usage == Usage(input_tokens=read, output_tokens=written)


def test_copilots_notices_are_no_part_of_the_answer_and_a_subagents_error_fails_nothing():
    peer = Peer().open()
    copilot_event(peer, "session.info", message="Retrying...").say("Info: Retrying...")
    copilot_event(peer, "session.error", agent="a1", message="402 No").say("Error: 402 No")

    run = peer.say("Done.").finish()

    assert (run.failure, run.driver.answer) == (None, "Done.")


def test_the_error_of_codexs_adapter_is_no_answer():
    peer = (
        Peer()
        .open()
        .update("session_info_update", _meta={"codex": {"threadStatus": {"type": "systemError"}}})
    )

    run = peer.say("exceeded retry limit, last status: 429 Too Many Requests").finish()

    assert (run.kind, run.events[:-1]) == ("rate_limit", [])


@pytest.mark.parametrize(("said", "kind", "answer"), [((), "empty", ""), (("Done.",), None, "Done.")])
def test_the_banner_of_pis_adapter_is_no_answer(said, kind, answer):
    banner = "pi v1.11.0\n---\n"
    peer = Peer().respond(**ABILITIES).respond(sessionId="s1", _meta={"piAcp": {"startupInfo": banner}})

    run = peer.say(banner, *said).finish()

    assert (run.kind, run.driver.answer) == (kind, answer)


def test_a_subagents_words_are_no_part_of_the_answer():
    peer = Peer().open().update("tool_call", toolCallId="t", status="pending").say("I ", "looked.")
    peer.update("tool_call_update", toolCallId="t", status="completed", rawOutput={"output": "I looked."})

    assert peer.say("Done.").finish().driver.answer == "Done."


def test_a_long_wait_before_a_retry_is_the_providers_reset():
    status = {"active": True, "delayMs": 3_600_000, "statusCode": 429, "errorMessage": "Not now."}
    qwen = Peer().open().send(method="qwen/notify/session/retry-status", params=status)
    notice = {"title": "Model request failed; retrying", "description": "in 3600s · x · 429 · Not now."}
    kimi = Peer().open().update("notice", **notice)

    for peer in (qwen, kimi):
        [error] = peer.events
        assert (error.failure.kind, error.failure.resets_at) == ("rate_limit", NOW + timedelta(hours=1))


@pytest.mark.parametrize("turn", [{"name": "qwen"}, {"command": ("qwen", "--acp")}])
def test_qwen_is_kept_in_the_mode_that_heeds_ask_rules_and_those_requests_are_refused(turn):
    peer = Peer(sandboxed=True, **turn).open(select("mode", "auto", "default", "yolo"))

    assert peer.selected() == {"mode": "default"}
    assert peer.ask_permission().outcome["optionId"] == "allow_once"
    assert peer.ask_permission(id=1, options=OPTIONS[1:]).outcome["optionId"] == "reject_once"


def test_kimi_counts_a_resumed_turn_from_the_total_that_it_starts_with():
    def total(tokens):
        text = f"Context: 1 tokens\nSession total: {tokens} input, {tokens} output"
        peer.update("agent_message_chunk", messageId="local_1", content={"type": "text", "text": text})
        return peer.respond(stopReason="end_turn")

    peer = Peer("kimi", resume="s1", spent=Usage(input_tokens=500, output_tokens=500)).open()
    total(400).say("Done.").respond(stopReason="end_turn")

    run = total(430).run()

    assert (run.driver.answer, run.usage) == ("Done.", Usage(input_tokens=30, output_tokens=30))


def test_a_message_that_comes_while_kimi_counts_its_tokens_is_delivered():
    peer = Peer("kimi").open().say("Done.").respond(stopReason="end_turn")

    assert peer.driver.steer("One more thing")

    assert peer.respond(stopReason="end_turn").prompts()[1:] == ["/usage", "New instruction:\nOne more thing"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_mode_is_enforced_differently_from_the_wider_ones(name, tmp_path):
    launches = [new_driver(name, mode=mode).launch({"HOME": str(tmp_path)}) for mode in {*Mode} - {Mode.PLAN}]
    assert len({*map(repr, launches)}) == 3


def test_tools_that_the_user_has_disabled_in_kimi_stay_so(tmp_path):
    (tmp_path / "config.toml").write_text('tools.disabled = ["FetchURL"]')
    launch = new_driver("kimi", mode="edit").launch({"KIMI_CODE_HOME": str(tmp_path)})
    assert launch.env["KIMI_CODE_TOOLS_DISABLED"] == "FetchURL,Bash"


def test_a_machines_defaults_for_qwen_outrank_deputes(tmp_path):
    theirs = {"memory": {"enableManagedAutoMemory": True}, "permissions": {"deny": ["Bash"]}}
    (tmp_path / "defaults.json").write_text(json.dumps(theirs))

    launch = new_driver("qwen").launch({"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(tmp_path / "defaults.json")})

    [defaults] = map(json.loads, launch.files.values())
    assert (defaults["permissions"], defaults["general"]) == (
        theirs["permissions"],
        {"enableAutoUpdate": False},
    )
    assert defaults["memory"]["enableManagedAutoMemory"]
