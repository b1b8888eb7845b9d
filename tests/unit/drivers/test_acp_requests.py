import pytest

from depute.events import Reply
from depute.request import Mode
from depute_worker.drivers.acp.driver import AcpDriver
from tests.unit.drivers.acp_peer import OPTIONS, Peer

KINDS = ["read", "search", "edit", "delete", "execute", "switch_mode", "other"]
INSIDE = [{"path": "a.py"}]


def test_a_generic_agent_promises_no_mode_that_depends_on_its_asking():
    assert AcpDriver.modes == {Mode.AGENT}


@pytest.mark.parametrize(
    ("mode", "allowed"),
    [(Mode.ASK, KINDS[:2]), (Mode.PLAN, KINDS[:2]), (Mode.EDIT, KINDS[:4]), (Mode.AGENT, KINDS)],
)
def test_without_approvals_the_mode_settles_a_request_at_once(mode, allowed):
    peers = {kind: Peer(mode=mode).open().ask_permission(kind, locations=INSIDE) for kind in KINDS}
    outcomes = {kind: peer.outcome["optionId"] for kind, peer in peers.items()}

    assert outcomes == {kind: "allow_once" if kind in allowed else "reject_once" for kind in KINDS}


@pytest.mark.parametrize("path", ["/etc/hosts", "../next-door", "/app/../etc", "/application", "~/notes"])
def test_edit_mode_refuses_a_write_outside_the_workspace(path):
    peer = Peer(mode=Mode.EDIT).open().ask_permission("edit", locations=[{"path": path}])

    assert peer.outcome["optionId"] == "reject_once"


@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        ({}, "reject_once"),
        ({"rawInput": {"file_path": "a.py"}}, "allow_once"),
        ({"rawInput": {"filePath": "../b.py"}, "locations": INSIDE}, "reject_once"),
        ({"locations": [*INSIDE, {"path": "../" * 2000}]}, "reject_once"),
    ],
)
def test_edit_mode_allows_a_write_only_if_it_names_paths_and_all_are_inside(call, outcome):
    assert Peer(mode=Mode.EDIT).open().ask_permission("edit", **call).outcome["optionId"] == outcome


def test_a_request_without_a_kind_is_judged_by_what_the_call_said_before():
    peer = Peer(mode=Mode.EDIT).open().update("tool_call", toolCallId="t0", kind="edit", locations=INSIDE)

    assert peer.ask_permission(kind=None).outcome["optionId"] == "allow_once"


def test_an_approval_covers_one_request():
    peer = Peer(approvals=True).open().ask_permission(rawInput={"command": "make all"})
    (question,) = peer.driver.questions
    assert (question.kind, question.text) == ("permission", "shell: make all")
    assert peer.sent[-1]["method"] == "session/prompt"

    peer.reply("approve")
    assert (peer.sent[-1]["id"], peer.outcome["optionId"], peer.driver.questions) == (0, "allow_once", [])

    peer.ask_permission(id=1, rawInput={"command": "make all"})
    assert [asked.id for asked in peer.driver.questions] not in ([], [question.id])


def test_a_repeated_reply_sends_nothing():
    peer = Peer(approvals=True).open().ask_permission()
    reply = Reply(question=peer.driver.questions[0].id, decision="approve")

    peer.driver.reply(reply)
    peer.driver.reply(reply)

    assert len([message for message in peer.sent if "result" in message]) == 1


def test_a_denial_shows_once_and_a_wholly_denied_turn_fails():
    peer = Peer(approvals=True).open().ask_permission().reply("deny")

    run = peer.update("tool_call_update", toolCallId="t0", status="failed").say("I could not.").finish()

    assert [(end.denied, end.ok) for end in run.of("tool_end")] == [(True, False)]
    assert run.kind == "denied"


@pytest.mark.parametrize("reason", ["cancelled", "end_turn"])
def test_an_agent_that_gives_up_at_a_denial_was_denied(reason):
    failure = Peer(mode=Mode.ASK).open().ask_permission().finish(reason).failure

    assert (failure.kind, failure.message) == ("denied", "the agent stopped when it was denied shell: make")


def test_a_standing_permission_is_never_given():
    peer = Peer().open().ask_permission(options=OPTIONS[:1])

    assert peer.outcome == {"outcome": "cancelled"}


def test_nobody_is_asked_to_approve_what_the_mode_forbids():
    peer = Peer(approvals=True, mode=Mode.ASK).open().ask_permission()

    assert (peer.driver.questions, peer.outcome["optionId"]) == ([], "reject_once")


def test_steering_withdraws_open_and_late_requests():
    peer = Peer(approvals=True).open().ask_permission()

    peer.driver.steer("Stop that")
    peer.ask_permission(id=1)

    assert [message["result"]["outcome"] for message in peer.sent[-2:]] == [{"outcome": "cancelled"}] * 2
    assert peer.driver.questions == []


def test_no_question_outlasts_its_turn():
    assert Peer(approvals=True).open().ask_permission().finish().driver.questions == []
