"""Real `opencode acp`, through the `depute` command."""

import pytest

from tests.real_cli.clis import OPENCODE_ASKS
from tests.real_cli.script import Say, Shell, Write

TARGET = "agent:mock/first"


@pytest.fixture(autouse=True)
def backend(real):
    real.configure(backends={"agent": {"driver": "acp", "command": ["opencode", "acp"]}})


@pytest.fixture
def asking(real, server):
    """The id of a job that waits for permission to run a command."""
    real.env |= OPENCODE_ASKS
    server.script("first", Shell("echo ran >> runs.log"), Say("It ran."))
    job_id = real.cli("submit", "Run it", "--approvals", "-m", TARGET).stdout.strip()
    job = real.cli_job("wait", job_id, "--alerts", code=4)
    assert [question.text for question in job.questions] == ["shell: echo ran >> runs.log"]
    assert not (real.workspace / "runs.log").exists()
    return job_id


def test_a_turn_edits_a_file_and_a_follow_up_remembers_it(real, server):
    server.script("first", Write(real.workspace / "a.txt", "a\n"), Say("Written."), Say("It was a.txt."))

    first = real.cli_job("run", "Write the heron file", "-m", TARGET)
    second = real.cli_job("run", "Which file?", "--from", first.id)

    assert (first.answer, [(c.path, c.by_agent) for c in first.changes]) == ("Written.", [("a.txt", True)])
    assert (second.answer, second.changes) == ("It was a.txt.", first.changes)
    assert real.cli("diff", second.id, "--turn").stdout == ""
    assert second.attempts[0].conversation_id == first.attempts[0].conversation_id
    assert server.requests()[-1].mentions("Write the heron file")


def test_an_unknown_model_fails_before_any_request(real, server):
    job = real.cli_job("run", "Answer", "-m", "agent:nope", code=1)

    assert (job.failure.kind, server.requests()) == ("unknown_model", [])
    assert "mock/first" in job.failure.message


def test_an_approved_command_runs(real, asking):
    real.cli("approve", asking)

    assert real.cli_job("wait", asking).answer == "It ran."
    assert (real.workspace / "runs.log").read_text() == "ran\n"


def test_a_denied_command_does_not_run(real, asking):
    real.cli("deny", asking)

    job = real.cli_job("wait", asking, code=1)

    assert (job.failure.kind, job.changes) == ("denied", [])


def test_an_approval_outlasts_a_killed_worker_and_nothing_is_sent_twice(real, server, asking):
    real.kill()
    real.until_job(real.client.get(asking), lambda job: "reattached" in [alert.type for alert in job.alerts])

    real.cli("approve", asking)

    job = real.cli_job("wait", asking)
    assert (job.answer, len(job.attempts), len(server.requests())) == ("It ran.", 1, 2)
    assert (real.workspace / "runs.log").read_text() == "ran\n"
    assert [alert.type for alert in job.alerts].count("needs_input") == 1
