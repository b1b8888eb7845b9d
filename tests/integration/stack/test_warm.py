"""The warm process serves a command only where that is the same as running it cold."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.landing import Project
from tests.stack import DEPUTE, until

#: A command that runs cold lists its imports.
TELLING = {"PYTHONPROFILEIMPORTTIME": "1"}


def ran_cold(stderr):
    return "pydantic" in stderr


@pytest.fixture
def warm(stack):
    stack.client.ensure_worker()
    until(lambda: not ran_cold(stack.cli("list", env=TELLING).stderr))
    return stack


@pytest.fixture
def terminal():
    keyboard, end = pty.openpty()
    yield keyboard, end
    os.close(keyboard), os.close(end)


def forks_of(stack):
    return psutil.Process(stack.pid("warm")).children()


def test_it_takes_on_its_callers_limits_and_priority(warm):
    def cramp():
        os.nice(3)
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))

    warm.agent("a"), warm.client.pause()
    with warm.spawn("wait", warm.submit().id, preexec_fn=cramp) as command:
        wanted = (os.nice(0) + 3, (100, 200))
        until(lambda: wanted in [(p.nice(), p.rlimit(resource.RLIMIT_NOFILE)) for p in forks_of(warm)])
        command.kill()


@pytest.mark.parametrize(
    "wrapper", [["taskset", "-c", "0"], ["setpriv", "--no-new-privs"]], ids=["cpus", "rights"]
)
def test_a_caller_that_is_confined_otherwise_runs_cold(warm, wrapper):
    if not shutil.which(wrapper[0]) or os.cpu_count() == 1:
        pytest.skip(f"It needs {wrapper[0]} and two processors.")
    done = subprocess.run([*wrapper, DEPUTE, "list"], env=warm.env | TELLING, capture_output=True, text=True)
    assert (done.returncode, ran_cold(done.stderr)) == (0, True)


def test_a_caller_in_another_mount_namespace_reads_its_own_file(warm):
    if subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode:
        pytest.skip("This user cannot make a mount namespace.")
    warm.agent("a"), warm.client.pause()
    outer, inner = warm.scratch / "task", warm.scratch / "inner"
    outer.write_text("The outer task"), inner.write_text("The inner task")
    script = f"mount --bind {inner} {outer} && exec {DEPUTE} submit --file {outer}"

    subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], env=warm.env, cwd=warm.workspace, input=b"", check=True
    )

    assert [job.title for job in warm.client.list()] == ["The inner task"]


@pytest.mark.slow
def test_on_a_terminal_only_a_command_that_reads_nothing_is_warm(warm, terminal):
    keyboard, end = terminal
    warm.agent("a")
    assert not ran_cold(warm.cli("submit", "x", stdin=end, env=TELLING).stderr)

    os.write(keyboard, b"Typed\n\x04\x04")
    typed = warm.cli("submit", "-", stdin=end, env=TELLING)

    assert ran_cold(typed.stderr)
    assert [job.title for job in warm.client.list()] == ["Typed", "x"]
    assert not ran_cold(warm.cli("wait", typed.stdout.strip(), stdin=end, env=TELLING).stderr)


def test_a_command_that_is_suspended_prints_nothing_until_it_is_continued(warm):
    warm.agent("a", f"say('Started'); wait_for({str(warm.gate())!r}); ok('The answer')")
    report = warm.scratch / "report"
    with report.open("w") as file, warm.spawn("run", "x", stdout=file, process_group=0) as command:
        until(lambda: "Started" in command.stderr.readline())
        command.send_signal(signal.SIGTSTP)
        until(lambda: psutil.Process(command.pid).status() == psutil.STATUS_STOPPED)
        warm.gate().touch()
        warm.wait(*warm.client.list()), time.sleep(0.2)
        while_suspended = report.read_text()
        command.send_signal(signal.SIGCONT)
        command.communicate()

    assert (while_suspended, command.returncode) == ("", 0)
    assert "The answer" in report.read_text()


@pytest.mark.slow
def test_it_applies_a_result_without_the_callers_imports(warm):
    job = Project(warm).run("Add", "echo new > new.txt")

    done = warm.cli("apply", job.id, env=TELLING)

    assert "click" not in done.stderr
    assert (warm.workspace / "new.txt").read_text() == "new\n"
    assert warm.client.get(job.id).review == "applied"


@pytest.mark.slow
def test_a_deleted_socket_is_made_again(warm):
    [socket] = warm.home.glob("stack/warm-*")
    socket.unlink()
    until(lambda: not ran_cold(warm.cli("list", env=TELLING).stderr))


@pytest.mark.parametrize(("command", "url"), [("run", ""), ("up", "redis://127.0.0.1:1")])
def test_on_windows_one_line_says_how_to_use_wsl_or_compose(tmp_path, command, url):
    script = (
        "import sys\nfrom depute_worker.faces import entry\n"
        f"{'import depute_worker.faces.cli.common' if url else ''}\n"
        "sys.platform, sys.modules['fcntl'] = 'win32', None\nentry.main()"
    )
    env = {"DEPUTE_HOME": str(tmp_path), "DEPUTE_REDIS_URL": url}
    done = subprocess.run([sys.executable, "-c", script, command], env=env, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "wsl --install" in line, "compose" in line) == (2, True, True)
