"""What a job's processes and the library may count on, on Linux and as on macOS."""

import fcntl
import os
import runpy
import socket
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from depute.config.home import Home
from depute.formats.files import write_whole
from depute.operations.environments import current_umask
from depute_worker.process import awake, monitor
from depute_worker.process.run import Command, Run
from depute_worker.process.spawner import Spawner
from tests.released import TOP
from tests.stack import gone, until


def test_opening_a_stream_anew_erases_nothing(stack):
    script = "echo 1; echo 2 > /dev/stdout; echo 3 >&2; echo 4 > /dev/stderr; echo 5"
    stack.configure(backends={"sh": {"driver": "command", "command": ["sh", "-c", script]}})

    job = stack.run(check=script)

    assert job.answer.split() == ["1", "2", "5"]
    assert (stack.client.home.run_folder(job.id, 1) / "stderr").read_text().split() == ["3", "4"]
    assert job.attempts[0].check.output.split() == ["1", "2", "3", "4", "5"]


def test_a_wrapper_that_opens_a_structured_clis_stream_anew_erases_nothing(stack):
    result = '{"type": "result", "subtype": "success", "result": "Done."}'
    script = f"echo Before > /dev/stdout; echo '{result}'; echo After > /dev/stdout"
    stack.configure(backends={"wrapped": {"driver": "claude", "command": ["sh", "-c", script]}})

    job = stack.run()

    printed = (stack.client.home.run_folder(job.id, 1) / "stdout").read_text()
    assert (job.answer, printed.splitlines()) == ("Done.", ["Before", result, "After"])


def test_a_cli_that_exits_without_waiting_for_its_reader_loses_nothing(stack):
    step = '{"type": "step_finish", "sessionID": "s", "part": {"reason": "stop"}}'
    script = (
        "import json, os; os.set_blocking(1, False);"
        "said = json.dumps({'type': 'text', 'sessionID': 's', 'part': {'text': 'x' * 3_000_000}});"
        f"os.write(1, (said + '\\n' + {step!r}).encode())"
    )
    stack.configure(backends={"hasty": {"driver": "opencode", "command": [sys.executable, "-c", script]}})

    job = stack.run()

    assert job.state == "succeeded"
    assert (stack.client.home.run_folder(job.id, 1) / "stdout").read_text().count("xxx") == 1_000_000


def scripted(stack, text):
    path = stack.client.home.data.parent / "agent.sh"
    path.write_text(text)
    return str(path)


HASTY = "import os; os.set_blocking(1, False); os.write(1, b'x' * 3_000_000 + b'End.')"


def test_a_command_that_exits_without_waiting_for_its_reader_loses_nothing(stack):
    stack.configure(backends={"hasty": {"driver": "command", "command": [sys.executable, "-c", HASTY]}})

    job = stack.run()

    assert job.state == "succeeded"
    assert (stack.client.home.run_folder(job.id, 1) / "stdout").read_text().endswith("xEnd.")


def test_a_script_that_opens_its_stream_anew_erases_nothing(stack):
    script = scripted(stack, "echo 1; echo 2 > /dev/stdout; echo 3 > /dev/stdout")
    stack.configure(backends={"sh": {"driver": "command", "command": ["sh", script]}})

    assert stack.run().answer == "1\n2\n3"


def test_output_that_a_full_pipe_did_not_take_is_no_success(stack):
    command = [sys.executable, "-c", HASTY, "/dev/stdout"]
    stack.configure(backends={"hasty": {"driver": "command", "command": command}})

    job = stack.run()

    assert (job.failure.kind, "pipe was full" in job.failure.message) == ("truncated", True)


@pytest.mark.parametrize("rest", ["echo A longer line > /dev/stdout", ": > /dev/stdout; echo Second"])
def test_output_that_a_program_further_down_erases_is_no_success(stack, rest):
    command = ["sh", "-c", f"echo First; sh {scripted(stack, rest)}"]
    stack.configure(backends={"sh": {"driver": "command", "command": command}})

    job = stack.run()

    assert (job.failure.kind, ">> /dev/stdout" in job.failure.message) == ("truncated", True)


@pytest.mark.parametrize(("redirect", "noted"), [(">", True), (">>", False)])
def test_a_program_further_down_may_print_all_through_a_stream_of_its_own(stack, redirect, noted):
    command = ["sh", "-c", f"sh {scripted(stack, f'echo Done. {redirect} /dev/stdout')}"]
    stack.configure(backends={"sh": {"driver": "command", "command": command}})

    job = stack.run()

    assert (job.answer, any("/dev/stdout" in note for note in job.attempts[0].notes)) == ("Done.", noted)


def test_an_answer_that_its_monitor_never_saw_is_kept(stack):
    result = '{"type": "result", "subtype": "success", "result": "Done."}'
    script = f"kill -STOP $PPID; echo '{result}'; kill -KILL $PPID"
    stack.configure(backends={"orphan": {"driver": "claude", "command": ["sh", "-c", script]}})

    job = stack.run()

    assert (job.answer, len(job.attempts)) == ("Done.", 1)


def test_as_on_macos_children_that_outlive_their_agent_are_stopped_with_no_worker(tmp_path, monkeypatch):
    forced = tmp_path / "monitor_on_darwin.py"
    forced.write_text(
        "import ctypes, runpy, socket, subprocess, sys\nsys.platform = 'darwin'\n"
        f"runpy.run_path({monitor.__file__!r}, run_name='__main__')"
    )
    monkeypatch.setattr(monitor, "__file__", str(forced))
    script = "env -i sleep 600 & echo $!; setsid sleep 600 & echo $!; sleep 600"
    command = Command(
        argv=["sh", "-c", script], cwd="/", env={"PATH": os.defpath}, time_limit=0.3, max_output=0
    )
    run, spawner = Run(tmp_path / "job" / "1"), Spawner()

    next(run.follow(spawner, lambda: command, threading.Event()))
    spawner.close()

    assert until(lambda: run.ending).stopped == "timeout"
    assert [gone(int(pid)) for pid in run.tail("stdout", 100).split()] == [True, True]


def test_as_on_macos_a_durable_write_reaches_the_drive(tmp_path, monkeypatch):
    asked = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", lambda _, request: asked.append(request))
        write_whole(tmp_path / "file", b"x")
        monitor._sync(str(tmp_path))
    assert asked == [51] * 3


def test_holds_keep_their_name_when_the_host_changes_its_own(tmp_path, monkeypatch):
    before = Home.find(tmp_path).host
    monkeypatch.setattr(socket, "gethostname", lambda: "on-another-network")
    assert Home.find(tmp_path).host == before != "on-another-network"


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_umask_is_read_without_being_set(monkeypatch, platform):
    os.umask(umask := os.umask(0o022))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform), patch.delattr(os, "umask")
        assert current_umask() == umask


def test_threads_that_share_a_client_leave_the_umask_alone(stack, monkeypatch):
    stack.agent("a"), stack.client.pause()
    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as threads:
        patch.delattr(os, "umask")
        assert len({job.id for job in threads.map(stack.submit, "12345678")}) == 8


def test_the_machine_is_kept_awake_once_for_a_row_of_jobs_and_then_let_go(tmp_path, monkeypatch):
    log, tool = tmp_path / "log", tmp_path / "systemd-inhibit"
    tool.write_text(f'#!/bin/sh\necho "$1" >> {log}; shift 3; "$@"; echo released >> {log}\n')
    tool.chmod(0o755), log.touch()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setattr(awake, "SYSTEMD", str(tmp_path)), monkeypatch.setattr(awake, "DELAY_SECONDS", 0.05)
    keeper = awake.KeepAwake()

    keeper.set(True), keeper.set(False)  # A job that is over at once.
    keeper.set(True), keeper.set(True)
    until(log.read_text), time.sleep(0.1)
    assert log.read_text() == "--what=idle:sleep\n"

    keeper.set(False)
    until(lambda: log.read_text() == "--what=idle:sleep\nreleased\n")


@pytest.mark.slow
def test_a_worker_keeps_the_machine_awake_while_its_job_runs(new_stack, tmp_path):
    stack, log = new_stack(), tmp_path / "log"
    stand_in = ["sh", "-c", f"echo held >> {log}; cat; echo released >> {log}"]
    (tmp_path / "sitecustomize.py").write_text(
        f"from depute_worker.process import awake\nawake.inhibitor = lambda: {stand_in!r}"
    )
    stack.agent("a", f"wait_for({str(stack.gate())!r}); ok()"), log.touch()
    stack.cli("submit", "x", env={"PYTHONPATH": str(tmp_path)})
    until(lambda: log.read_text().split() == ["held"])

    stack.kill()
    until(lambda: log.read_text().split() == ["held", "released", "held"])
    stack.gate().touch()
    until(lambda: log.read_text().split() == ["held", "released"] * 2)


@pytest.mark.parametrize(("tag", "bundled"), [("manylinux_2_28_x86_64", 1), ("musllinux_1_2_x86_64", 0)])
def test_the_bundled_server_is_left_out_where_it_has_no_wheel(monkeypatch, tag, bundled):
    hatchling = types.SimpleNamespace(MetadataHookInterface=types.SimpleNamespace)
    monkeypatch.setitem(sys.modules, "hatchling.metadata.plugin.interface", hatchling)
    monkeypatch.setattr("packaging.tags.platform_tags", lambda: [tag])
    built = {}
    runpy.run_path(str(TOP / "hatch_build.py"))["BundledServer"](config={"dependencies": []}).update(built)
    assert len(built["dependencies"]) == bundled
