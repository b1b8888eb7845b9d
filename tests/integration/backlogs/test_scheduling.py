"""`at` holds a job until its time."""

from datetime import UTC, datetime, timedelta

import pytest

from depute import WaitReason


def soon(seconds):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def test_a_scheduled_job_blocks_nothing_and_only_its_time_releases_it(stack):
    stack.agent("a")
    stack.client.pause()
    first = stack.submit("First")
    held = stack.submit("Held", at="+1h", after=[first.id], priority=9)
    stack.client.resume()
    stack.wait(first)
    stack.client.steer(held.id, "And this")
    stack.client.clear_cooldowns()
    stack.client.move(held.id, "front")
    stack.run("Later")
    assert [launch["prompt"] for launch in stack.launches()] == ["First", "Later"]
    waiting = stack.client.get(held.id).waiting
    assert (waiting.reason, waiting.until) == (WaitReason.SCHEDULED, held.at)

    assert stack.client.cancel(held.id).state == "cancelled"
    assert stack.wait(stack.client.retry(held.id)).at is None


def test_a_time_of_day_is_in_the_zone_of_the_shell_that_submits(stack):
    stack.agent("a")
    stack.client.pause()
    job = stack.cli_job("submit", "Do it", "-m", "a", "--at", "23:00", env={"TZ": "JST-9"})
    assert f"{job.at:%H:%M %Z}" == "14:00 UTC"


def test_jobs_start_at_their_time_and_in_their_order(stack):
    stack.agent("a")
    at = soon(0.5)
    jobs = [stack.wait(job) for job in [stack.submit(task, at=at) for task in "123"]]
    assert [launch["prompt"] for launch in stack.launches()] == ["1", "2", "3"]
    assert all(job.started_at >= at for job in jobs)


@pytest.mark.slow
def test_a_scheduled_job_outlasts_the_stack(new_stack):
    stack = new_stack()
    stack.agent("a")
    job = stack.submit(at=soon(6))
    stack.kill("redis")
    stack.cli("down")
    ended = stack.wait(job)
    assert (ended.state, len(stack.launches())) == ("succeeded", 1)
    assert ended.started_at >= job.at


def test_a_scheduled_job_is_not_counted_as_ahead(stack):
    stack.agent("a")
    stack.client.pause()
    jobs = [stack.submit(f"Task {n}", at=at) for n, at in enumerate(["+1h", None, "+1h", "+2h", None, "+1h"])]
    ahead = [each.ahead for each in stack.store.jobs.obstacles([jobs[1].id, jobs[4].id])]
    assert ahead == [0, 1]


def test_the_summary_names_a_start_only_if_it_is_to_come(stack):
    stack.agent("a")
    (stack.workspace / "TODO.md").write_text("- One")
    submit = ("submit", "--batch", "TODO.md", "-m", "a", "--at")
    assert ", to start at " in stack.cli(*submit, "+2h", "--dry-run").stderr
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    assert stack.cli(*submit, yesterday).stderr == "Queued 1 job in batch TODO.md.\n"
