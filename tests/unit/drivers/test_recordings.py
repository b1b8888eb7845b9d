"""Replays what the real CLIs printed."""

import os
from pathlib import Path

import pytest

from tests.recordings.replay import COMMITTED, PROBES, recordings_in
from tests.recordings.trim import is_kept, without_advice
from tests.unit.drivers.playback import MODEL_OUTPUT

RECORDINGS = recordings_in(COMMITTED)
TURNS = [recording for recording in RECORDINGS.values() if recording.is_turn]
WHOLE_RECORDINGS = os.environ.get("WHOLE_RECORDINGS")

#: The recordings' model-labelled words for a failure, where depute has another.
KINDS = {
    "bad_model": {"unknown_model"},
    "bad_session": {"resume_failed"},
    "session_not_found": {"resume_failed"},
    "empty_answer": {"empty"},
    "empty_output": {"empty"},
    "permission": {"denied"},
    "permission_denied": {"denied"},
    "retry_loop": {"truncated"},
    **{word: {"unavailable"} for word in ("network", "overloaded", "server_error", "timeout")},
    **{word: {"crashed"} for word in ("killed", "usage", "max_turns", "unknown_tool", "untrusted_folder")},
}

#: Recordings that depute judges otherwise than their label: its verdict, and why. See docs/drivers.md.
JUDGED_DIFFERENTLY = {
    name: (kind, why)
    for kind, why, names in [
        (
            "empty",
            "the CLI calls a run with no answer a success",
            "claude/empty_answer claude/slash_prompt codex/empty_answer",
        ),
        (
            "denied",
            "the CLI calls a run a success although it refused every tool call",
            "claude/dont_ask claude/manual claude/no_bypass codebuddy/no_bypass codebuddy/no_bypass_outside "
            "codex/no_bypass codex/resume_no_sandbox gemini/no_bypass",
        ),
        ("resume_failed", "the CLI silently started another conversation", "codex/resume_unknown_name"),
        (
            "crashed",
            "a flag that depute never passes was refused",
            "claude/root_bypass claude/session_id_reused gemini/session_id_reused",
        ),
        (
            "crashed",
            "the cause was not printed, for want of a setting that depute passes",
            "codebuddy/http_429_retry_after opencode/http_429_retry_after opencode/partial_model_name "
            "opencode/unknown_model opencode/unknown_provider",
        ),
        (None, "Pi 0.73 reports a cut stream as a normal stop", "pi/legacy_stream_cut_clean"),
    ]
    for name in names.split()
}


def check_output(recording):
    run, expected, name = recording.replay(), recording.case["expect"], str(recording)
    label = expected["failure_kind"]

    if name in JUDGED_DIFFERENTLY:
        assert run.kind == JUDGED_DIFFERENTLY[name][0]
    elif expected["outcome"] == "succeeded":
        assert run.failure is None
        assert run.driver.answer.strip() == expected["final_text"].strip()
        assert run.driver.closed
    elif expected["outcome"] == "hangs" and label in (None, "no_output"):
        assert run.kind in ("crashed", "unavailable")
        assert not run.of(*MODEL_OUTPUT)
    else:
        assert run.kind in KINDS.get(label, {label}), run.failure
    if expected["conversation_id"] and run.kind != "resume_failed":
        assert run.driver.conversation_id == expected["conversation_id"]
    if run.kind in ("auth", "quota", "rate_limit", "unknown_model"):
        assert not run.of(*MODEL_OUTPUT)
    if run.failure is None:
        assert {event.failure.kind for event in run.of("error")} <= {"unavailable", "rate_limit"}


def check_exchange(recording):
    run, expected = recording.replay(), recording.case["expect"]

    assert (run.kind, run.driver.conversation_id) == (expected["failure_kind"], expected["conversation_id"])
    if expected["final_text"]:
        assert run.driver.answer == expected["final_text"]
    if run.kind in ("auth", "quota", "rate_limit"):
        assert not run.of(*MODEL_OUTPUT)
    if recording.scenario == "acp_read_only":
        assert [tool.denied for tool in run.of("tool_end")] == [True, True]
    if recording.scenario == "acp" and not run.failure:
        for tools in (run.of("tool_start"), run.of("tool_end")):
            assert [tool.tool_kind for tool in tools] == ["edit", "edit", "shell"]
            assert [tool.paths for tool in tools[::2]] == [("/workspace/hello.txt",), None]
        assert run.of("tool_start")[2].text.startswith("cat hello.txt")


def check(recording):
    if recording.is_acp:
        check_exchange(recording)
    else:
        check_output(recording)


def all_that_is_learnt_from(recording):
    run = recording.replay()
    return {
        "verdict": run.failure and run.failure.model_dump(),
        "events": [event.model_dump() for event in run.events],
        "usage": run.usage,
        "answer": run.driver.answer,
        "conversation": run.driver.conversation_id,
        "model": run.driver.model,
        "closed": run.driver.closed,
        "sent": run.driver.outbox,
    }


@pytest.mark.parametrize("recording", TURNS, ids=str)
def test_a_recorded_turn_gets_the_right_verdict_answer_and_conversation(recording):
    check(recording)


@pytest.mark.parametrize(("name", "probe", "answer"), PROBES)
def test_a_probe_reads_the_recorded_reply(name, probe, answer):
    assert RECORDINGS[name].probe(probe) == answer


def test_every_recording_that_is_judged_differently_is_there():
    assert JUDGED_DIFFERENTLY.keys() <= RECORDINGS.keys()


@pytest.mark.skipif(not WHOLE_RECORDINGS, reason="WHOLE_RECORDINGS names no folder of untrimmed recordings")
def test_whole_recordings_get_the_right_verdicts_and_trimming_them_changes_nothing(subtests):
    whole = recordings_in(Path(WHOLE_RECORDINGS))
    assert whole, f"{WHOLE_RECORDINGS} holds no recordings"

    for name, probe, answer in PROBES:
        assert whole[name].probe(probe) == answer, name
    for name, recording in whole.items():
        if not recording.is_turn:
            continue
        with subtests.test(name):
            check(recording)
            if is_kept(recording):
                untrimmed = without_advice(all_that_is_learnt_from(recording))
                assert all_that_is_learnt_from(RECORDINGS[name]) == untrimmed
