import pytest

from depute.request import Mode
from depute_worker.drivers.acp.driver import AcpDriver
from tests.unit.drivers.acp_peer import ABILITIES, Peer, select

MODELS = select(
    "model",
    "default[]",
    "composer-2.5[fast=true]",
    "grok-4.6[effort=high,fast=true]",
    "grok-4.6[effort=low,fast=true]",
    "gpt-5.5[context=272k,reasoning=medium]",
    "gpt-5.5[context=1m,reasoning=medium]",
    "acme/qwen",
    "acme/qwen-max",
)


@pytest.mark.parametrize(
    ("turn", "model_id"),
    [
        ({"model": "auto"}, "default[]"),
        ({"model": "Composer-2.5"}, "composer-2.5[fast=true]"),
        ({"model": "composer-2.5-fast"}, "composer-2.5[fast=true]"),
        ({"model": "cursor-grok-4.6-high"}, "grok-4.6[effort=high,fast=true]"),
        ({"model": "grok-4.6[effort=low]"}, "grok-4.6[effort=low,fast=true]"),
        ({"model": "grok-4.6", "effort": "low"}, "grok-4.6[effort=low,fast=true]"),
        ({"model": "gpt-5.5-medium", "context_window": 1_000_000}, "gpt-5.5[context=1m,reasoning=medium]"),
        ({"model": "qwen-max"}, "acme/qwen-max"),
    ],
)
def test_an_alias_selects_the_id_that_the_agent_listed(turn, model_id):
    peer = Peer(**turn).open(MODELS)

    assert (peer.selected(), peer.driver.model, peer.events) == ({"model": model_id}, model_id, [])


@pytest.mark.parametrize("name", ["composer", "composer-2", "grok-4.6-medium", "nope"])
def test_an_unknown_model_fails_before_the_prompt_and_lists_the_usable_ones(name):
    peer = Peer(model=name).open(MODELS)

    assert (peer.run().kind, peer.prompts()) == ("unknown_model", [])
    assert "default[], composer-2.5[fast=true]" in peer.run().failure.message


def test_an_ambiguous_model_lists_its_candidates():
    failure = Peer(model="grok-4.6").open(MODELS).run().failure

    assert failure.kind == "unknown_model"
    assert failure.message.endswith(": grok-4.6[effort=high,fast=true], grok-4.6[effort=low,fast=true]")


def test_an_agent_with_no_list_is_left_to_judge_the_name():
    peer = Peer(model="m").respond(**ABILITIES).respond(sessionId="s1")

    assert peer.params("session/set_model") == [{"sessionId": "s1", "modelId": "m"}]
    assert peer.refuse("Method not found", -32601).run().kind == "unknown_model"


def test_the_older_lists_of_models_and_modes_are_used_where_there_are_no_options():
    models = {"availableModels": [{"modelId": "m-1", "name": "Big"}], "currentModelId": "m-0"}
    modes = {"availableModes": [{"id": "default"}, {"id": "plan"}], "currentModeId": "default"}

    peer = Peer(model="big", mode=Mode.ASK).open(models=models, modes=modes)

    assert peer.params("session/set_model")[0]["modelId"] == "m-1"
    assert peer.params("session/set_mode")[0]["modeId"] == "plan"


def test_models_are_found_inside_groups():
    grouped = {"id": "model", "options": [{"group": "acme", "options": [{"value": "a"}]}]}

    assert Peer(model="a").open(grouped).selected() == {"model": "a"}


def test_effort_and_context_come_from_what_the_chosen_model_offers():
    peer = Peer(model="b", effort="high", context_window=300_000).respond(**ABILITIES)
    peer.respond(sessionId="s1", configOptions=[select("model", "a", "b")])
    peer.respond(configOptions=[select("thought_level", "low", "high"), select("context", "200k", "300k")])

    assert peer.respond().respond().selected() == {"model": "b", "thought_level": "high", "context": "300k"}
    assert (peer.events, peer.prompts()) == ([], ["Do it"])


def test_a_setting_that_is_not_on_offer_is_noted_and_the_turn_goes_on():
    peer = Peer(effort="max", context_window=5).open(select("effort", "low", "high"))

    assert [event.text for event in peer.run().of("note")] == [
        "effort max was not applied: the agent offers low, high",
        "context window 5 was not applied: the agent offers no such setting",
    ]
    assert peer.prompts() == ["Do it"]


def test_a_refused_effort_is_noted_but_a_refused_mode_ends_the_turn():
    peer = Peer(effort="low", mode=Mode.ASK).respond(**ABILITIES)
    peer.respond(sessionId="s1", configOptions=[select("effort", "low"), select("mode", "agent", "ask")])

    run = peer.refuse("Not now").refuse("Nor this").run()

    assert run.of("note")[0].text == "effort low was not applied: Not now"
    assert (run.failure.message, peer.prompts()) == ("Nor this", [])


@pytest.mark.parametrize(
    ("mode", "offered", "selected"),
    [
        (Mode.ASK, ("agent", "plan", "ask"), "ask"),
        (Mode.PLAN, ("agent", "plan", "ask"), "plan"),
        (Mode.EDIT, ("yolo", "default"), "default"),
        (Mode.AGENT, ("plan", "build"), "build"),
        (Mode.AGENT, ("their-own", "build"), None),
    ],
)
def test_the_agents_matching_mode_is_selected(mode, offered, selected):
    assert Peer(mode=mode).open(select("mode", *offered)).selected().get("mode") == selected


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("auto", "default[]", True),
        ("composer-2.5", "composer-2.5[fast=true]", True),
        ("cursor-grok-4.6-high", "grok-4.6[effort=high,fast=true]", True),
        ("qwen", "acme/qwen", True),
        (None, None, True),
        ("composer-2", "composer-2.5[fast=true]", False),
        ("qwen", "qwen-max", False),
        ("a/qwen", "b/qwen", False),
        (None, "qwen", False),
    ],
)
def test_an_alias_is_the_same_model(one, other, same):
    assert AcpDriver.same_model(one, other) == AcpDriver.same_model(other, one) == same
