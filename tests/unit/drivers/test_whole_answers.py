"""Where a CLI's closing event is not the end, or not the whole truth."""

from datetime import timedelta

import pytest

from depute_worker.drivers.driver import Exit
from depute_worker.drivers.parsing import finish_reasons
from tests.unit.drivers.acp_peer import Peer
from tests.unit.drivers.playback import (
    NOW,
    assistant,
    encode,
    ending,
    feed,
    new_driver,
    part,
    play,
    result,
    write_call,
)

INIT = {"type": "system", "subtype": "init"}
IN_A_MINUTE = NOW + timedelta(minutes=1)
GO_ON = part("text", text="Continue.", metadata={"compaction_continue": True})


def wakeup(at):
    outcome = {"scheduledFor": at.timestamp() * 1000 if at else 0}
    return [
        assistant({"type": "tool_use", "id": "t1", "name": "ScheduleWakeup"}),
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "tool_use_id": "t1"}]},
            "tool_use_result": outcome,
        },
    ]


def tasks(*kinds):
    listed = [{"task_type": kind, "description": "make"} for kind in kinds]
    return {"type": "system", "subtype": "background_tasks_changed", "tasks": listed}


def step(answer):
    return ending("opencode", answer)


def test_claude_is_not_done_until_its_wakeup_has_come():
    driver = new_driver("claude")

    *_, wait = feed(driver, *wakeup(IN_A_MINUTE), result("Later."))
    assert (wait.type, wait.text, driver.closed) == ("tool_start", "for a wake-up at 12:01 UTC", False)
    assert driver.verdict(Exit(signal=9)).kind == "crashed"

    feed(driver, INIT, result("A task brought this turn about."))
    assert not driver.closed

    list(driver.read_stdout(encode(INIT), IN_A_MINUTE))
    feed(driver, result("Done."))
    assert (driver.closed, driver.answer) == (True, "Done.")


def test_a_cancelled_wakeup_is_not_waited_for():
    assert play("claude", [*wakeup(IN_A_MINUTE), *wakeup(None), result("Done.")]).driver.closed


@pytest.mark.parametrize(
    ("lines", "awaits_commands"),
    [
        ([tasks("local_bash"), result("Up.")], True),
        ([tasks("local_bash")], False),
        ([tasks("local_bash"), result("Up."), INIT], False),
        ([tasks("local_bash", "local_agent"), result("Up.")], False),
        ([tasks("local_bash"), *wakeup(IN_A_MINUTE), result("Up.")], False),
    ],
)
def test_claude_may_be_released_only_when_commands_are_all_that_it_waits_for(lines, awaits_commands):
    assert play("claude", lines).driver.awaits_commands == awaits_commands


def test_claude_released_from_a_server_has_succeeded():
    driver = play("claude", [tasks("local_bash"), result("Up.")]).driver
    assert (driver.verdict(Exit(code=143, stopped=True)), driver.answer) == (None, "Up.")


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        ([*step("Real."), *step("Summary."), GO_ON, *step("Nothing more.")], "Real."),
        (
            [*step("Real."), *step("Summary."), GO_ON, *step("No."), *step("Summary."), GO_ON, *step("No.")],
            "Real.",
        ),
        ([*step("Early."), *step("Summary."), GO_ON, *write_call("opencode"), *step("Real.")], "Real."),
        (
            [
                *write_call("opencode"),
                part("step_finish", reason="tool-calls"),
                *step("Summary."),
                GO_ON,
                *step("Real."),
            ],
            "Real.",
        ),
    ],
    ids=["at the end", "twice", "more work follows", "in the middle"],
)
def test_opencodes_answer_is_the_one_that_followed_its_last_work(lines, answer):
    assert play("opencode", lines).driver.answer == answer


def test_opencodes_summary_is_no_answer_however_long_the_next_step_takes():
    driver = play("opencode", [*step("Real."), *step("Summary."), GO_ON]).driver
    assert (driver.closed, driver.answer) == (False, "")


@pytest.mark.parametrize(
    ("reasons", "kind"),
    [
        (["stop", "length"], "truncated"),
        (["MAX_TOKENS"], "truncated"),
        (["content_filter"], "truncated"),
        (["length", "length", "length", "stop"], None),
        ([], None),
    ],
)
def test_the_last_response_of_gemini_and_qwen_decides_whether_the_answer_is_whole(reasons, kind):
    notices = [{"method": finish_reasons.METHOD, "params": {"reason": reason}} for reason in reasons]
    qwen = Peer("qwen").open().say("Done.")
    feed(qwen.driver, *notices)

    assert play("gemini", [*notices, *ending("gemini")]).kind == qwen.finish().kind == kind


@pytest.mark.parametrize("name", ["gemini", "qwen"])
def test_a_users_own_telemetry_and_node_options_are_kept(tmp_path, name):
    (tmp_path / f".{name}").mkdir()
    (tmp_path / f".{name}/settings.json").write_text('{"telemetry": {"enabled": true}}')

    env = new_driver(name).launch({"HOME": str(tmp_path), "NODE_OPTIONS": "--mine"}).env

    assert not any("_TELEMETRY_" in variable for variable in env)
    assert env["NODE_OPTIONS"].endswith(" --mine")
