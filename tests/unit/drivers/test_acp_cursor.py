import json
from pathlib import Path

import pytest

from depute.request import Mode
from tests.unit.drivers.acp_peer import Peer

COLOURS = {
    "id": "c",
    "prompt": "Colour?",
    "options": [{"id": "r", "label": "Red"}, {"id": "b", "label": "Blue"}],
}
SIZES = {"id": "s", "prompt": "Size?", "options": [{"id": "l", "label": "Large"}]}


def cursor(**turn):
    return Peer("cursor-acp", **turn)


def asked(*questions, **turn):
    return cursor(**turn).open().send(id=7, method="cursor/ask_question", params={"questions": questions})


def test_cursor_starts_with_a_private_config_that_holds_the_mode():
    launch = cursor(mode=Mode.ASK, extra_args=("-k",)).driver.launch({})

    config = json.loads(launch.files[Path(launch.env["CURSOR_CONFIG_DIR"], "cli-config.json")])
    assert launch.args == ["-k", "acp"]
    assert config["permissions"]["deny"] == ["Write(**)", "Shell(*)"]


def test_cursor_is_authenticated_before_a_conversation_is_opened():
    peer = cursor().respond(protocolVersion=1, authMethods=[{"id": "cursor_login"}])

    assert peer.request["params"] == {"methodId": "cursor_login"}
    assert peer.refuse("No").run().kind == "auth"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Error: RetriableError: [canceled] stream closed", "unavailable"),
        ("Error: ActionRequiredError: You've hit your usage limit", "quota"),
        ("Error: NonRetriableError: something odd", "crashed"),
        ("Upgrade your plan to continue", "quota"),
        ("Add a payment method to continue", "quota"),
        ("Please sign in to continue", "auth"),
        ("Check your settings to continue", "auth"),
    ],
)
def test_an_error_in_the_message_text_fails_the_turn_and_is_no_model_output(text, kind):
    run = cursor().open().say(f"\n\n{text}").finish()

    assert (run.kind, [event.type for event in run.events]) == (kind, ["error"])


def test_an_answer_that_quotes_an_error_succeeds():
    assert cursor().open().say("It said:\n\nPlease sign in to continue").finish().failure is None
    run = cursor().open().say("\n\nPlease sign in to continue", " is the text.").finish()
    assert (run.failure, run.driver.answer.strip()) == (None, "Please sign in to continue is the text.")


def test_a_question_is_skipped_at_once_without_approvals():
    peer = asked(COLOURS)

    assert (peer.outcome["outcome"], peer.driver.questions) == ("skipped", [])
    assert "Colour?" in peer.run().of("note")[0].text


@pytest.mark.parametrize(("text", "ids"), [("blue", ["b"]), ("1", ["r"]), ("Red, b", ["r", "b"])])
def test_an_answer_names_options_by_label_number_or_id(text, ids):
    peer = asked(COLOURS, approvals=True)
    assert [(asked.kind, asked.options) for asked in peer.driver.questions] == [("question", ("Red", "Blue"))]

    assert peer.reply("answer", text).outcome["answers"] == [{"questionId": "c", "selectedOptionIds": ids}]


def test_several_questions_are_answered_in_turn():
    answers = asked(COLOURS, SIZES, approvals=True).reply("answer", "red; large").outcome["answers"]

    assert [answer["selectedOptionIds"] for answer in answers] == [["r"], ["l"]]


def test_an_answer_in_other_words_still_reaches_the_agent():
    assert "Green" in asked(COLOURS, approvals=True).reply("answer", "Green").outcome["reason"]


def test_the_plan_is_the_answer_in_plan_mode():
    peer = cursor(mode=Mode.PLAN).open().send(id=1, method="cursor/create_plan", params={"plan": "1. Dig"})

    assert peer.outcome == {"outcome": "accepted"}
    assert peer.say("See the plan.").finish().driver.answer == "1. Dig"


def test_a_person_can_reject_a_plan():
    peer = cursor(approvals=True).open().send(id=1, method="cursor/create_plan", params={"plan": "1. Dig"})

    assert peer.reply("deny").outcome["outcome"] == "rejected"


def test_an_informational_request_is_declined():
    assert cursor().open().send(id=1, method="cursor/update_todos").sent[-1]["error"]["code"] == -32601
