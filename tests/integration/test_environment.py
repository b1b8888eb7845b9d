"""What an agent's process is given, and what never leaves it."""

import os
import stat
import subprocess

import psutil
import pytest

from tests.stack import DEPUTE, until

NAMES = "ok(' '.join(os.environ))"


@pytest.mark.slow
def test_a_job_gets_its_submitters_environment_and_none_of_the_workers(new_stack):
    stack = new_stack()
    stack.agent("a", "assert os.environ['PWD'] == os.getcwd(); " + NAMES)
    stray = {"ANTHROPIC_API_KEY": "dummy-stray-key", "CLAUDECODE": "1", "PWD": str(stack.folder)}
    # Its stdin is an open, silent pipe, which an agent that inherited it would wait on for ever.
    with stack.spawn(
        "worker", env=stray, cwd=stack.folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as worker:
        try:
            until(lambda: stack.client.status().workers)
            job = stack.cli_job("run", "x", env={"MINE": "1", "CLAUDECODE": "1", "CLAUDE_CONFIG_DIR": "/c"})
            assert [each.pid for each in stack.client.status().workers] == [worker.pid]
        finally:
            worker.terminate()
    names = set(job.answer.split())
    assert {"MINE", "CLAUDE_CONFIG_DIR", "DEPUTE_JOB"} <= names
    assert not names & {"ANTHROPIC_API_KEY", "CLAUDECODE"}


@pytest.mark.slow
def test_a_stack_started_on_demand_inherits_no_key(new_stack):
    stack = new_stack()
    stack.cli("up", env={"ANTHROPIC_API_KEY": "dummy-stray-key"})
    assert "dummy-stray-key" not in psutil.Process(stack.pid()).environ().values()


def test_secrets_are_masked_and_reach_neither_redis_nor_the_logs(stack):
    secret = "/dummy-secret-value-123"
    stack.agent(
        "a",
        f"""
        key = os.environ["SERVICE_TOKEN"]
        tool_end(tool_start("Bash", command=f"echo {{key}}"), "x" * 490 + key)
        write("leak.txt", key)
        wait_for({str(stack.gate())!r})
        ok(f"It is {{key}}")
        """,
    )
    job_id = stack.cli(
        "submit", "x", "--check", "echo $SERVICE_TOKEN", env={"SERVICE_TOKEN": secret}
    ).stdout.strip()
    carrier = stack.home / "environments" / job_id
    assert stat.S_IMODE(carrier.stat().st_mode) == 0o600
    stack.gate().touch()
    job = stack.client.wait(job_id, 40)
    assert (job.answer, job.attempts[0].check.output) == ("It is [SERVICE_TOKEN]", "[SERVICE_TOKEN]")
    assert secret.encode() in stack.client.diff(job.id)
    until(lambda: not carrier.exists())
    stored = [
        path for folder in ("redis", "logs") for path in (stack.home / folder).rglob("*") if path.is_file()
    ]
    assert stored
    assert not [path for path in stored if secret[:9].encode() in path.read_bytes()]


def test_a_job_may_not_submit_to_its_own_stack_and_depth_is_bounded(stack):
    stack.agent(
        "a", f"ok(subprocess.run([{DEPUTE!r}, 'submit', 'more'], capture_output=True, text=True).stderr)"
    )
    assert "its own stack" in stack.run().answer
    assert "3 deep" in stack.cli("submit", "x", env={"DEPUTE_DEPTH": "3"}, code=2).stderr


def test_a_backends_own_settings_reach_its_cli(stack):
    script = "ok(f\"{os.environ['FLAVOUR']} {model} {flag('--effort')} {sys.argv.count('--extra')}\")"
    stack.agent("a", script, env={"FLAVOUR": "mint"}, model="big", effort="low", extra_args=["--extra"])
    assert stack.run().answer == "mint big low 1"
    job = stack.run(chain=["a:x/y:z[1,2]"], effort="high", context_window=1000)
    assert job.answer == "mint x/y:z[1,2] high 1"
    assert "--context-window was not applied" in job.attempts[0].notes[0]


def test_a_backend_that_cannot_keep_to_the_mode_is_skipped_with_that_reason(stack):
    job = stack.run(
        chain=[stack.agent("free", driver="command"), stack.agent("held")], mode="ask", sandbox=False
    )
    assert "cannot be held to mode ask" in job.attempts[0].failure.message
    assert [launch["backend"] for launch in stack.launches()] == ["held"]


def test_a_built_in_cli_is_found_in_its_installers_folder(stack):
    program = stack.scratch / ".local/bin/claude"
    program.parent.mkdir(parents=True)
    program.write_text(
        """#!/bin/sh\necho '{"type":"result","subtype":"success","is_error":false,"result":"hi"}'\n"""
    )
    os.chmod(program, 0o755)
    job = stack.cli_job("run", "x", env={"HOME": str(stack.scratch), "PATH": "/nonexistent"})
    assert (job.chain, job.answer) == (["claude"], "hi")


def test_an_agent_has_its_submitters_umask(stack):
    stack.agent("a", "ok(oct(os.umask(0)))")
    assert [stack.cli_job("run", "x", umask=umask).answer for umask in (0o027, 0o002)] == ["0o27", "0o2"]


@pytest.mark.slow
def test_a_stack_outlasts_the_temporary_folder_of_the_shell_that_started_it(new_stack, tmp_path):
    stack, temporary = new_stack(), tmp_path / "passing"
    temporary.mkdir()
    stack.agent("a", "write('a.txt', str(launch)); ok()")
    stack.cli("up", env={"TMPDIR": str(temporary)})
    assert stack.run().changes
    temporary.rmdir()
    assert [change.path for change in stack.run(worktree=True).changes] == ["a.txt"]
