"""Replays what the real CLIs printed. The recordings are kept beside the repository, not in it."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from depute_worker.drivers import load_driver
from tests.unit.drivers.playback import MODEL_OUTPUT, play

RECORDINGS = Path(__file__).parents[3].parent / "shared" / "agent-clis"
RECORDED_AT = datetime(2027, 1, 2, 15, 45, tzinfo=UTC)

pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="../shared/agent-clis is absent")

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


def cases(kinds):
    for index in sorted(RECORDINGS.glob("*/cases.json")):
        for case in json.loads(index.read_text()):
            if case["kind"] in kinds:
                yield pytest.param(index.parent.name, case, id=f"{index.parent.name}/{case['scenario']}")


def output(cli, scenario, stream):
    path = RECORDINGS / cli / f"{scenario}.{stream}"
    return path.read_bytes() if path.exists() else b""


def replay(cli, case):
    argv, scenario, status = case["argv"] or [], case["scenario"], case["exit_code"]
    resume = next(
        (argv[i + 1] for i, arg in enumerate(argv) if arg in ("--resume", "--session", "resume")), None
    )
    if status is None:  # Still running when the recording stopped, so depute would have stopped it.
        status = -15
    return play(
        cli,
        output(cli, scenario, "stdout").splitlines(),
        output(cli, scenario, "stderr").splitlines(),
        code=status,
        signal=-status if status < 0 else None,
        at=RECORDED_AT,
        resume=resume,
        mode="ask" if scenario.startswith("read_only") else "agent",
    )


@pytest.mark.parametrize(("cli", "case"), list(cases({"run"})))
def test_a_recorded_run_gets_the_right_verdict_answer_and_conversation(cli, case):
    run, expected, name = replay(cli, case), case["expect"], f"{cli}/{case['scenario']}"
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


@pytest.mark.parametrize(
    ("cli", "scenario", "probe", "code", "answer"),
    [
        ("claude", "version", "version", 0, "2.1.358"),
        ("codex", "version", "version", 0, "0.177.4"),
        ("claude", "auth_status", "sign_in", 0, True),
        ("claude", "auth_status_signed_out", "sign_in", 1, False),
        ("codex", "auth_status", "sign_in", 0, True),
        ("codex", "auth_status_signed_out", "sign_in", 1, False),
        ("qoder", "auth_status_json", "sign_in", 0, False),
        ("qoder", "list_models", "models", 1, None),
        ("opencode", "auth_status", "sign_in", 0, None),
        ("opencode", "list_models", "models", 0, ["mock/mock-1", "mock/mock-2"]),
        ("pi", "list_models", "models", 0, ["mock/mock-1", "mock/mock-2"]),
        ("pi", "list_models", "sign_in", 0, True),
    ],
)
def test_a_probe_reads_the_recorded_reply(cli, scenario, probe, code, answer):
    stdout, stderr = (output(cli, scenario, stream).decode() for stream in ("stdout", "stderr"))
    assert getattr(load_driver(cli), f"{probe}_probe").read(code, stdout, stderr) == answer
