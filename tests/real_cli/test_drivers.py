"""Each driver against its real CLI and nothing else, so that a failure here is the driver's."""

import pytest

from depute.events import Reply
from depute.request import Mode
from depute_worker.drivers import load_driver
from depute_worker.job.environment import without_parent_markers
from tests.real_cli.clis import CLIS, OPENCODE_ASKS
from tests.real_cli.direct import run_directly
from tests.real_cli.script import Call, Refuse, Say, Shell, Write


def test_a_driver_reports_the_tools_usage_and_answer_of_a_turn(drive, server, folder):
    server.script("first", Write(folder / "a.txt", "a\n"), Shell("env -0 > b.txt"), Say("All done."))

    run = drive()

    assert (run.failure, run.driver.answer) == (None, "All done.")
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "b.txt"]
    write, shell = run.of("tool_end")
    assert (write.tool_kind, write.ok, shell.tool_kind, shell.ok) == ("edit", True, "shell", True)
    assert [folder / path for path in write.paths] == [folder / "a.txt"]
    assert (run.usage.input_tokens, run.usage.output_tokens) == (300, 60)
    assert not run.of("error")
    # A job that this CLI submitted would inherit nothing that ties it to this conversation.
    inherited = dict(entry.split("=", 1) for entry in (folder / "b.txt").read_text().split("\0") if entry)
    inherited.pop("BAGGAGE", None)  # It only labels traces, as the user's own may.
    assert run.driver.conversation_id not in str(without_parent_markers(inherited))


def test_edit_mode_writes_files_and_runs_no_commands(cli, drive, server, folder):
    server.script("first", Write(folder / "a.txt", "a\n"), Shell("touch b.txt"), Say("Done."))
    if Mode.EDIT not in load_driver(cli.name).modes:
        pytest.skip("the driver does not offer edit mode")

    drive(mode=Mode.EDIT)

    assert [path.name for path in folder.iterdir()] == ["a.txt"]


@pytest.mark.parametrize(
    ("cli", "tool", "arguments"),
    [
        (CLIS["copilot"], "task", {"agent_type": "general-purpose", "name": "helper", "mode": "sync"}),
        (CLIS["qwen"], "agent", {"subagent_type": "general-purpose", "run_in_background": False}),
        (CLIS["kimi"], "Agent", {}),
    ],
    ids=["copilot", "qwen", "kimi"],
)
def test_a_subagent_is_held_to_edit_mode_too(drive, server, folder, tool, arguments):
    task = Call(tool, {"description": "Help", "prompt": "Help", **arguments})
    server.script("first", task, Shell("touch b.txt"), Say("Done."))

    run = drive(mode=Mode.EDIT)

    assert (run.driver.answer, list(folder.iterdir())) == ("Done.", [])


def test_a_refused_key_is_told_from_other_failures(drive, server):
    server.script("first", Refuse(401, "Incorrect API key provided."))

    run = drive(on_event=lambda event: event and event.failure)

    assert run.of("error")[0].failure.kind == "auth"


def test_acp_selects_a_model_and_resumes_with_it(make_driver, cli_env, server, folder):
    server.script("second", Write(folder / "a.txt", "a\n"), Say("Written."), Say("It was a.txt."))

    def drive(**turn):
        return run_directly(make_driver("acp", model="second", **turn), ["opencode", "acp"], cli_env)

    first = drive(prompt="Write the heron file", effort="high")
    imported = drive(prompt="", resume=first.driver.conversation_id)
    second = drive(prompt="Which file?", resume=first.driver.conversation_id)

    assert (first.failure, first.driver.answer, first.driver.model) == (None, "Written.", "mock/second")
    assert first.of("tool_end")[0].paths == (str(folder / "a.txt"),)
    assert server.requests()[0].body["reasoning_effort"] == "high"
    assert [event.text for event in imported.events] == ["Write the heron file", "Written."]
    assert [event.text for event in second.of("text", "tool_start")] == ["It was a.txt."]
    assert len(server.requests()) == 3
    assert server.requests()[-1].mentions("heron")


def test_acp_runs_what_is_approved_and_not_what_is_denied(make_driver, cli_env, server, folder):
    server.script("first", Shell("touch yes"), Shell("touch no"), Say("Done."))
    driver = make_driver("acp", model="mock/first", approvals=True)

    def decide(_):
        for question in list(driver.questions):
            decision = "approve" if question.text == "shell: touch yes" else "deny"
            driver.reply(Reply(question=question.id, decision=decision))

    run_directly(driver, ["opencode", "acp"], cli_env | OPENCODE_ASKS, decide)

    assert [path.name for path in folder.iterdir()] == ["yes"]


def test_acp_steers_a_turn_in_the_middle_of_a_command(make_driver, cli_env, server):
    server.script("first", Shell("sleep 100"), Say("Redirected."))
    driver = make_driver("acp", model="mock/first")

    def steer(event):
        if event and event.type == "tool_start":
            assert driver.steer("Count herons instead")

    run = run_directly(driver, ["opencode", "acp"], cli_env, steer)

    assert (run.failure, driver.answer) == (None, "Redirected.")
    assert server.requests()[-1].mentions("Count herons instead")
