import asyncio
import signal
from pathlib import Path

import psutil
import pytest

from depute.flow.journal import Journal, JournalEntry
from depute.flow.loop import FlowLoop
from tests import released
from tests.integration.flows.conftest import Flows
from tests.stack import until


@pytest.mark.slow
def test_a_killed_run_resumes_its_frozen_source_and_repeats_only_what_opted_out(flows, stack):
    path = flows.write(
        """
        await flow.agent("kept")
        await flow.agent("fresh", cache=False)
        await flow.race(flow.agent("winner"), flow.shell("sleep 60"))
        return (await flow.agent("slow")).answer
        """
    )
    with stack.spawn("flow", "run", path, "--allow-shell") as process:
        until(lambda: "slow" in flows.prompts())
        refusal = stack.cli("flow", "resume", code=1).stderr
        process.kill()
    assert "still going" in refusal
    path.write_text("broken(")
    assert flows.command("view")["state"] == "interrupted"
    stack.gate().touch()

    assert flows.command("resume", cwd="/")["result"] == "SLOW"
    assert flows.prompts() == ["kept", "fresh", "winner", "slow", "fresh"]


@pytest.mark.slow
def test_an_interrupt_cancels_the_jobs_and_a_resume_makes_those_calls_again(flows, stack):
    flows.write("return [job.answer for job in await flow.agents(['done', 'slow'])]")
    with stack.spawn("flow", "run", "mine") as process:
        until(lambda: "slow" in flows.prompts())
        process.send_signal(signal.SIGINT)
        assert "Next: depute flow resume" in process.communicate(timeout=40)[1]
    assert stack.client.list()[0].state == "cancelled"
    stack.gate().touch()

    assert flows.command("resume")["result"] == ["DONE", "SLOW"]
    assert flows.prompts() == ["done", "slow", "slow"]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_a_runner_that_dies_takes_its_shell_commands_along_and_leaves_its_jobs(flows, stack, number):
    flows.write("await flow.parallel(flow.agent('slow'), flow.shell('sleep 90 & echo $! > pid; wait'))")
    file = stack.workspace / "pid"
    with stack.spawn("flow", "run", "mine", "--allow-shell") as process:
        until(lambda: "slow" in flows.prompts() and file.exists() and file.read_text())
        process.send_signal(number)

    until(lambda: not alive(int(file.read_text())))
    stack.gate().touch()
    assert stack.wait(stack.client.list()[0]).state == "succeeded"


def test_what_a_finished_command_left_running_outlasts_the_run(flows):
    pid = int(flows.run("return (await flow.shell('sleep 90 & echo $!')).output", "--allow-shell")["result"])

    assert alive(pid)
    psutil.Process(pid).kill()


@pytest.mark.slow
def test_a_failed_call_is_made_again_only_when_asked(flows, stack):
    flows.run("await flow.agent('fine')\nreturn flow.require(await flow.agent('fail')).answer", code=1)
    stack.gate().touch()

    assert "--retry-failed" in stack.cli("flow", "resume", code=1).stderr
    assert flows.command("resume", "--retry-failed")["result"] == "FAIL"
    assert flows.prompts() == ["fine", "fail", "fail"]


def test_results_are_replayed_in_the_order_in_which_they_came_despite_a_torn_last_line(tmp_path):
    path = tmp_path / "events.jsonl"
    order = ["c1", "a1", "c2", "b1", "b2", "a2"]
    lines = [JournalEntry(type="shell", key=key, text="", value=key).model_dump_json() for key in order]
    path.write_text("\n".join([*lines, '{"type": "sh']))
    journal, seen = Journal(path, print), []

    async def branch(name):
        for step in "12":
            seen.extend(await asyncio.gather(journal.once(name + step, None)))

    async def replay():
        await asyncio.gather(*map(branch, "abc"))

    with asyncio.Runner(loop_factory=FlowLoop) as runner:
        runner.run(replay())

    assert seen == order
    assert path.read_text().endswith("}\n")


#: `deep` ends first, but its result has far to go. `last` is asked in words that depend on the order.
ORDERED = """
seen = []

async def note(call):
    seen.append(await call)

async def nested(depth):
    if depth:
        return (await flow.parallel(nested(depth - 1)))[0]
    return await flow.workflow("inner")

async def shallow():
    await flow.shell("until [ -e noted ]; do sleep 0.02; done")
    return "shallow"

async def deep():
    await note(nested(40))
    (flow.workspace / "noted").touch()

await flow.parallel(note(shallow()), deep())
return await flow.ask(" ".join(seen), default=" ".join(seen))
"""
INNER = "return (await flow.race(flow.shell('printf deep'), flow.shell('sleep 60'))).output"


@pytest.mark.parametrize("writer", ["today", "released"])
@pytest.mark.slow
def test_a_resume_keeps_the_order_through_deep_branches_whichever_version_began_the_run(
    new_stack, tmp_path, writer
):
    flows = Flows(stack := new_stack())
    flows.write(INNER, name="inner")
    flows.write(ORDERED)
    env = released.unpack(tmp_path / "released") if writer == "released" else {}
    stack.cli("up", env=env)
    first = flows.command("run", "mine", "--allow-shell", env=env)
    assert first["result"] == "deep shallow"
    events = Path(first["folder"], "events.jsonl")
    recorded = events.read_bytes()
    stack.cli("down", env=env)

    assert flows.command("resume")["result"] == "deep shallow"
    assert events.read_bytes() == recorded
