"""A batch has a name to list, wait for, retry and cancel by."""

import json

import pytest

from depute import NotFound


def ids(done):
    return [json.loads(line)["id"] for line in done.stdout.splitlines()]


def test_a_batch_is_listed_waited_for_and_retried_by_its_name(stack):
    stack.agent("a", "ok() if launch != 2 else sys.exit(1)")
    first, second = (stack.submit(task, batch="night") for task in ("One", "Two"))
    stack.submit("Apart")
    assert ids(stack.cli("wait", "--batch", "night", "--json", code=1)) == [first.id, second.id]
    assert [job.id for job in stack.client.list(batch="night")] == [second.id, first.id]
    assert [job.id for job in stack.client.list(batch="night", state="failed")] == [second.id]
    assert [job.id for job in stack.client.list(batch="night", search="one")] == [first.id]
    [again] = stack.cli("retry", "--batch", "night").stdout.split()
    assert ids(stack.cli("wait", "--batch", "night", "--json")) == [first.id, again]


def test_cancelling_a_batch_spares_other_jobs_and_its_name_goes_with_its_last_job(stack):
    stack.agent("a")
    stack.client.pause()
    ours, other = stack.submit(batch="night"), stack.submit(batch="day")
    assert ids(stack.cli("cancel", "--batch", "night", "--queued", "--json")) == [ours.id]
    assert stack.client.get(other.id).state == "queued"
    stack.store.jobs.remove([ours.id])
    assert not stack.store.link.send(lambda redis: redis.exists("depute:batch:night"))
    with pytest.raises(NotFound, match="no batch 'night'"):
        stack.client.batch("night")
