"""What may be queued, in which order it runs, and what bad input is told."""

import hashlib
import json
import os
import pty
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from depute.errors import BadInput, Forbidden
from tests.stack import until


def test_a_prompt_of_a_megabyte_arrives_whole_and_only_on_stdin(stack):
    stack.agent(
        "hasher",
        """
        import hashlib
        assert "needle" not in repr(sys.argv) + repr(os.environ)
        ok(hashlib.sha256(prompt.encode()).hexdigest())
        """,
    )
    task = "needle é " * 120_000
    job = stack.cli_job("run", "-", "-m", "hasher", input=task)
    assert job.answer == hashlib.sha256(task.encode()).hexdigest()


def test_context_and_acceptance_reach_the_agent_as_they_were_at_submission(stack):
    stack.agent("a")
    notes = stack.scratch / "notes.md"
    notes.write_bytes(b"\xef\xbb\xbfuse tabs\r\n")
    stack.client.pause()
    job = stack.submit("Tidy up", context=[notes], acceptance=["tests pass"], effort="high")
    notes.unlink()
    stack.client.resume()
    assert stack.wait(job).state == "succeeded"
    prompt = stack.launches()[0]["prompt"]
    assert ">\nuse tabs\n" in prompt
    assert "- tests pass" in prompt


def test_racing_submissions_with_one_key_make_one_job(stack):
    stack.agent("a")
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: stack.submit(key="nightly"), range(8)))
    stack.wait(jobs[0])
    assert len({job.id for job in jobs}) == len(stack.launches()) == 1
    assert stack.submit(key="nightly").state == "succeeded"
    until(lambda: not list(stack.home.glob("environments/*")))
    with pytest.raises(BadInput, match="different task"):
        stack.submit("Something else", key="nightly")


@pytest.mark.slow
def test_jobs_run_by_priority_then_age_and_can_be_moved(stack):
    stack.agent("a")
    stack.cli("pause")
    jobs = {
        name: stack.submit(name, priority=5 * (name == "urgent")) for name in ("1", "2", "3", "4", "urgent")
    }
    assert "paused" in stack.client.get(jobs["1"].id).waiting_for
    stack.cli("move", jobs["4"].id[:6])
    stack.cli("move", jobs["1"].id, "--back")
    stack.cli("cancel", jobs["3"].id)
    stack.cli("resume")
    stack.cli("wait", *(job.id for job in jobs.values()), code=1)
    assert [launch["prompt"] for launch in stack.launches()] == ["4", "urgent", "2", "1"]


def test_a_batch_as_people_save_it_is_queued_in_order(stack):
    stack.agent("a")
    batch = stack.scratch / "batch.jsonl"
    batch.write_bytes(
        b'\xef\xbb\xbf{"Task": "one"}\r\n\r\n  {"task": "two", "Model": "a:big", "mode": "ASK"}\r\n'
    )
    ids = stack.cli("submit", "--batch", batch, "-m", "a").stdout.split()
    jobs = [json.loads(line) for line in stack.cli("wait", *ids, "--json").stdout.splitlines()]
    assert [(job["task"], job["chain"], job["mode"]) for job in jobs] == [
        ("one", ["a"], "agent"),
        ("two", ["a:big"], "ask"),
    ]


@pytest.mark.parametrize(
    ("args", "given", "cause"),
    [
        (["  "], None, "task: is empty"),
        (["x", "-C", "nowhere"], None, "is not a folder"),
        (["x", "-C", ".."], None, "depute trust "),
        (["x", "-m", "nosuch:model"], None, "unknown backend 'nosuch'"),
        (["x", "-m", "pi:one, claude:two"], None, "Repeat -m"),
        (["Add", "CSV"], None, "in quotes"),
        (["x", "--time-limit", "soon"], None, "not a duration"),
        (["x", "--context", "missing.md"], None, "Cannot read missing.md"),
        (["x", "--after", "zzz"], None, "no job 'zzz'"),
        (["x", "--priority", "high"], None, "priority"),
        (["-"], "x" * (4 * 2**20 + 1), "over 4 MiB"),
        (["-"], "a\0b", "NUL"),
        (["--batch", "-"], '{"task": "fine"}\n\n{"task": \n', "line 3"),
        (["--batch", "-"], '{"task": "fine"}\n{"task": "x", "colour": 1}\n', "line 2: colour: unknown key"),
        (["--batch", "-"], '{"task": "a", "key": "k"}\n{"task": "b", "key": "k"}\n', "different task"),
        (["--batch", "-"], "[" * 100_000, "nested too deeply"),
        (["--batch", "-"], "\n", "holds no task"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_exits_2_with_the_cause_and_queues_nothing(stack, args, given, cause):
    stack.agent("a")
    assert cause in stack.cli("submit", *args, input=given or "", code=2).stderr
    assert stack.client.list() == []
    assert not list(stack.home.glob("environments/*"))


@pytest.mark.slow
def test_a_broken_config_names_its_key_and_the_worker_keeps_the_last_good_one(stack):
    stack.agent("a")
    stack.run()
    stack.client.pause()
    job = stack.submit()
    stack.configure(limits={"stall": "whenever"})
    assert "limits.stall" in stack.cli("submit", "x", code=2).stderr
    stack.kill()
    stack.client.resume()
    assert stack.wait(job).state == "succeeded"


def test_with_no_cli_installed_it_says_how_to_get_one(stack, monkeypatch):
    monkeypatch.setattr("depute.config.backends.USUAL_FOLDERS", ())
    monkeypatch.setenv("PATH", str(stack.scratch))
    with pytest.raises(BadInput, match="npm install"):
        stack.client.submit("x", workspace=stack.workspace)


@pytest.mark.parametrize("mute", [False, True], ids=["refused", "mute"])
@pytest.mark.slow
def test_an_unreachable_redis_exits_3_without_showing_its_password(stack, mute):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if mute:
            server.listen()
        url = f"redis://:hunter2hunter2@127.0.0.1:{server.getsockname()[1]}/0"
        error = stack.cli("submit", "x", env={"DEPUTE_REDIS_URL": url}, code=3).stderr
    assert "127.0.0.1" in error
    assert "hunter2" not in error


def test_a_terminal_is_asked_once_for_trust(stack):
    stack.agent("a")
    (folder := stack.scratch / "new").mkdir()
    ours, theirs = pty.openpty()
    with stack.spawn("submit", "x", "-C", folder, stdin=theirs, stderr=theirs) as command:
        asked = b""
        while b"[y/N]" not in asked:
            asked += os.read(ours, 1000)
        os.write(ours, b"y\n")
        assert command.wait() == 0
    os.close(ours), os.close(theirs)
    (folder / "below").mkdir()
    assert stack.cli_job("run", "x", "-C", folder / "below").state == "succeeded"


def test_the_worker_enforces_trust_too(stack):
    stack.agent("a")
    stack.client.pause()
    job = stack.submit()
    stack.configure(trusted=[])
    stack.client.resume()
    assert stack.wait(job).failure.kind == "untrusted"
    assert stack.launches() == []


def test_a_link_out_of_a_trusted_folder_is_not_trusted(stack):
    stack.agent("a")
    (stack.workspace / "out").symlink_to(stack.scratch)
    with pytest.raises(Forbidden):
        stack.submit(workspace=stack.workspace / "out")


def test_retry_takes_every_recent_failure_once_and_relinks_dependents(stack):
    stack.agent("a", "ok() if launch > 2 else sys.exit(1)")
    first, other = stack.submit("first"), stack.submit("other")
    second = stack.wait(stack.submit("second", after=[first.id]))
    assert second.failure.kind == "dependency_failed"
    stack.wait(other)
    ids = stack.cli("retry", "--failed", "--since", "12h").stdout.split()
    again = stack.client.wait_many(ids, timeout=40).jobs
    assert [(job.retry_of, job.state) for job in again] == [
        (old.id, "succeeded") for old in (first, other, second)
    ]
    assert again[2].after == [again[0].id]
    assert stack.cli("retry", "--failed").stdout == ""


def test_an_undecodable_message_is_set_aside_and_the_worker_goes_on(stack):
    stack.agent("a")
    stack.client.pause()
    broken, sound = stack.submit(), stack.submit()

    def corrupt(redis):
        redis.hset(f"depute:job:{broken.id}", "attempts", b"\xff{")
        lane = redis.hget(f"depute:job:{sound.id}", "_lane")
        redis.zadd(b"depute:lane:" + lane, {b"\xff../not an id": 0})

    stack.store.link.send(corrupt)
    stack.client.resume()
    assert stack.wait(sound).state == "succeeded"
    assert "cannot be read" in stack.cli("status", broken.id, code=1).stderr
    assert stack.store.jobs.counts()["failed"] == 2
    stack.store.link.send(lambda redis: redis.zremrangebyscore("depute:state:failed", 0, 0))
    assert stack.store.jobs.running() == []


def test_a_job_that_cannot_be_retried_is_named_and_does_not_hold_up_the_rest(stack):
    stack.agent("a", "sys.exit(1)")
    (folder := stack.workspace / "gone").mkdir()
    orphan, other = stack.run(workspace=folder), stack.run()
    folder.rmdir()
    done = stack.cli("retry", "--failed")
    assert f"Job {orphan.id}: The workspace" in done.stderr
    assert stack.client.get(done.stdout.strip()).retry_of == other.id


def test_every_queued_job_can_be_cancelled_at_once(stack):
    stack.agent("a")
    stack.client.pause()
    assert "paused" in stack.cli("submit", "x").stderr
    stack.submit()
    stack.cli("cancel", "--queued")
    assert [job.state for job in stack.client.list()] == ["cancelled"] * 2
