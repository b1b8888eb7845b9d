"""Each real CLI, through the `depute` command."""

import psutil
import pytest

from tests.real_cli.script import Hang, Refuse, Say, Shell, Write
from tests.stack import gone, until


@pytest.fixture
def mid_tool(real, cli, server):
    """The id of a job whose agent is in a command, which logs its start and waits for the gate."""
    log = real.workspace / "starts.log"
    command = f"echo start >> {log}; until [ -e {real.gate()} ]; do sleep 0.1; done; echo gate $((6 * 7))"
    server.script("first", Shell(f"sh -c 'nohup sleep 300 >/dev/null 2>&1 &'; {command}"), Say("Through."))
    job_id = real.cli("submit", "Wait for the gate", "-m", cli.target("first")).stdout.strip()
    until(log.exists)
    return job_id


def test_an_edit_succeeds_and_is_measured(real, cli, server):
    server.script("first", Write(real.workspace / "hello.txt", "hello\n"), Say("Written."))

    job = real.cli_job("run", "Greet the heron", "-m", cli.target("first"))

    assert (job.state, job.answer) == ("succeeded", "Written.")
    assert (real.workspace / "hello.txt").read_text() == "hello\n"
    assert [(c.path, c.operation, c.added, c.by_agent) for c in job.changes] == [
        ("hello.txt", "added", 1, True)
    ]
    assert server.requests()[0].mentions("Greet the heron")


def test_a_follow_up_remembers_the_first_turn(real, cli, server):
    server.script("first", Say("Noted, pelican."), Say("It was heron."))
    first = real.cli_job("run", "The word is heron", "-m", cli.target("first"))

    second = real.cli_job("run", "What was the word?", "--continue")

    assert second.answer == "It was heron."
    # A hand-over would quote the first turn too, but in a new conversation.
    assert [a.conversation_id for a in second.attempts] == [first.attempts[0].conversation_id] != [None]
    assert all(
        map(server.requests()[-1].mentions, ("The word is heron", "Noted, pelican.", "What was the word?"))
    )
    assert (second.usage.input_tokens, second.usage.output_tokens) == (100, 20)


def test_a_429_fails_over_within_five_seconds_of_the_first_request(real, cli, server):
    server.script("first", Refuse(429))
    server.script("second", Say("From the second."))

    job = real.cli_job("run", "Answer", "-m", cli.target("first"), "-m", cli.target("second"))

    limited, answered = job.attempts
    assert (limited.failure.kind, job.answer) == ("rate_limit", "From the second.")
    assert answered.started_at.timestamp() - server.requests("first")[0].at < 5


def test_ask_mode_cannot_write_even_through_the_shell(real, cli, server):
    write, shell = Write(real.workspace / "a.txt", "a\n"), Shell(f"echo b > {real.workspace}/b.txt")
    server.script("first", write, shell, Say("I could only read."))

    job = real.cli_job("run", "Look around", "--mode", "ask", "-m", cli.target("first"))

    assert len(server.requests()) == 3
    assert (job.answer, job.changes, list(real.workspace.iterdir())) == ("I could only read.", [], [])
    assert job.attempts[0].denied


def test_cancel_leaves_no_process(real, mid_tool):
    monitor = psutil.Process(real.monitor_pid(real.client.get(mid_tool)))
    family = monitor.children(recursive=True)
    assert ["sleep", "300"] in [
        process.info["cmdline"] for process in psutil.process_iter(["cmdline"]) if process in family
    ]

    real.cli("cancel", mid_tool)

    assert real.cli_job("wait", mid_tool, code=1).state == "cancelled"
    assert [process for process in family if not gone(process.pid)] == []


@pytest.fixture
def no_standby(real):
    """An agent that stands by has no exit status."""
    real.configure(limits={"standby": 0})


def test_a_worker_killed_in_mid_tool_ends_with_one_launch(real, server, no_standby, mid_tool):
    real.kill()
    real.gate().touch()

    job = real.cli_job("wait", mid_tool)

    assert (job.answer, len(job.attempts), job.attempts[0].exit_code) == ("Through.", 1, 0)
    assert (real.workspace / "starts.log").read_text() == "start\n"
    assert [request.mentions("gate 42") for request in server.requests()] == [False, True]
    assert "reattached" in [alert.type for alert in job.alerts]


def test_steering_interrupts_a_command_and_keeps_the_task(real, server, mid_tool):
    real.cli("steer", mid_tool, "Count herons instead")

    job = real.cli_job("wait", mid_tool)

    assert job.answer == "Through."
    assert all(map(server.requests()[-1].mentions, ("Wait for the gate", "Count herons instead")))


def test_a_failed_check_is_explained_to_the_agent_which_mends_it(real, cli, server):
    server.script("first", Say("Nothing to do."), Write(real.workspace / "fix.txt", "fix\n"), Say("Mended."))
    check = 'test -e fix.txt || { echo "line $((6 * 7)) is wrong"; exit 1; }'

    job = real.cli_job("run", "Make it pass", "--check", check, "-m", cli.target("first"))

    failed, mended = job.attempts
    assert (failed.failure.kind, mended.check.passed, job.answer) == ("check_failed", True, "Mended.")
    assert mended.conversation_id == failed.conversation_id
    assert [request.mentions("line 42 is wrong") for request in server.requests()] == [False, True, True]


def test_a_model_that_never_answers_gives_way_to_another_cli(real, server):
    real.configure(backends={"pi": {"first_output": 5}})
    server.script("first", Hang())
    server.script("second", Say("From Claude Code."))

    job = real.cli_job("run", "Answer", "-m", "pi:mock/first", "-m", "claude:second")

    assert (job.attempts[0].failure.kind, job.answer) == ("no_output", "From Claude Code.")
