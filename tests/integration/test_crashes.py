"""Killing each part of depute, and finding the true outcome afterwards."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from depute_worker.process.run import Run
from tests.stack import gone, kill, kinds, until


def mid_run(stack, then="ok('The answer.')", **options):
    """A job whose agent has started a tool, and waits for the gate."""
    stack.agent(
        "a",
        f"call = tool_start('Bash', command='make'); wait_for({str(stack.gate())!r}); tool_end(call); {then}",
    )
    job = stack.submit(**options)
    return stack.until_job(job, lambda job: job.last_action)


def ending(stack, job):
    return until(lambda: Run(stack.client.home.run_folder(job.id, 1)).ending)


@pytest.mark.slow
def test_a_live_run_is_followed_on_however_often_its_worker_is_killed(stack):
    job = mid_run(stack, chain=["a", "a:other"])
    waiting = stack.submit(chain=[stack.agent("b")], priority=9, mode="ask")
    for count in (1, 2):
        stack.kill()
        until(lambda: len(stack.events(job, "reattached")) == count)  # noqa: B023
    assert stack.launches("b") == []
    stack.gate().touch()
    job = stack.wait(job)
    assert (job.answer, job.attempts[0].exit_code, len(stack.launches("a"))) == ("The answer.", 0, 1)
    types = [event.type for event in stack.events(job) if event.type != "reattached"]
    assert types == ["started", "tool_start", "tool_end", "text", "usage", "finished"]
    assert stack.wait(waiting).state == "succeeded"


@pytest.mark.parametrize(("then", "state", "code"), [("ok()", "succeeded", 0), ("sys.exit(7)", "failed", 7)])
def test_a_run_that_ended_while_the_stack_was_down_is_completed_from_disk(stack, then, state, code):
    sent = stack.scratch / "sent"
    stack.configure(notify={"command": ["sh", "-c", f"cat >> {sent}"]})
    job = mid_run(stack, then)
    assert f"job {job.id} is left running" in stack.cli("down").stdout
    stack.gate().touch()
    ending(stack, job)
    job = stack.wait(job)
    assert (job.state, job.attempts[0].exit_code, len(stack.launches())) == (state, code, 1)
    assert until(lambda: sent.exists() and sent.read_text().count(f"{job.id}:finished")) == 1


@pytest.mark.slow
def test_a_run_that_died_with_its_machine_goes_on_in_its_conversation_with_its_edits(stack):
    stack.agent(
        "a", "(write('half.py', 'x'), tool_start('Bash', command='make'), hang()) if launch == 1 else ok()"
    )
    job = stack.until_job(stack.submit(chain=["a", "a:other"]), lambda job: "make" in (job.last_action or ""))
    for pid in [
        *map(stack.pid, ("supervisor", "worker-1", "redis")),
        stack.monitor_pid(job),
        stack.launches()[0]["pid"],
    ]:
        kill(pid)
    job = stack.cli_job("wait", job.id)
    assert (kinds(job), [change.path for change in job.changes]) == (["lost", None], ["half.py"])
    _, again = stack.launches()
    assert again["resumed"] == job.attempts[0].conversation_id
    assert "cut off by a crash or a restart" in again["prompt"]


@pytest.mark.slow
def test_a_job_goes_on_from_its_files_if_a_power_cut_took_the_unsynced_output(stack):
    stack.agent("a", "(write('half.py', 'x'), hang()) if launch == 1 else ok()")
    job = stack.submit()
    until(lambda: stack.events(job, "tool_end"))
    stack.cli("down")
    kill(stack.monitor_pid(job))
    folder = stack.client.home.run_folder(job.id, 1)
    (folder / "stdout").write_bytes(b"")
    for name in ("journal", "clock"):
        with (folder / name).open("ab") as file:
            file.write(bytes(4096))
    assert kinds(stack.wait(job)) == ["lost", None]
    assert "- half.py (added)" in stack.launches()[1]["prompt"]


def test_a_shutdown_that_ends_the_agent_before_its_monitor_looks_is_no_crash(stack):
    stack.agent("a", "(say('On it.'), hang()) if launch == 1 else ok()")
    job = stack.submit()
    until(lambda: stack.events(job, "text"))
    monitor = stack.monitor_pid(job)
    os.kill(monitor, signal.SIGSTOP)
    os.kill(monitor, signal.SIGTERM)
    kill(stack.launches()[0]["pid"], signal.SIGTERM)
    os.kill(monitor, signal.SIGCONT)
    assert kinds(stack.wait(job)) == ["lost", None]


def lose(stack, job, run):
    """Kill a run's monitor, once its command has printed something."""
    printed = stack.client.home.run_folder(job.id, run) / "stdout"
    until(lambda: printed.exists() and printed.stat().st_size)
    kill(stack.monitor_pid(job, run))


@pytest.mark.parametrize(("driver", "losses"), [("claude", 3), ("command", 1)])
def test_a_job_stays_lost_at_the_third_time_or_if_its_backend_cannot_resume(stack, driver, losses):
    stack.agent("a", "say('On it.'); hang()", driver=driver)
    job = stack.submit(chain=["a", "a:other"])
    for run in range(1, losses + 1):
        lose(stack, job, run)
    assert kinds(stack.wait(job)) == ["lost"] * losses


@pytest.mark.parametrize(("option", "run"), [("check", "1-check"), ("setup", "setup")])
def test_a_lost_check_or_set_up_command_is_run_again_without_the_agent(stack, option, run):
    stack.agent("a")
    log = stack.log()
    command = f"echo ran | tee -a {log}; [ $(wc -l < {log}) = 2 ] || sleep 3600"
    stack.configure(
        sandbox={"writable": [str(log)]}, worktree={"setup": command} if option == "setup" else {}
    )
    job = stack.submit(**{"check": command} if option == "check" else {"worktree": True})
    until(log.read_text)
    lose(stack, job, run)
    assert (kinds(stack.wait(job)), log.read_text()) == ([None], "ran\nran\n")


@pytest.mark.slow
def test_accepted_jobs_survive_the_death_of_every_process(stack):
    stack.agent("a")
    stack.client.pause()
    jobs = [stack.submit(str(n)) for n in range(3)]
    for pid in [*map(stack.pid, ("supervisor", "redis", "worker-1"))]:
        kill(pid)
    stack.cli("resume")
    assert [stack.wait(job).state for job in jobs] == ["succeeded"] * 3


def test_killing_redis_disturbs_neither_the_agent_nor_a_waiter(stack):
    job = mid_run(stack)
    with stack.spawn("wait", job.id, "--json") as waiter:
        stack.kill("redis")
        stack.gate().touch()
        assert json.loads(waiter.stdout.read())["answer"] == "The answer."
    assert len(stack.launches()) == 1


@pytest.mark.slow
def test_a_new_supervisor_watches_over_what_the_old_one_started(stack):
    stack.agent("a")
    stack.run()
    worker = stack.pid()
    stack.kill("supervisor")
    stack.run()
    assert [each.pid for each in stack.client.status().workers] == [worker]
    kill(worker)
    until(lambda: [each for each in stack.client.status().workers if each.pid != worker])


@pytest.mark.slow
def test_a_signal_to_the_workers_process_group_spares_the_agent(stack):
    job = mid_run(stack)
    os.killpg(stack.pid(), signal.SIGKILL)
    stack.gate().touch()
    assert stack.wait(job).answer == "The answer."


STRAGGLERS = """
stubborn = subprocess.Popen(["sh", "-c", "trap '' TERM; while :; do sleep 1; done"])
daemon = ["sh", "-c", "sleep 3600 >/dev/null & echo $!"]
escaped = subprocess.run(daemon, start_new_session=True, stdout=subprocess.PIPE)
say(f"{stubborn.pid} {int(escaped.stdout)}")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux hands a daemon to the monitor.")
@pytest.mark.parametrize("end", ["exit", "cancel", "time limit", "monitor killed"])
def test_no_process_of_an_attempt_is_left_when_the_next_starts(stack, end):
    stack.agent("a", STRAGGLERS + ("ok()" if end == "exit" else "hang() if launch == 1 else ok()"))
    job = stack.submit(time_limit=2 if end == "time limit" else 60)
    pids = until(lambda: stack.events(job, "text"))[0].text.split()[:2]
    stack.agent("b", f"ok(str([os.path.exists(f'/proc/{{p}}/cwd') for p in {pids}]))")
    following = stack.submit(chain=["b"])
    if end == "cancel":
        stack.client.cancel(job.id)
    elif end == "monitor killed":
        kill(stack.monitor_pid(job))
    assert stack.wait(following).answer == "[False, False]"
    assert all(gone(int(pid)) for pid in pids)
    expected = {"exit": None, "cancel": "cancelled", "time limit": "timeout", "monitor killed": "lost"}
    assert kinds(stack.wait(job))[0] == expected[end]


@pytest.mark.slow
def test_a_reused_process_id_is_never_signalled(stack):
    job = mid_run(stack)
    stack.cli("down")
    kill(stack.monitor_pid(job))
    kill(stack.launches()[0]["pid"])
    with subprocess.Popen(["sleep", "3600"]) as bystander:
        started = stack.client.home.run_folder(job.id, 1) / "started"
        started.write_text(json.dumps(json.loads(started.read_text()) | {"monitor": bystander.pid}))
        for lock in stack.home.glob("stack/*.lock"):
            lock.write_text(str(bystander.pid))
        stack.cli("down")
        assert stack.cli_job("cancel", job.id).ended
        alive = bystander.poll() is None
        bystander.kill()
    assert alive


@pytest.mark.slow
def test_the_time_limit_holds_with_no_worker_alive(stack):
    job = mid_run(stack, time_limit=3)
    stack.cli("down")
    assert ending(stack, job).stopped == "timeout"
    assert stack.wait(job).failure.kind == "timeout"


@pytest.mark.slow
def test_a_stall_that_no_worker_saw_is_reported_late_and_once(stack):
    stack.configure(limits={"stall": 2})
    job = mid_run(stack)
    stack.cli("down")
    run = Run(stack.client.home.run_folder(job.id, 1))
    since = run.awake_seconds()
    until(lambda: run.awake_seconds() > since + 2.5)
    stack.gate().touch()
    ending(stack, job)
    assert stack.wait(job).state == "succeeded"
    assert sum("Bash make" in alert.text for alert in stack.events(job, "stalled")) == 1


@pytest.mark.slow
def test_a_stall_is_not_reported_again_after_a_restart(stack):
    stack.configure(limits={"stall": 0.5})
    job = stack.until_job(mid_run(stack), lambda job: job.stalled and "Bash" in job.alerts[-1].text)
    stack.kill()
    until(lambda: stack.events(job, "reattached"))
    assert stack.client.get(job.id).stalled
    stack.gate().touch()
    assert not stack.wait(job).stalled
    assert sum("Bash make" in alert.text for alert in stack.events(job, "stalled")) == 1


def test_a_repeated_message_launches_nothing(stack):
    def repeat(redis):
        lane = redis.hget(f"depute:job:{job.id}", "_lane")
        redis.zadd(b"depute:lane:" + lane, {job.id: 0})
        redis.zadd("depute:lanes", {lane: 0})
        redis.publish("depute:doorbell", "")

    job = mid_run(stack)
    stack.store.link.send(repeat)
    stack.gate().touch()
    stack.wait(job)
    stack.store.link.send(repeat)
    stack.run(chain=[stack.agent("b")])
    assert len(stack.launches("a")) == len(stack.events(job, "finished")) == 1


@pytest.mark.slow
def test_a_parked_job_wakes_after_a_restart_of_redis(stack):
    stack.agent("a", "usage_limit(time.time() + 3) if launch == 1 else ok()")
    job = stack.until_job(stack.submit(), lambda job: job.parked_until)
    stack.kill("redis")
    assert stack.wait(job).state == "succeeded"
    assert job.parked_until.timestamp() <= stack.launches()[1]["at"] <= time.time()


@pytest.mark.slow
def test_a_run_folder_that_cannot_be_read_fails_its_job_and_stops_its_agent(stack):
    job = mid_run(stack)
    (stack.client.home.run_folder(job.id, 1) / "plan.json").write_text("{")
    stack.kill()
    assert kinds(stack.wait(job)) == ["internal"]
    assert gone(stack.launches()[0]["pid"])
