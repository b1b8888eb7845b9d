"""`last`, and the summary of `depute review`."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from depute import NotFound
from depute.store.glances import STRETCH
from depute.store.keys import Key

AGENT = """
if 'Write' in prompt:
    write(f'{launch}.txt', 'a\\nb\\n')
sys.exit(3) if 'Crash' in prompt else ok('Which **one**?', cost=0.25)
"""


def backdate(stack, job, hours):
    moment = json.dumps((datetime.now(UTC) - timedelta(hours=hours)).isoformat())
    stack.store.link.send(lambda redis: redis.hset(Key.JOB + job.id, "created_at", moment))


@pytest.mark.slow
def test_last_is_this_folders_latest_job_and_only_for_reading(stack):
    (deep := stack.workspace / "src" / "deep").mkdir(parents=True)
    (other := stack.scratch / "workspace2").mkdir()
    stack.configure(trusted=[str(stack.scratch)])
    subprocess.run(["git", "init", "-q"], cwd=stack.workspace, check=True)
    with pytest.raises(NotFound, match="no job yet"):
        stack.client.last(stack.workspace)
    job = stack.run("Write", chain=[stack.agent("a", AGENT)])
    stack.client.pause()
    elsewhere = stack.client.submit_batch([{"task": "x", "workspace": other, "chain": "a"}] * (STRETCH + 1))

    assert stack.client.last(deep).id == job.id
    assert stack.client.last(stack.scratch).id == elsewhere[-1].id
    assert stack.cli_job("status", "last", cwd=deep).id == stack.cli_job("wait", "last").id == job.id
    assert "+++ b/1.txt" in stack.cli("diff").stdout
    assert "→ Write 1.txt\n" in stack.cli("logs").stdout
    assert all(job.id in stack.cli("conversations", "show", *name).stdout for name in ([], ["last"]))
    assert job.id in stack.cli("cancel", "last", code=2).stderr
    stack.cli("wait", code=2)  # Or `depute wait $(depute submit ...)` would pass where nothing was queued.


@pytest.mark.slow
def test_the_night_has_each_conversation_once_and_old_jobs_only_while_they_are_pending(stack):
    stack.agent("a", AGENT)
    old_done, old_pending = stack.run("Write"), stack.run("Write", worktree=True)
    for job in (old_done, old_pending):
        backdate(stack, job, 100)
    asked, failed, retried = stack.run("Ask"), stack.run("Crash"), stack.run("Crash")
    followed = stack.run("Write", worktree=True, batch="b")
    stack.client.pause()
    stack.client.cancel(stack.submit("Never mind", from_=old_pending.id).id)
    retry, follow_up = stack.client.retry(retried.id), stack.submit("More", from_=followed.id)

    night = stack.client.night(stack.workspace)
    assert night.standings == {
        "answered": [asked.id],
        "pending": [old_pending.id],
        "failed": [failed.id],
        "queued": [follow_up.id, retry.id],
    }
    assert (night.since, night.cost_usd) == (asked.created_at, 0.5)
    assert stack.client.night(batch="b").standings == {"queued": [follow_up.id]}
    assert stack.client.night(stack.home).standings == {}

    printed = stack.cli("review").stdout
    assert "0 landed · 1 pending · 1 failed · 1 answered · 2 queued · $0.50\n" in printed
    assert f"! pending   {old_pending.id}  Write  1 file, +2 −0\n" in printed
    assert "\x1b" not in printed
    assert json.loads(stack.cli("review", "--json", "--since", "5d").stdout)["standings"]["done"] == [
        old_done.id
    ]


@pytest.mark.slow
def test_the_hint_to_retry_takes_only_the_failures_that_were_counted(stack):
    stack.agent("a", AGENT)
    stack.run("Crash elsewhere")
    failed = [stack.run("Crash", batch="my night").id for _ in range(4)]
    scope = ("review", "--batch", "my night")
    assert "depute retry $(depute review --batch 'my night' --ids failed)\n" in stack.cli(*scope).stdout
    assert stack.cli(*scope, "--ids", "failed").stdout.split() == failed


@pytest.mark.slow
def test_the_hint_to_merge_goes_once_the_branch_is_merged(stack):
    def git(*words):
        subprocess.run(["git", *words], cwd=stack.workspace, check=True, capture_output=True)

    git("init")
    git("config", "user.name", "A")
    git("config", "user.email", "a@example.invalid")
    git("commit", "--allow-empty", "--message", "Start")
    stack.run("Write", chain=[stack.agent("a", AGENT)], land="night")
    assert "git merge night" in stack.cli("review").stdout
    git("merge", "night")
    assert "git merge" not in stack.cli("review").stdout


def test_an_answer_that_was_dismissed_needs_nobody(stack):
    stack.agent("a", AGENT)
    asked, pending = stack.run("Ask"), stack.run("Write", worktree=True)
    for job in (asked, pending):
        stack.client.dismiss(job.id)
    assert stack.client.night(stack.workspace).standings == {"pending": [pending.id], "done": [asked.id]}


def test_a_follow_up_goes_on_with_its_batch_however_old_that_is(stack):
    stack.agent("a", AGENT)
    first = stack.run("Write", worktree=True, batch="spring")
    follow_up = stack.run("Write more", from_=first.id)
    backdate(stack, first, 100)
    assert stack.client.night(stack.workspace).batches == {follow_up.id: "spring"}


def test_a_long_queue_can_be_left_out_but_for_its_follow_ups(stack, monkeypatch):
    stack.agent("a", AGENT)
    followed, alone = (stack.run("Write", worktree=True) for _ in range(2))
    stack.client.pause()
    follow_up, new = stack.submit(from_=followed.id), stack.submit()
    whole = {"pending": [alone.id], "queued": [follow_up.id, new.id]}
    assert stack.client.night(None, whole_queue=False).standings == whole

    monkeypatch.setattr("depute.operations.night.LONG_QUEUE", 1)

    assert stack.client.night(None).standings == whole
    assert stack.client.night(None, whole_queue=False).standings == whole | {"queued": [follow_up.id]}
