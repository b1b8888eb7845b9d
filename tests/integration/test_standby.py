"""An ACP agent that is kept between attempts: when it serves again, when it must not, and through crashes."""

import json
import os
import sys
import time
from unittest import mock

import psutil
import pytest

from depute_worker.process.run import Run
from depute_worker.process.standby.keeper import INHERITED
from depute_worker.process.standby.pool import MAX_STANDBYS, StandbyPool
from tests.stack import Stack, folder_outside_tmp, gone, kill, kinds, until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux has standbys")]

ECHO = [{"say": "$prompt"}]


class Talk:
    """A stack with a scripted agent that may stand by."""

    def __init__(self, stack):
        self.stack, self.pool = stack, StandbyPool(stack.client.home)

    def script(self, *turns, beside=None, **backend):
        """`beside` is a command that it starts with, as an agent does its MCP servers."""
        self.sessions = self.stack.scratch / "a.sessions"
        self.sessions.mkdir(exist_ok=True)
        backend = {"standby": 600, "writable": [str(self.sessions)], **backend}
        self.received = self.stack.acp_agent(
            "a", backend=backend, turns=turns or [ECHO], models=["one", "two"]
        )
        self.stack.configure(sandbox={"writable": [str(self.sessions.with_suffix(".ledger"))]})
        if beside:
            entry = self.stack.config["backends"]["a"]
            wrapped = ["sh", "-c", f'{beside}\nexec "$@"', "sh", *entry["command"]]
            self.stack.configure(backends={"a": entry | {"command": wrapped}})

    def pids(self):
        """Of the process that got each prompt."""
        return [each["pid"] for each in self.received() if each.get("method") == "session/prompt"]


@pytest.fixture(scope="module")
def own_stack():
    """Where depute's data is under /tmp, each job has a boundary of its own."""
    with folder_outside_tmp() as folder:
        stack = Stack(folder)
        yield stack
        stack.close()


@pytest.fixture
def stack(own_stack):
    with folder_outside_tmp() as folder, mock.patch.dict(os.environ, own_stack.env, clear=True):
        own_stack.begin(folder)
        yield own_stack
        own_stack.clear()
        StandbyPool(own_stack.client.home).close()


@pytest.fixture
def talk(stack):
    return Talk(stack)


def is_frozen(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


def test_a_repair_and_a_follow_up_go_to_the_same_process_which_is_frozen_between_them(talk, stack):
    talk.script([{"cost": 1}, *ECHO], [{"cost": 2}, {"edit": "mended"}, *ECHO], [{"cost": 4}, *ECHO])
    first = stack.run(chain=["a:two"], check="test -e mended", repairs=1)
    assert is_frozen(talk.pids()[0])
    second = stack.run("And then?", from_=first.id)

    assert (kinds(first), kinds(second)) == (["check_failed", None], [None])
    assert (first.usage.cost_usd, second.usage.cost_usd, second.attempts[0].model) == (3, 4, "two")
    assert "And then?" in second.answer
    assert len(set(talk.pids())) == 1
    opening = ["initialize", "session/new", "session/set_config_option"]
    assert [(each["id"], each["method"]) for each in talk.received()] == [
        *enumerate([*opening, *["session/prompt"] * 3], 1)
    ]


@pytest.mark.parametrize("later", [False, True], ids=["now", "later"])
def test_a_steer_goes_to_the_same_process(talk, stack, later):
    talk.script([{"say": "Busy."}, {"wait_for": str(stack.gate())}, *ECHO], ECHO)
    job = stack.submit()
    until(talk.pids)

    stack.client.steer(job.id, "Mind the storks", later=later)
    if later:
        stack.gate().touch()

    assert "Mind the storks" in stack.wait(job).answer
    assert (len(talk.pids()), len(set(talk.pids()))) == (2, 1)


@pytest.mark.parametrize(
    "change", ["mode", "model", "sandbox", "add_dir", "env", "rules", "folder", "nesting"]
)
def test_a_process_that_was_set_up_otherwise_is_ended_and_not_used(talk, stack, change):
    talk.script()
    stack.configure(allow_nested=change == "nesting")
    first = stack.run(chain=["a:one"])
    assert is_frozen(talk.pids()[0])
    options = {
        "mode": {"mode": "ask"},
        "model": {"chain": ["a:two"]},
        "sandbox": {"sandbox": False},
        "add_dir": {"add_dir": [str(stack.log())]},
    }
    if change == "env":
        os.environ["MINE"] = "new"
    if change == "rules":
        (stack.workspace / "AGENTS.md").write_text("Never push.")
    if change == "folder":
        stack.workspace.rename(stack.scratch / "old")
        stack.workspace.mkdir()

    assert stack.run(from_=first.id, **options.get(change, {})).state == "succeeded"
    old, new = talk.pids()
    assert old != new
    assert gone(old) or change == "model"  # That is another conversation to the agent.


@pytest.mark.parametrize("is_in_sight", [True, False])
def test_a_standby_that_may_have_missed_a_turn_taken_by_hand_is_not_used(talk, stack, is_in_sight):
    talk.script(**({} if is_in_sight else {"writable": []}))
    first = stack.run(sandbox=False)
    assert is_frozen(talk.pids()[0])
    (file,) = talk.sessions.iterdir()
    session = json.loads(file.read_text())
    session["history"].append(["user", "By hand"])
    file.write_text(json.dumps(session))

    assert kinds(stack.run(from_=first.id, sandbox=False)) == [None]
    assert ["user", "By hand"] in json.loads(file.read_text())["history"]
    assert gone(talk.pids()[0])


def test_an_agent_that_nobody_vouches_for_is_not_kept(talk, stack):
    talk.received = stack.acp_agent("a")
    assert stack.run(sandbox=False).attempts[0].exit_code == 0
    assert gone(talk.pids()[0])


def test_a_tools_leftover_is_ended_with_the_attempt_while_an_mcp_server_stands_by(talk, stack):
    leave = [{"run": "setsid env -i sleep 600 & echo $! > left"}, *ECHO]
    talk.script(ECHO, leave, beside="sleep 600 > /dev/null & echo $! > server")
    first = stack.run()
    server = int((stack.workspace / "server").read_text())
    assert is_frozen(server)
    assert stack.run(from_=first.id).state == "succeeded"
    assert len(set(talk.pids())) == 1
    assert all(map(gone, [int((stack.workspace / "left").read_text()), server, *talk.pids()]))


LISTEN = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); open('up', 'w'); time.sleep(600)"


@pytest.mark.parametrize(
    "beside",
    [
        "exec 9> held; flock 9",
        "sleep 0.1; mkdir -p state/locks/install.lock",
        f'{sys.executable} -c "{LISTEN}" & until [ -e up ]; do sleep 0.1; done',
    ],
    ids=["lock", "lock folder", "port"],
)
def test_an_agent_that_would_be_in_the_way_is_not_kept(talk, stack, beside):
    talk.script(beside=beside, writable=[str(stack.workspace / "state"), str(stack.scratch / "a.sessions")])
    assert stack.run().attempts[0].exit_code == 0


def test_the_pool_is_small_and_an_exclusive_backend_has_one_process(talk, stack):
    talk.script()
    for _ in range(MAX_STANDBYS + 1):
        stack.run()
    assert list(map(gone, talk.pids())) == [True] + [False] * MAX_STANDBYS
    talk.script([{"wait_for": str(stack.gate())}], exclusive=True)
    stack.submit()
    until(lambda: len(talk.pids()) == MAX_STANDBYS + 2)
    assert all(map(gone, talk.pids()[:-1]))


def test_a_standby_goes_at_its_idle_limit_with_no_worker(talk, stack):
    talk.script(standby=1)
    job = stack.run()
    assert job.attempts[0].exit_code is None
    until(lambda: gone(talk.pids()[0]) and gone(stack.monitor_pid(job)))
    assert not any((stack.home / "standby").iterdir())


def test_a_checkout_is_passed_on_under_a_standby_which_is_then_not_used(talk, stack):
    talk.script([{"edit": "first"}, *ECHO], [{"edit": "second"}, *ECHO], [{"edit": "third"}, *ECHO])
    second = stack.run(from_=stack.run(worktree=True).id)
    other = stack.run(worktree=True)
    assert not os.path.exists(second.checkout)
    assert is_frozen(talk.pids()[0])
    third = stack.run(from_=second.id)

    assert [change.path for change in other.changes] == ["first"]
    assert [change.path for change in third.changes] == ["first", "second", "third"]
    assert [pid == talk.pids()[0] for pid in talk.pids()] == [True, True, False, False]


def test_the_sandbox_and_the_guard_against_nesting_hold_in_a_follow_up(talk, stack):
    tries = f"touch {stack.scratch}/outside; echo x >> $DEPUTE_RUN/stdout || touch refused"
    talk.script(ECHO, [{"run": tries}, {"run": "depute submit x 2> said"}, *ECHO])
    second = stack.run(from_=stack.run().id)
    assert len(set(talk.pids())) == 1
    assert not (stack.scratch / "outside").exists()
    assert (stack.workspace / "refused").exists()
    assert f"Job {second.id} is submitting to its own stack" in (stack.workspace / "said").read_text()


def test_each_attempt_has_the_whole_time_limit_and_output_cap_and_no_more(talk, stack):
    long = [{"say": "x" * 30_000}, {"sleep": 2}]
    talk.script(long, long, [{"sleep": 600}], max_output=50_000)
    second = stack.run(from_=stack.run().id, time_limit=3.9)
    third = stack.run(from_=second.id, time_limit=0.5)
    assert (kinds(second), kinds(third), len(set(talk.pids()))) == ([None], ["timeout"], 1)
    assert gone(talk.pids()[0])

    talk.script(ECHO, [*long[:1], *long], max_output=50_000)
    assert kinds(stack.run(from_=stack.run().id)) == ["output_limit"]
    assert len(set(talk.pids()[3:])) == 1


@pytest.mark.parametrize("victim", ["agent", "monitor"])
def test_a_dead_standby_is_not_used_and_nothing_of_it_is_left(talk, stack, victim):
    talk.script(beside="sleep 600 > /dev/null & echo $! > server")
    first = stack.run()
    server = int((stack.workspace / "server").read_text())
    kill(talk.pids()[0] if victim == "agent" else stack.monitor_pid(first))
    until(lambda: gone(talk.pids()[0]) and gone(server))
    assert kinds(stack.run(from_=first.id)) == [None]
    assert all(map(gone, [talk.pids()[0], server, stack.monitor_pid(first)]))


def test_a_monitor_that_dies_in_a_follow_up_costs_one_attempt_and_leaves_nothing(talk, stack):
    talk.script(ECHO, [{"think": "Hm."}, {"run": "echo $$ > tool; exec sleep 600"}], ECHO)
    second = stack.submit(from_=stack.run().id)
    tool = stack.workspace / "tool"
    until(lambda: tool.exists() and tool.read_text())
    psutil.Process(talk.pids()[0]).suspend()  # Or it would end its tool by itself.
    kill(stack.monitor_pid(second))
    assert kinds(stack.wait(second)) == ["lost", None]
    assert talk.pids()[0] == talk.pids()[1] != talk.pids()[2]
    assert all(map(gone, [talk.pids()[0], int(tool.read_text())]))


def test_a_monitor_that_dies_as_it_takes_a_run_on_costs_no_attempt(talk, stack):
    talk.script()
    first = stack.run()
    stack.client.pause()
    second = stack.submit(from_=first.id)
    run, (standby,) = Run(stack.client.home.run_folder(second.id, 1)), talk.pool.standbys()
    kill(stack.monitor_pid(first))
    run.folder.mkdir(parents=True)
    standby.file.rename(run.folder / INHERITED)
    stack.client.resume()
    assert kinds(stack.wait(second)) == [None]
    assert gone(talk.pids()[0])


def test_a_worker_that_dies_at_any_moment_sends_each_prompt_once_to_the_same_process(talk, stack):
    talk.script([{"sleep": 0.1}, {"edit": "a", "ask": True}, *ECHO])
    job, delays = stack.run(), [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3]
    for delay in delays:
        job = stack.submit(f"After {delay} s", from_=job.id)
        time.sleep(delay)
        stack.kill()
        job = stack.wait(job)
        assert (kinds(job), len(stack.events(job, "text"))) == ([None], 1)
        assert f"After {delay} s" in job.answer
    assert talk.pids() == talk.pids()[:1] * (1 + len(delays))


def test_down_and_a_run_with_once_leave_no_standby(talk, stack):
    talk.script()
    job = stack.run()
    assert is_frozen(talk.pids()[0])
    assert stack.cli("down").stdout == "Stopped.\n"
    until(lambda: gone(stack.monitor_pid(job)), 2)
    once = stack.cli_job("run", "Again", "-m", "a", "--once")
    assert once.attempts[0].exit_code is None
    assert all(map(gone, talk.pids()))
    stack.cli("up")
