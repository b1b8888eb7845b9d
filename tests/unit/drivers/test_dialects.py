"""What is peculiar to each CLI's output."""

from datetime import timedelta

import pytest

from depute.outcome import Usage
from tests.unit.drivers.playback import (
    MODEL_OUTPUT,
    NOW,
    assistant,
    ending,
    feed,
    item,
    new_driver,
    opening,
    part,
    pi_message,
    play,
    result,
    text,
    write_call,
)


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


def test_claude_calling_an_api_error_a_success_is_a_failure_with_no_answer():
    run = play("claude", [result("API Error", is_error=True, api_error_status=429)])
    assert (run.kind, run.driver.answer) == ("rate_limit", "")


@pytest.mark.parametrize(("delay_ms", "resets_at"), [(600, None), (3_600_000, NOW + timedelta(hours=1))])
def test_claudes_retry_shows_at_once_and_only_a_long_wait_is_a_reset(delay_ms, resets_at):
    [event] = feed(new_driver("claude"), system("api_retry", error_status=429, retry_delay_ms=delay_ms))
    assert (event.failure.kind, event.failure.resets_at) == ("rate_limit", resets_at)


def test_claudes_plan_limit_keeps_its_reset_time_to_the_verdict():
    reset = NOW + timedelta(hours=2)
    limit = {
        "type": "rate_limit_event",
        "rate_limit_info": {"status": "rejected", "resetsAt": reset.timestamp()},
    }
    notice = assistant(text("No more for now"), error="rate_limit", api_error="usage_limit_reached")
    run = play("claude", [limit, notice, result("No more for now", is_error=True, api_error_status=429)])
    assert (run.kind, run.failure.resets_at) == ("quota", reset)
    assert run.of(*MODEL_OUTPUT) == []


@pytest.mark.parametrize(
    "info", [{"status": "allowed_warning"}, {"status": "rejected", "isUsingOverage": True}]
)
def test_a_plan_limit_that_does_not_stop_claude_is_no_error(info):
    assert feed(new_driver("claude"), {"type": "rate_limit_event", "rate_limit_info": info}) == []


def test_claude_is_not_closed_while_a_background_task_may_start_another_turn():
    driver = new_driver("claude")
    feed(driver, system("background_tasks_changed", tasks=[{"task_id": "b"}]), result("Started."))
    feed(driver, system("background_tasks_changed", tasks=[]))
    assert not driver.closed
    feed(driver, system("init"), result("It finished."))
    assert (driver.closed, driver.answer) == (True, "It finished.")


def test_claudes_cost_counts_this_turn_alone():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    lines = [result("One", usage=usage, total_cost_usd=0.5), result("Two", usage=usage, total_cost_usd=0.6)]
    run = play("claude", lines, resume="c1", spent=Usage(input_tokens=999, cost_usd=0.4))
    assert run.usage == Usage(input_tokens=200, output_tokens=10, cost_usd=0.2)


def test_claude_stopping_at_the_cost_limit_is_over_budget():
    assert play("claude", [result("", subtype="error_max_budget_usd", is_error=True)]).kind == "over_budget"


def test_codebuddys_errors_in_assistant_text_are_not_model_output():
    run = play("codebuddy", [assistant(text("401 Unauthorized"), _meta={})])
    assert [event.type for event in run.events] == ["error"]
    assert run.kind == "auth"


@pytest.mark.parametrize(("reason", "kind"), [("stop", None), ("length", "truncated"), (None, "truncated")])
def test_codebuddys_success_needs_the_model_to_have_finished(reason, kind):
    meta = {"codebuddy.ai/turnUsage": {}, "codebuddy.ai/finishReason": reason}
    assert play("codebuddy", [result("The answer is", _meta=meta)]).kind == kind


def test_codebuddys_notice_of_a_removed_tool_is_a_denied_call():
    [event] = play("codebuddy", [assistant(text('Tool "Bash" does not exist'), _meta={})]).events
    assert (event.type, event.tool, event.denied) == ("tool_end", "Bash", True)


def test_qoders_error_code_says_what_its_message_does_not():
    assert play("qoder", [result("Sorry", is_error=True, error_code=115)]).kind == "quota"


def test_pi_exiting_0_after_a_401_is_an_auth_failure():
    run = play("pi", [pi_message("error", errorMessage="401: no"), {"type": "agent_settled"}])
    assert [event.failure.kind for event in run.events] == [run.kind] == ["auth"]


def test_pi_stays_open_through_a_retry_and_may_then_succeed():
    driver = new_driver("pi")
    failed = [pi_message("error", errorMessage="500: oops"), {"type": "agent_end"}]
    feed(driver, *failed)
    assert not driver.closed
    assert play("pi", [*failed, {"type": "agent_start"}, *ending("pi")]).failure is None


def test_pi_compacting_a_full_context_is_not_failed_over():
    full = pi_message("error", errorMessage="400: prompt is too long")
    run = play("pi", [full])
    assert (run.of("error"), run.kind) == ([], "context_overflow")


def test_compacting_again_and_again_to_no_end_is_an_overflow_whatever_is_said_last():
    full, summary = (
        pi_message("error", errorMessage="400: prompt is too long"),
        pi_message("stop", text("So far")),
    )
    run = play("pi", [full, summary] * 7)
    assert (len(run.of("error")), run.kind) == (1, "context_overflow")


def test_pi_running_another_model_than_was_asked_for_is_noted():
    lines = [pi_message("stop", text("Hi"), provider="p", model="big-2")]
    assert [event.text for event in play("pi", lines, model="big").of("note")] == [
        "Pi took big to mean p/big-2"
    ]
    assert play("pi", lines, model="big-2:high").of("note") == []


def opencode_log(error, agent="build"):
    source = f"session.id=ses_1 agent={agent} mode=primary"
    return f'level=ERROR message="stream error" {source} error.error="{error}"'


def test_opencodes_silent_retry_shows_through_its_log():
    run = play("opencode", stderr=[opencode_log("Monthly usage limit reached. Resets in 3 days")], signal=15)
    [error] = run.events
    assert (error.failure.kind, error.failure.resets_at) == ("quota", NOW + timedelta(days=3))
    assert (run.kind, run.driver.conversation_id) == ("quota", "ses_1")


def test_opencodes_failure_to_make_up_a_title_is_not_the_jobs():
    assert play("opencode", stderr=[opencode_log("Rate limit", agent="title")]).events == []


def test_opencode_recovering_from_an_error_succeeds_although_it_exits_1():
    error = {"type": "error", "error": {"data": {"message": "Oops", "statusCode": 500}}}
    run = play("opencode", [error, *ending("opencode")], code=1)
    assert (run.failure, len(run.of("error"))) == (None, 1)


def test_opencode_asking_again_without_end_is_closed():
    driver = new_driver("opencode")
    cut = [part("step_start"), part("text", text="The"), part("step_finish", reason="unknown")]
    feed(driver, *cut)
    assert not driver.closed
    feed(driver, *cut * 10, part("step_start"))
    assert driver.closed


def test_opencode_is_not_closed_by_a_stop_that_follows_a_tool_call():
    driver = new_driver("opencode")
    feed(driver, part("step_start"), *write_call("opencode"), part("step_finish", reason="stop"))
    assert not driver.closed


def test_opencodes_patch_names_every_file_in_it():
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Update File: b.py\n*** Move to: c.py\n"
    call = part("tool_use", tool="apply_patch", state={"status": "completed", "input": {"patchText": patch}})
    assert play("opencode", [call]).events[0].paths == ("a.py", "b.py", "c.py")


def test_codex_reconnecting_and_then_finishing_is_a_success():
    notice = {"type": "error", "message": "Reconnecting... 2/5 (unexpected status 404 Not Found)"}
    run = play("codex", [notice, notice, item("error", message="No metadata"), *ending("codex")])
    assert run.failure is None
    assert [event.failure.kind for event in run.of("error")] == ["unavailable"] * 2
    assert [event.text for event in run.of("note")] == ["No metadata"]


def test_codexs_running_totals_become_this_turns_usage():
    done = {"type": "turn.completed", "usage": {"input_tokens": 250, "output_tokens": 60}}
    run = play("codex", [done], resume="c1", spent=Usage(input_tokens=100, output_tokens=20))
    assert run.usage == Usage(input_tokens=150, output_tokens=40)


def test_codexs_refused_patch_shows_although_only_stderr_has_it():
    run = play("codex", ending("codex"), ["ERROR router: error=patch rejected: read-only"], mode="ask")
    assert [event.denied for event in run.of("tool_end")] == [True]


def fragment(words):
    return {"type": "message", "role": "assistant", "content": words, "delta": True}


def test_geminis_fragments_become_blocks_and_the_last_is_the_answer():
    lines = [
        fragment("I will "),
        fragment("write."),
        *write_call("gemini"),
        fragment("All "),
        *ending("gemini"),
    ]
    run = play("gemini", lines)
    assert [event.text for event in run.of("text")] == ["I will write.", "All Done."]
    assert run.driver.answer == "All Done."


def test_geminis_unfinished_text_is_flushed():
    assert [event.text for event in play("gemini", [fragment("Half")], code=1).of("text")] == ["Half"]


def test_geminis_retry_shows_from_stderr_and_its_own_back_off_is_no_reset():
    [event] = play("gemini", stderr=["Attempt 1 failed with status 429. Retrying after 5000ms..."]).events
    assert (event.failure.kind, event.failure.resets_at) == ("rate_limit", None)


def test_cursors_answer_is_its_last_segment_and_deltas_are_not_repeated():
    lines = [
        assistant(text("Looking."), timestamp_ms=1),
        assistant(text("Looking."), timestamp_ms=2, model_call_id="m"),
        assistant(text("Found"), timestamp_ms=3),
        assistant(text("Found")),
        result("Looking.Found"),
    ]
    run = play("cursor", lines)
    assert [event.text for event in run.of("text")] == ["Looking.", "Found"]
    assert run.driver.answer == "Found"


def test_cursors_plan_is_the_answer_in_plan_mode():
    call = {"createPlanToolCall": {"args": {"plan": "1. Think"}}, "startedAtMs": 1}
    lines = [{"type": "tool_call", "subtype": "started", "tool_call": call}, *ending("cursor")]
    assert play("cursor", lines, mode="plan").driver.answer == "1. Think"


@pytest.mark.parametrize(
    ("stream", "line", "kind"),
    [
        ("stderr", "ActionRequiredError: You're out of usage", "quota"),
        ("stderr", "Error: Authentication required", "auth"),
        ("stdout", "Cannot use this model: x. Available models: a, b", "unknown_model"),
    ],
)
def test_cursors_errors_are_plain_lines(stream, line, kind):
    lines = {"stdout": opening("cursor"), stream: [line]}
    run = play("cursor", **lines, code=1)
    assert [event.failure.kind for event in run.events] == [run.kind] == [kind]
