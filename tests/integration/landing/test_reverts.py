"""Taking a landed result back."""

import asyncio

import pytest

from depute import AsyncClient, Conflict

slow = pytest.mark.slow


@slow
def test_a_landed_result_is_taken_back_by_a_checked_commit(project):
    job = project.run(
        "Add a", "touch a; sed -i 's/line 2$/two/' app.txt", land="night", check="test -e a -o ! -e b"
    )
    project.git("merge", "-q", "night")
    project.commit({"b": "", "app.txt": project.read("app.txt") + "more\n"})
    with pytest.raises(Conflict, match="add --all"):
        project.client.revert(job.id)
    project.git("rm", "-q", "b")
    project.git("commit", "-qm", "Drop b")
    assert "Reverted by commit" in project.stack.cli("revert", job.id).stdout
    assert project.git("log", "-1", "--format=%B").strip().split("\n\n") == [
        *('Revert "Add a"', f"This reverts commit {job.commit}.", f"Depute-Reverts: {job.id}")
    ]
    assert (project.get(job).review, project.get(job).commit, project.status()) == ("reverted", None, [])
    assert project.read("app.txt") == project.show("app.txt", "night~") + "more\n"
    assert project.client.land(job.id).landed[0].commit == project.tip()


@slow
def test_reverting_a_turn_takes_back_those_that_share_its_commit(project):
    first = project.run("Add a", "touch a")
    second = project.run("Add b", "touch b", from_=first.id)

    async def land():
        async with AsyncClient(project.client) as client:
            return await client.land(second.id)

    assert asyncio.run(land()).landed[0].commit == project.get(first).commit
    assert project.client.revert(first.id).changed == ["a", "b"]
    assert [project.get(job).review for job in (first, second)] == ["reverted", "reverted"]


@slow
def test_a_reverted_turn_stays_reverted_when_later_ones_land(project):
    first = project.run("Add a", "touch a", land="main")
    second = project.run("Add b", "touch b", from_=first.id)
    project.client.revert(first.id)
    assert project.run("Add c", "touch c", from_=second.id).review == "landed"
    assert (project.get(first).review, project.git("ls-files", "a", "b", "c")) == ("reverted", "b\nc")
