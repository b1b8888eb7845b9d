"""Real ACP agents that stand by between their turns."""

import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest

from depute_worker.process.standby.pool import StandbyPool
from tests.real_cli import mcp_server
from tests.real_cli.desk import ACP
from tests.real_cli.script import Say, Shell, Write
from tests.stack import gone, kinds

AGENTS = [ACP, "qwen"]


@pytest.fixture
def pool(desk):
    pool = StandbyPool(desk.stack.client.home)
    yield pool
    pool.close()


@pytest.mark.parametrize("backend", AGENTS)
def test_a_follow_up_reuses_the_process_and_a_killed_standby_has_forgotten_nothing(desk, pool, backend):
    desk.repository(desk.workspace)
    desk.cli(backend).add_mcp_server(desk.home, "birds", mcp_server.COMMAND)
    desk.run(backend, [])  # At its very first start, a CLI writes settings of its own.
    first = desk.run(backend, [Write(desk.workspace / "a.txt", "a\n")])

    second = desk.run(None, [Write(desk.workspace / "b.txt", "42 egrets\n")])
    assert second.attempts[0].exit_code is None
    pool.close()
    third = desk.run(None, [Write(desk.workspace / "c.txt", "c\n")])

    monitors = [desk.stack.monitor_pid(job) for job in (first, second, third)]
    assert monitors[0] == monitors[1] != monitors[2]
    assert desk.heard("42 egrets")
    assert sum("Done." in str(said["content"]) for said in desk.server.requests()[-1].body["messages"]) == 2
    assert second.usage == third.usage


@pytest.mark.parametrize("backend", [*AGENTS, "kimi"])
def test_a_person_can_add_a_turn_beside_a_standby_and_the_follow_up_knows_of_it(desk, pool, backend):
    cli = desk.cli(backend)
    desk.run(backend, [])
    first = desk.run(backend, [])
    conversation = first.attempts[0].conversation_id
    assert any(each.entry.conversation_id == conversation for each in pool.standbys()) == (backend in AGENTS)
    by_hand = {ACP: ["run", "--session"], "qwen": ["--resume"], "kimi": ["--session"]}[backend]
    prompt = ["Mind the storks"] if backend == ACP else ["-p", "Mind the storks"]
    desk.server.script("first", Say("Storks minded."))
    command = [cli.name, *by_hand, conversation, *prompt]
    env = desk.env | {"PWD": str(desk.workspace)}
    subprocess.run(command, cwd=desk.workspace, env=env, stdin=subprocess.DEVNULL, check=True, timeout=90)

    second = desk.run(None, [])

    assert desk.heard("Storks minded.")
    assert (desk.stack.monitor_pid(second) == desk.stack.monitor_pid(first)) == (backend == ACP)


def test_opencode_leaves_its_usual_port_to_the_user(desk, pool):
    job = desk.run(ACP, [])

    (standby,) = pool.standbys()
    frozen = psutil.Process(desk.stack.monitor_pid(job)).children(recursive=True)
    listening = [line for each in frozen for line in each.net_connections() if line.status == "LISTEN"]
    assert [line.laddr.port for line in listening] == [standby.entry.port]
    assert standby.entry.port != 4096


@pytest.mark.parametrize("backend", AGENTS)
def test_what_a_tool_left_running_is_ended_with_the_attempt(desk, pool, backend):
    desk.run(backend, [Shell("setsid sh -c 'echo $$ > left; exec sleep 600' > /dev/null 2>&1 & sleep 1")])

    assert gone(int((desk.workspace / "left").read_text()))


@pytest.mark.parametrize("moment", ["start", "prompt"])
def test_opencode_is_waited_for_while_another_process_has_its_database_locked(desk, pool, moment):
    desk.run(ACP, []), desk.run(ACP, [])
    if moment == "start":
        pool.close()
    desk.stack.configure(limits={"cooldown": 1})
    with closing(sqlite3.connect(next(desk.home.rglob("opencode*.db")))) as database:
        database.execute("BEGIN IMMEDIATE")
        job = desk.stack.cli_job("submit", "Go on", "--continue", env=desk.env)
        desk.stack.until_job(job, lambda job: job.attempts and job.attempts[0].failure)

    job = desk.stack.wait(job)

    assert (job.state, kinds(job)[0]) == ("succeeded", "unavailable")
    assert {"start": "Failed query", "prompt": "service failure"}[moment] in job.attempts[0].failure.message
