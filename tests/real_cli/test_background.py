"""ACP agents whose model ends its turn because it is told that it will hear of a background task's end."""

import re
import sys

import pytest

from tests.real_cli.clis import CLIS
from tests.real_cli.script import Call, Say, Shell
from tests.stack import until

SERVE = f"{sys.executable} -m http.server 0 --bind 127.0.0.1"
BACKGROUND = {
    "copilot": {"mode": "async"},
    "qwen": {"is_background": True},
    "kimi": {"run_in_background": True},
}
SUBAGENTS = {
    "qwen": Call("agent", {"description": "Look", "prompt": "Look about"}),
    "kimi": Call("Agent", {"description": "Look", "prompt": "Look about", "run_in_background": True}),
}
each_agent = pytest.mark.parametrize("name", BACKGROUND)


def in_the_background(name, command):
    return Call(CLIS[name].shell_tool, {"command": command, "description": "Work", **BACKGROUND[name]})


def submit(real, name):
    return real.cli_job("submit", "Mind the herons", "-m", CLIS[name].target("first"))


def finished(real, job):
    return real.client.wait(job.id, timeout=100)


def open_once_it_waits(real, job, gate):
    until(lambda: any(event.tool == "wait" for event in real.events(job)), 100)
    gate.touch()


@each_agent
def test_a_build_is_waited_for_and_the_answer_is_the_one_after_it(real, server, name):
    build = f"until [ -e {real.gate()} ]; do sleep 0.1; done; touch built"
    server.script(
        "first", in_the_background(name, build), Say("Building."), Shell("touch after"), Say("Built.")
    )

    job = submit(real, name)
    open_once_it_waits(real, job, real.gate())
    job = finished(real, job)

    assert (job.answer, [change.path for change in job.changes]) == ("Built.", ["after", "built"])
    assert job.usage.input_tokens == 100 * len(server.requests())


@each_agent
def test_a_server_is_stopped_and_the_answer_kept(real, server, name):
    server.script("first", in_the_background(name, SERVE), Say("It is serving."))

    job = finished(real, submit(real, name))

    assert (job.state, job.answer, job.usage.input_tokens) == ("succeeded", "It is serving.", 200)
    assert job.attempts[0].notes == ["The commands that it left running in the background were stopped."]


@pytest.mark.parametrize("name", SUBAGENTS)
def test_a_subagent_is_waited_for(real, server, name):
    def answer(request):
        if request.mentions("Mind the herons"):
            return Say("It saw three." if request.mentions("Three herons") else "It is looking.")
        until(real.gate().exists, 100)
        return Say("Three herons.")

    server.script("first", SUBAGENTS[name], answer)

    job = submit(real, name)
    open_once_it_waits(real, job, real.gate())

    assert finished(real, job).answer == "It saw three."


@pytest.mark.parametrize("name", SUBAGENTS)
@pytest.mark.parametrize("ending", ["by itself", "stopped"])
def test_a_task_that_has_ended_within_the_turn_is_not_waited_for(real, server, name, ending):
    def stop(request):
        task = re.search(r"id: (bg_\w+|bash-\w+)", str(request.body))[1]
        return Call("task_stop" if name == "qwen" else "TaskStop", {"task_id": task})

    pause = Shell(f"{sys.executable} -c 'import time; time.sleep(3)'")
    command, then = (SERVE, stop) if ending == "stopped" else ("sleep 0.5", pause)
    server.script("first", in_the_background(name, command), then, Say("Done."))

    job = finished(real, submit(real, name))

    assert (job.answer, job.attempts[0].notes, len(server.requests())) == ("Done.", [], 3)


@each_agent
def test_it_can_be_steered_while_it_waits(real, server, name):
    def answer(request):
        if not request.mentions("Count egrets"):
            return Say("Building.")
        real.gate().touch()
        return Say("Two egrets.")

    server.script("first", in_the_background(name, f"until [ -e {real.gate()} ]; do sleep 0.1; done"), answer)

    job = submit(real, name)
    open_once_it_waits(real, job, real.gate("other"))
    real.cli("steer", job.id, "Count egrets")

    job = finished(real, job)
    assert (job.answer, len(job.attempts)) == ("Two egrets.", 1)


def test_qwen_has_its_shell_and_no_monitor(real, server):
    server.script("first", Say("Done."))

    finished(real, submit(real, "qwen"))

    assert {"monitor", "run_shell_command"} & {*server.requests()[0].tools} == {"run_shell_command"}
