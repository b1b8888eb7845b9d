"""Finding jobs by the words of their tasks and by their folder, in Redis and in the archive."""

import pytest

from depute.errors import BadInput
from depute.store import search
from tests.integration.stack.test_archive import archive_all

TASKS = [
    "Mend the export\n\nIts QUOTING breaks on Straße.\n导出订单时乱码",
    "Mend the import\n\nQuoting again, and encodings.",
    "Speed up the export\n\nBreaks on large files.",
]


@pytest.fixture
def jobs(stack):
    stack.client.pause()
    (stack.workspace / "api2").mkdir()
    folders = [stack.workspace, stack.workspace / "api2", stack.workspace]
    chain = [stack.agent("a")]
    return [stack.submit(task, chain=chain, workspace=at) for task, at in zip(TASKS, folders, strict=True)]


@pytest.mark.parametrize("archived", [(), (0, 2), (0, 1, 2)])
def test_words_are_found_anywhere_in_the_task_and_in_any_order(stack, jobs, archived, monkeypatch):
    monkeypatch.setattr(search, "STRETCH", 2)
    for index in archived:
        stack.client.cancel(jobs[index].id)
    archive_all(stack)

    def found(words, **more):
        return [
            jobs.index(job)
            for hit in stack.client.list(search=words, **more)
            for job in jobs
            if job.id == hit.id
        ]

    assert found("quoting") == [1, 0]
    assert found("breaks  EXPORT") == [2, 0]
    assert found("strasse") == found("订单") == found(jobs[0].id[:5]) == [0]
    assert found("quoting large") == found("quoting", pending=True) == []
    assert found("api2 encodings") == [1]
    assert found("2 mend") == []
    assert found("breaks", limit=1) == [2]
    assert found("breaks", before=jobs[2].number) == [0]
    assert found("quoting", workspace=stack.workspace / "api2") == [1]
    assert found("breaks", state="cancelled") == ([2, 0] if archived else [])


def test_an_archived_jobs_words_leave_redis(stack, jobs):
    stack.client.cancel(jobs[0].id)
    archive_all(stack)
    entries = stack.store.link.send(lambda redis: redis.zrange("depute:search", 0, -1))
    assert [b"quoting" in entry for entry in entries] == [False, True, False]


def test_a_workspace_includes_its_subfolders_and_not_its_namesakes(stack, jobs):
    for state in None, "queued":
        assert len(stack.client.list(workspace=stack.workspace, state=state)) == 3
        assert len(stack.client.list(workspace="/", state=state)) == 3
        assert [job.id for job in stack.client.list(workspace=stack.workspace / "api2", state=state)] == [
            jobs[1].id
        ]
        assert stack.client.list(workspace=stack.workspace / "ap", state=state) == []


def test_too_many_words_are_refused(stack):
    with pytest.raises(BadInput, match="up to 50 words"):
        stack.client.list(search=" ".join(map(str, range(51))))


def test_the_words_of_a_job_of_format_1_are_entered_when_it_is_weighed(stack, jobs):
    def as_in_format_1(redis):
        [entry] = redis.zrange("depute:search", 0, 0)
        redis.zrem("depute:search", entry)
        redis.zadd("depute:search", {entry.partition(b"\0")[0]: jobs[0].number})
        redis.delete("depute:weighed")

    stack.store.link.send(as_in_format_1)
    archive_all(stack)
    assert [job.id for job in stack.client.list(search="quoting breaks")] == [jobs[0].id]
