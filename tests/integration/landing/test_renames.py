"""Landing and reverting go on across renames."""

import pytest

from tests.landing import LINES

pytestmark = pytest.mark.slow


def rename(project, old, new):
    project.git("mv", old, new)
    project.git("commit", "-qm", "Rename")


def test_a_change_follows_its_file_without_the_agent_and_so_does_its_revert(project):
    job = project.run("Extend", "echo more >> app.txt; touch a", check="grep -r more .")
    rename(project, "app.txt", "moved.txt")
    assert project.client.land(job.id).landed
    assert (project.read("moved.txt"), len(project.stack.launches())) == (f"{LINES}more\n", 1)
    rename(project, "moved.txt", "again.txt")
    project.client.revert(job.id, everything=True)
    assert (project.read("again.txt"), project.status()) == (LINES, [])


def test_a_follow_up_finds_the_file_that_its_first_turn_made(project):
    job = project.run("Add", "seq 20 > new.txt; git add -A; git commit -m Add", land="main")
    rename(project, "new.txt", "moved.txt")
    assert project.run("Extend", "echo more >> new.txt", from_=job.id).review == "landed"
    assert (project.read("moved.txt")[-8:], len(project.stack.launches())) == ("20\nmore\n", 2)


def test_a_result_lands_after_one_that_was_committed_by_hand_and_then_renamed(project):
    first = project.run("Add", "seq 20 > new.txt; true")
    second = project.run("Go on", "touch more", after=[first.id])
    project.client.apply(first.id)
    project.git("add", "new.txt")
    project.git("commit", "-qm", "By hand")
    rename(project, "new.txt", "moved.txt")
    assert project.client.land(second.id).landed


def test_a_conflict_in_a_renamed_file_is_marked_under_its_new_name(project):
    job = project.run("Extend", "echo more >> app.txt")
    rename(project, "app.txt", "moved.txt")
    project.commit({"moved.txt": f"{LINES}mine\n"})
    assert project.client.land(job.id).landed
    assert "app.txt is now moved.txt" in project.stack.launches()[-1]["prompt"]
    assert (project.read("moved.txt"), project.status()) == (f"{LINES}mine\nmore\n", [])


def test_a_new_file_in_a_renamed_folder_is_moved_there_for_the_agent_to_see(project):
    project.commit({"app/src/old.txt": LINES})
    job = project.run("Add", "echo new > src/new.txt", workspace=project.folder / "app")
    rename(project, "app/src", "app/lib")
    assert project.client.land(job.id).landed
    assert "where it belongs:\n- lib/new.txt" in project.stack.launches()[-1]["prompt"]
    assert project.git("show", "--name-only", "--format=") == "app/lib/new.txt"
