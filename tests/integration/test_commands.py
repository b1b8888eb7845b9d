"""The command line as a person and a script meet it."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from depute_worker.faces.cli.main import COMMANDS, execute
from depute_worker.stack.services import Service, find_server
from tests.stack import gone, until


@pytest.fixture(params=["warm", "cold"])
def route(request, stack):
    """The environment that has a command run in the stack's warm process, or in its own."""
    if request.param == "cold":
        return {"DEPUTE_COLD": "1"}
    stack.client.ensure_worker()
    until(lambda: "click" not in stack.cli("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr)
    return {}


@pytest.mark.slow
def test_run_prints_progress_on_stderr_and_the_report_on_stdout(stack, route):
    stack.agent("a", "write('a.txt', '1\\n'); ok(os.environ['GREETING'], cost=0.21)")
    done = stack.cli("run", "-", "-m", "a", input="Add a", env=route | {"GREETING": "Héllo"})
    assert "→ Write" in done.stderr
    assert "✓ a  1 file, +1 −0" in done.stdout
    assert "\nHéllo\n" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    stack.cli("status", "nosuchjob", env=route, code=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupting_run_cancels_but_a_closed_terminal_does_not(stack, route, number):
    stack.agent("a", f"say('Started'); wait_for({str(stack.gate())!r}); ok()")
    with stack.spawn(
        "run", "x", "-m", "a", env=route, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as command:
        until(lambda: "Started" in command.stderr.readline())
        command.send_signal(number)
        command.communicate()
    stack.gate().touch()
    [job] = stack.client.list()
    assert (stack.wait(job).state, command.returncode) == (
        ("succeeded", -number) if number == signal.SIGHUP else ("cancelled", 1)
    )
    assert gone(stack.launches()[0]["pid"])


@pytest.mark.slow
def test_on_a_terminal_run_keeps_a_live_line_and_an_agents_escapes_stay_text(stack):
    stack.agent("a", r"say('\x1b]0;owned\x07 [bold]plain'); time.sleep(0.4); ok('\x1b[2Jcleared')")
    ours, theirs = pty.openpty()
    with stack.spawn("run", "x", "-m", "a", stdout=theirs, stderr=theirs, env={"TERM": "xterm"}):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                screen += data
    os.close(ours)
    assert b"Ctrl-C cancels" in screen
    assert rb"\x1b]0;owned\x07 [bold]plain" in screen
    assert b"\x1b[2J" not in screen
    assert not re.search(rb"Ctrl-C cancels(\x1b\[0m)? +\d:", screen)  # No event is stuck to the live line.


def test_json_output_has_the_documented_shape(stack):
    job = stack.run(
        chain=[stack.agent("a", "refused(401)"), stack.agent("b", "write('a.txt', '1\\n'); ok()")]
    )
    printed = json.loads(stack.cli("status", job.id[:5].upper(), "--json").stdout)
    assert {
        "id",
        "state",
        "answer",
        "failure",
        "waiting_for",
        "stalled",
        "workspace",
        "usage",
        "output",
    } <= printed.keys()
    assert printed["attempts"][0]["failure"]["kind"] == "auth"
    assert (
        printed["changes"][0].items()
        >= {"path": "a.txt", "operation": "added", "added": 1, "removed": 0}.items()
    )
    assert [each["id"] for each in json.loads(stack.cli("list", "--json").stdout)] == [job.id]
    assert {"name", "host", "pid", "job"} <= json.loads(stack.cli("status", "--json").stdout)["workers"][
        0
    ].keys()
    events = [json.loads(line) for line in stack.cli("logs", job.id, "-f", "--json").stdout.splitlines()]
    assert (events[0]["type"], events[-1]["type"]) == ("started", "finished")
    assert '"api_error_status": 401' in stack.cli("logs", job.id, "--raw", "-f").stdout


def test_list_filters_and_pages(stack):
    stack.agent("a")
    stack.client.pause()
    jobs = [stack.submit(f"Task {n}", label="odd" if n % 2 else None) for n in range(5)]
    stack.client.cancel(jobs[0].id)

    def titles(*args):
        return [job["title"][-1] for job in json.loads(stack.cli("list", "--json", *args).stdout)]

    assert titles("-n", "2") == ["4", "3"]
    assert titles("-n", "2", "--before", jobs[3].id) == ["2", "1"]
    assert titles("--label", "odd") == ["3", "1"]
    assert titles("--state", "cancelled") == ["0"]
    assert titles("--search", "task 2") == ["2"]
    assert titles("--search", "ODD", "--state", "queued", "-n", "1") == ["3"]
    assert titles("-C", stack.scratch / "elsewhere") == []


def test_wait_any_returns_on_the_first_and_never_cancels(stack):
    quick, slow = (stack.submit(chain=[stack.agent(*agent)]) for agent in (("q", "ok()"), ("s", "hang()")))
    assert stack.cli_job("wait", "--any", slow.id, quick.id).id == quick.id
    stack.cli("wait", slow.id, "--timeout", "0.1", code=124)
    assert not stack.client.get(slow.id).ended


@pytest.mark.slow
def test_gc_removes_old_jobs_and_never_a_live_or_needed_one(stack):
    stack.agent("a")
    old, needed = stack.run(), stack.run()
    live = stack.until_job(
        stack.submit(chain=[stack.agent("h", "hang()")], after=[needed.id]), lambda job: job.attempts
    )
    assert "Removed 0 jobs" in stack.cli("gc").stdout
    stack.configure(retention={"jobs": 1})
    assert "Removed 0 jobs" in stack.cli("gc").stdout
    assert "Removed 1 job " in stack.cli("gc", "--older-than", "0").stdout
    assert [job.id for job in stack.client.list()] == [live.id, needed.id]
    assert [stack.client.home.job_folder(job.id).exists() for job in (old, live)] == [False, True]
    assert stack.store.link.send(lambda redis: redis.keys(f"*{old.id}*")) == []


@pytest.mark.slow
def test_racing_commands_start_one_stack_and_queries_start_no_worker(new_stack):
    stack = new_stack()
    stack.agent("a")
    assert json.loads(stack.cli("status", "--json").stdout)["workers"] == []
    assert Service.workers(stack.client.home) == []
    stack.cli("down")
    racers = [stack.spawn("submit", str(n)) for n in range(4)]
    ids = [racer.communicate()[0].strip() for racer in racers]
    stack.cli("wait", *ids)
    assert (len(stack.client.status().workers), len(stack.launches())) == (1, 4)
    pids = [stack.pid(name) for name in ("supervisor", "redis", "worker-1")]
    assert f'"job": "{ids[0]}"' in (stack.home / "logs/worker-1.log").read_text()
    stack.cli("down")
    until(lambda: all(map(gone, pids)))


@pytest.mark.slow
def test_the_bundled_server_and_a_long_path_work_and_the_data_opens_under_either_server(new_stack):
    stack = new_stack()
    env = {"DEPUTE_HOME": str(stack.folder / ("deep" * 30)), "PATH": str(stack.folder)}
    stack.cli("trust", env=env)
    try:
        job_id = stack.cli("submit", "x", "-m", "pi", "--queue", "elsewhere", env=env).stdout.strip()
        stack.cli("down", env=env)
        assert stack.cli_job("status", job_id, env=env | {"PATH": stack.env["PATH"]}).state == "queued"
    finally:
        stack.cli("down", env=env)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    assert execute([name, "--help"]) == 0
    assert f"Usage: depute {name}" in capsys.readouterr().out


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from depute_worker.faces.cli.main import execute; execute(['-h']); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "redis", "dramatiq", "rich"} & set(loaded)


@pytest.mark.slow
def test_the_shell_completes_commands_and_job_ids(stack):
    def complete(words):
        env = {"_DEPUTE_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return stack.cli(env=env).stdout

    job = stack.run(chain=[stack.agent("a")])
    assert "plain,retry" in complete("depute re")
    assert job.id in complete(f"depute logs {job.id[:2]}")
    assert "_DEPUTE_COMPLETE" in stack.cli("completion", "zsh").stdout


@pytest.mark.slow
def test_a_waiter_does_not_undo_down(stack):
    stack.agent("a", f"say('Started'); wait_for({str(stack.gate())!r}); ok()")
    with stack.spawn("run", "x") as command:
        until(lambda: "Started" in command.stderr.readline())
        stack.cli("down")
        assert "stopped by `depute down`" in command.communicate()[1]
    assert (command.returncode, Service(stack.client.home, "worker-1").running) == (3, False)
    stack.gate().touch()


def test_a_server_too_old_to_read_the_data_is_passed_over(tmp_path, monkeypatch):
    (old := tmp_path / "redis-server").write_text("#!/bin/sh\necho Redis server v=6.2.6\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_server()[1]


@pytest.mark.parametrize(
    "args", [["list", "--search", "\udcff"], ["submit", "x", "-m", "pi", "--context", "~$doc"]]
)
def test_odd_text_in_an_argument_is_bad_input(stack, args):
    assert "bug" not in stack.cli(*args, code=2).stderr
