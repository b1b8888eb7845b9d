"""The driver against whole exchanges: random ones, and the scripted agent's."""

import json
import sys
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from depute.events import Reply
from depute.request import Mode
from tests.real_cli.direct import run_directly
from tests.unit.drivers.acp_peer import Peer, sent_by
from tests.unit.drivers.playback import NOW, encode, feed, new_driver

ROOT = Path(__file__).parents[3]

KEYS = """sessionId content text toolCall toolCallId kind status title rawInput rawOutput command locations
path options optionId questions id prompt label plan cost amount currency configOptions value currentValue
models stopReason usage inputTokens totalTokens protocolVersion code message data statusCode"""
WORDS = "s1 t edit execute completed failed pending allow_once reject_once end_turn model mode effort USD [ m"
UPDATES = (
    "agent_message_chunk agent_thought_chunk tool_call tool_call_update usage_update config_option_update"
)
METHODS = "session/request_permission cursor/ask_question cursor/create_plan fs/read_text_file"

leaves = (
    st.sampled_from([*WORDS.split(), None, True, "\ud83d", "\0"]) | st.integers() | st.floats() | st.text()
)
keys = st.sampled_from(KEYS.split())
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6)
objects = st.dictionaries(keys, values, max_size=6)
updates = st.builds(
    lambda name, rest: {**rest, "sessionUpdate": name}, st.sampled_from(UPDATES.split()), objects
)
lines = st.one_of(
    st.binary(),
    updates.map(lambda update: {"method": "session/update", "params": {"update": update}}),
    st.fixed_dictionaries({"id": leaves, "method": st.sampled_from(METHODS.split()), "params": objects}),
    st.fixed_dictionaries({"id": st.integers(1, 5)}, optional={"result": objects, "error": values}),
)
replies = st.builds(
    Reply,
    question=st.sampled_from(["q1", "q2"]),
    decision=st.sampled_from(["approve", "deny", "answer"]),
    text=st.text(),
)
turns = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["acp", "cursor-acp"]),
        "mode": st.sampled_from(Mode),
        "approvals": st.booleans(),
    },
    optional={"model": st.just("m"), "effort": st.just("low"), "resume": st.just("s1")},
)


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(turns, st.booleans(), st.lists(lines | replies | st.just("steer"), max_size=15))
@pytest.mark.slow
def test_any_input_is_survived_and_gives_the_same_bytes_again(turn, opened, inputs):
    def play():
        peer = Peer(**turn).open() if opened else Peer(**turn)
        for given_input in inputs:
            before = bytes(peer.driver.outbox)
            if isinstance(given_input, Reply):
                peer.events += peer.driver.reply(given_input)
            elif given_input == "steer":
                peer.driver.steer("Left")
            else:
                peer.events += peer.driver.read_stderr(encode(given_input), NOW)
                peer.events += feed(peer.driver, given_input)
            assert peer.driver.outbox.startswith(before)
        run = peer.run()
        stored = [record.model_dump_json() for record in [*run.events, *run.driver.questions]]
        return sent_by(run.driver), run.driver.outbox, stored, run.failure

    assert play() == play()


def test_memory_stays_bounded_however_much_the_agent_prints():
    peer = Peer().open()
    tracemalloc.start()
    for number in range(1500):
        peer.update("tool_call", toolCallId=str(number), title="word " * 4000).events.clear()
    for _ in range(1500):
        peer.say("word " * 4000).events.clear()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 8_000_000


@pytest.fixture
def scripted(tmp_path):
    def scripted(script, on_event=lambda driver, event: None, **turn):
        (tmp_path / "script.json").write_text(json.dumps({"ledger": str(tmp_path / "ledger"), **script}))
        driver = new_driver(
            "cursor-acp", workspace=tmp_path, run_folder=tmp_path, backend_folder=tmp_path, **turn
        )
        command = [sys.executable, ROOT / "tests/fakes/acp_agent.py", tmp_path / "script.json"]
        return run_directly(driver, command, {}, lambda event: on_event(driver, event))

    return scripted


def test_the_scripted_agent_edits_asks_and_remembers(scripted, tmp_path):
    steps = [{"edit": "a", "content": "x", "ask": True}, {"question": "Which?", "options": ["Red"]}]
    turns = [[*steps, {"say": "$answer on $model"}], [{"say": "You said: $history"}]]
    script = {"models": ["default[]", "composer-2.5[fast=true]"], "turns": turns}

    def agree(driver, _):
        for question in list(driver.questions):
            decision = "approve" if question.kind == "permission" else "answer"
            driver.reply(Reply(question=question.id, decision=decision, text="Red"))

    first = scripted(script, agree, model="composer-2.5", approvals=True)
    second = scripted(script, prompt="Again", resume=first.driver.conversation_id)

    assert (first.driver.answer, (tmp_path / "a").read_text()) == ("red on composer-2.5[fast=true]", "x")
    assert second.driver.answer == "You said: Do it"
    assert (tmp_path / "ledger").read_text().count('"session/prompt"') == 2


def test_the_scripted_agent_can_be_steered(scripted):
    def steer(driver, event):
        if event and event.type == "tool_start":
            driver.steer("Left")

    run = scripted({"turns": [[{"run": "sleep 100"}], [{"say": "$prompt"}]]}, steer)

    assert run.driver.answer.endswith("Left")
