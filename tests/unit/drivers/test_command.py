import signal

from tests.unit.drivers.playback import new_driver, play


def test_a_command_gets_the_prompt_unchanged_and_the_settings_in_its_environment():
    launch = new_driver("command", prompt="/x", model="m", extra_args=("-v",)).launch({})
    assert (launch.stdin, list(launch.args)) == ("/x", ["-v"])
    assert launch.env == {"DEPUTE_MODEL": "m", "DEPUTE_MODE": "agent", "DEPUTE_EFFORT": ""}


def test_each_line_is_an_event_and_all_of_them_are_the_answer():
    run = play("command", ["  one", "", b"tw\xff"])
    assert [event.text for event in run.of("text")] == ["  one", "", "tw\ufffd"]
    assert (run.failure, run.driver.answer) == (None, "  one\n\ntw\ufffd")


def test_exit_0_succeeds_with_no_answer_and_whatever_stderr_says():
    run = play("command", stderr=["Error: 429 Too Many Requests"])
    assert (run.failure, run.events, run.driver.answer) == (None, [], "")


def test_a_failed_commands_stderr_is_classified_but_never_its_stdout():
    assert play("command", stderr=["Error: 429"], code=1).kind == "rate_limit"
    run = play("command", ["Error: 429"], ["boom"], code=7)
    assert (run.kind, run.failure.message) == ("crashed", "the command exited with status 7: boom")


def test_a_command_that_resumed_nothing_cannot_fail_to_resume():
    assert play("command", stderr=["tmux: session not found"], code=1).kind == "crashed"


def test_a_killed_command_names_the_signal():
    assert "SIGKILL" in play("command", ["Done"], signal=signal.SIGKILL).failure.message


def test_a_huge_answer_is_cut_and_says_so():
    answer = play("command", ["é" * 1000] * 1000).driver.answer
    assert len(answer.encode()) < 2**20 + 100
    assert "cut this at 1 MiB" in answer
