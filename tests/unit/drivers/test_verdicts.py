"""The rules that hold for every CLI that prints JSON lines."""

import signal

import pytest

from tests.unit.drivers.playback import (
    JSON_DRIVERS,
    MODEL_OUTPUT,
    ending,
    feed,
    new_driver,
    opening,
    play,
    write_call,
)

pytestmark = pytest.mark.parametrize("name", JSON_DRIVERS)


def test_a_closing_event_is_a_success_with_its_answer_and_conversation(name):
    run = play(name, [*opening(name), *ending(name)])
    assert (run.failure, run.driver.answer, run.driver.conversation_id) == (None, "Done.", "c1")
    assert [event.text for event in run.of("text")] == ["Done."]
    assert "c1" in run.driver.resume_args()


def test_a_driver_is_closed_only_by_the_last_word(name):
    driver = new_driver(name)
    feed(driver, *opening(name), *write_call(name), ending(name)[0])
    assert not driver.closed
    feed(driver, *ending(name)[1:])
    assert driver.closed


@pytest.mark.parametrize("ended", [{"code": 1}, {"signal": signal.SIGKILL}, {"code": None}])
def test_the_closing_event_outranks_how_the_process_ended(name, ended):
    assert play(name, [*opening(name), *ending(name)], **ended).failure is None


def test_a_preamble_is_not_model_output(name):
    assert play(name, opening(name)).of(*MODEL_OUTPUT) == []


def test_exit_0_with_nothing_done_fails_and_quotes_stderr(name):
    run = play(name, stderr=["\x1b[31mRefusing to touch that folder\x1b[0m"])
    assert run.kind == "empty"
    assert run.failure.message.endswith(": Refusing to touch that folder")


def test_exit_0_on_an_unknown_session_is_a_failed_resume(name):
    assert play(name, stderr=["Error: Session not found"], resume="gone").kind == "resume_failed"


def test_a_resume_that_starts_another_conversation_fails(name):
    lines = [*opening(name), *ending(name)]
    assert play(name, lines, resume="c1").failure is None
    run = play(name, lines, resume="c0")
    assert run.kind == run.of("error")[0].failure.kind == "resume_failed"


def test_death_by_signal_names_the_signal_whatever_stderr_held(name):
    run = play(
        name, [*opening(name), *write_call(name)], ["plug-in: 401 Unauthorized"], signal=signal.SIGABRT
    )
    assert run.kind == "crashed"
    assert "SIGABRT" in run.failure.message


def test_an_ending_that_nobody_saw_is_lost(name):
    assert play(name, opening(name), code=None).kind == "lost"


def test_a_blank_answer_is_empty(name):
    assert play(name, [*opening(name), *ending(name, " \n")]).kind == "empty"


def test_the_agents_prose_is_never_classified(name):
    prose = "Error: 429 rate limit. You've hit your usage limit. Not logged in."
    lines = [*opening(name), *write_call(name, output=prose), *ending(name, prose)]
    run = play(name, lines)
    assert (run.failure, run.driver.answer, run.of("error")) == (None, prose, [])
    unfinished = lines[: -3 if name == "pi" else -1]
    assert play(name, unfinished, code=1).kind == "crashed"


def test_tool_events_name_their_kind_and_file(name):
    events = play(name, write_call(name)).of("tool_start", "tool_end")
    assert len(events) == (2 if new_driver(name).shows_running_tools else 1)
    assert {(event.tool_kind, event.paths, event.call_id) for event in events} == {("edit", ("a.py",), "t1")}
    assert events[-1].ok


def test_a_writing_run_whose_every_call_was_refused_is_denied(name):
    run = play(name, [*opening(name), *write_call(name, refused=True), *ending(name)])
    assert run.kind == "denied"
    assert [(event.denied, event.ok) for event in run.of("tool_end")] == [(True, False)]


def test_one_allowed_call_saves_a_run_from_being_denied(name):
    assert play(name, [*write_call(name, refused=True), *write_call(name), *ending(name)]).failure is None


def test_a_refused_write_in_ask_mode_is_the_mode_at_work(name):
    assert play(name, [*write_call(name, refused=True), *ending(name)], mode="ask").failure is None


def test_usage_that_was_not_reported_stays_unknown(name):
    assert play(name, [*opening(name), *ending(name)]).of("usage") == []


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_question_that_nobody_can_answer_shows_without_counting_as_output(name, stream):
    run = play(name, **{stream: ["Do you trust this folder? [y/N]"]})
    assert [(event.type, event.text) for event in run.events] == [("note", "Do you trust this folder? [y/N]")]
    assert "trust this folder" in run.failure.message


def test_half_an_emoji_does_not_cost_the_answer(name):
    run = play(name, ending(name, "Cut \ud83d"))
    assert (run.failure, run.driver.answer) == (None, "Cut ?")
