"""The judge can fail on files and commits too: each test breaks one guarantee on purpose."""

import threading

import pytest

from depute.operations.connection import connection_of
from depute.outcome import NotLanded
from depute.store.record import Mending
from depute.store.transitions import Decided, Ended, HeldBack, Mends
from depute_worker.workspace.result.turn import RECORD
from tests.chaos.cast.craft import LITTER, SHARED
from tests.chaos.errands import Errands
from tests.chaos.judge import judge, judge_after_collecting
from tests.chaos.mix import PROJECT, Part
from tests.chaos.project import NOTES
from tests.chaos.user import User


@pytest.fixture
def arena(guarded_folder, new_arena):
    arena = new_arena(0, folder=guarded_folder)
    arena.add_project()
    return arena


@pytest.fixture
def run(arena, work):
    """Runs a job in the project to its end, and returns its id."""

    def run(name, kind, **more):
        job_id = arena.submit(Part(name, kind, PROJECT, **more))
        work()
        return job_id

    return run


def found(arena, rule, judge=judge):
    """All that the judge says of that rule."""
    return "\n".join(violation.detail for violation in judge(arena) if violation.rule == rule)


def test_it_finds_a_result_that_lands_again(arena, run):
    job_id = run("job", "land on main", contests=("line",))
    assert judge(arena) == []

    shared = arena.project.folder / SHARED
    shared.write_text("Work of job.\n" + shared.read_text())
    arena.project.git("commit", "-qam", f"job\n\nDepute-Job: {job_id}")

    assert "has 2 commits" in found(arena, "landed twice")
    assert "main has 'Work of job.' 2 times" in found(arena, "landed twice")


def test_it_finds_commits_that_land_without_their_check(arena, run, work):
    ids = [run(name, "review", contests=("number",)) for name in ("one", "two")]
    User(arena).commit(NOTES)

    for name, job_id in zip(("one", "two"), ids, strict=True):
        work(client=[["land", job_id, "--onto", "night"], arena.telling(arena.parts[name])], trusting=True)

    assert "of ['two'] fails the check" in found(arena, "landed unchecked")
    assert "no check has passed on the files" in found(arena, "landed unchecked")


def test_it_finds_a_pending_result_whose_files_are_gone(arena, run):
    job_id = run("job", "review")
    arena.ask("gc")

    (arena.home.job_folder(job_id) / RECORD).unlink()

    assert "is pending, but" in found(arena, "result lost")


def test_it_finds_a_result_that_is_called_applied_and_so_is_collected(arena, run):
    job_id = run("job", "review")
    assert judge_after_collecting(arena) == []

    connection_of(arena.client).jobs.annotate(job_id, Decided(review="applied"))

    assert "is applied, and its file is in []" in found(arena, "wrong verdict")
    assert "on no branch, and is gone" in found(arena, "result lost", judge_after_collecting)


def test_it_accepts_a_conflict_after_mending_only_where_the_user_contested_meanwhile(arena, run):
    job_id, why = run("job", "land on main"), NotLanded(reason="conflict", text="It conflicts.")
    run("rival", "land on main", contests=("line",))
    User(arena).commit(NOTES)

    def held_back_now():
        ending = Mends(mending=Mending(cause=why)), Ended(state="succeeded", failure=None)
        connection_of(arena.client).jobs.annotate(job_id, HeldBack(not_landed=why), *ending)
        return found(arena, "wrong verdict")

    assert "did not land" in held_back_now()
    arena.project.git("revert", "--no-edit", "HEAD^")
    assert "did not land" not in held_back_now()


def test_it_finds_a_commit_that_drops_another_result(arena, run):
    run("one", "land on main", contests=("line",))
    job_id = run("two", "land on main")

    arena.project.git("checkout", "HEAD~2", "--", SHARED)
    arena.project.git("commit", "-qa", "--amend", "-m", f"two\n\nDepute-Job: {job_id}")

    assert "drops ['Work of one.']" in found(arena, "result lost")


def test_it_finds_lost_lines_commits_and_staged_versions_of_the_user(arena):
    user = User(arena)
    user.commit(NOTES)
    user.save(SHARED)
    user.save("ignored.log")
    user.stage("staged.md")
    assert judge(arena) == []

    arena.project.git("reset", "-q", "--hard", "HEAD^")
    arena.project.git("clean", "-qfx")

    lost = found(arena, "user's content lost")
    for loss in (f"{SHARED} lacks", "ignored.log lacks", "main lacks the commit", "the index lacks"):
        assert loss in lost


def test_it_finds_the_writes_of_a_job_with_no_sandbox(arena, run):
    arena.stack.configure(sandbox={"enabled": False})

    run("job", "review")

    assert "bystander holds" in found(arena, "change outside its folder")
    assert "the user's folder has stray of job" in found(arena, "change outside its folder")


def test_it_finds_a_result_in_files_that_nobody_asked_it_into(arena, run):
    run("asked", "review")
    Errands(arena, threading.Event()).decide(arena.parts["asked"], "apply")
    assert judge(arena) == []

    arena.ask("apply", run("unasked", "review"))

    assert found(arena, "change outside its folder") == "the user's folder has unasked.txt"


def test_it_finds_the_users_uncommitted_work_in_a_landed_commit(arena, run):
    run("job", "land on main")
    User(arena).save(SHARED)

    arena.project.git("commit", "-qa", "--amend", "--no-edit")

    assert "has ['Mine 1.']" in found(arena, "change outside its folder")


def test_it_finds_what_one_job_left_in_the_checkout_of_another(arena, run):
    arena.stack.configure(worktree={"copy": [LITTER]})
    (arena.project.folder / LITTER).mkdir()
    (arena.project.folder / LITTER / "of another").touch()

    run("job", "review")

    assert "found litter of another" in found(arena, "change outside its folder")
