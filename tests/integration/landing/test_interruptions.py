"""Landing while the user saves a file, or while more dies than the process that lands."""

import signal
import subprocess
import sys
import threading

import pytest

from depute.errors import Unreachable
from depute.store.jobs import Jobs
from depute_worker.workspace.landing import working_copy
from tests.landing import LINES
from tests.stack import kill, until

pytestmark = pytest.mark.slow
EDIT = "sed -i 's/line 2$/two/' app.txt; touch added"
EDITED = LINES.replace("line 2\n", "two\n")
#: `depute land`, in a power cut that takes its git too.
POWER_CUT = """
import os, signal, sys
from depute import Client
from depute_worker.workspace.landing import working_copy

working_copy.follow = lambda *_, **__: os.killpg(0, signal.SIGKILL)
Client().land(sys.argv[1])
"""


def save_after_each_plan(project, monkeypatch, saves):
    clashes = working_copy._staged_clashes

    def save_meanwhile(*args):
        if saves:
            project.write({"app.txt": saves.pop(0)})
        return clashes(*args)

    monkeypatch.setattr(working_copy, "_staged_clashes", save_meanwhile)


def test_a_save_while_the_files_follow_the_branch_is_merged(project, monkeypatch):
    job = project.run("Edit", EDIT)
    save_after_each_plan(project, monkeypatch, [LINES + "mine\n"])
    assert project.client.land(job.id).landed
    assert (project.read("app.txt"), project.status()) == (EDITED + "mine\n", [" M app.txt"])


def test_such_a_save_of_the_same_lines_leaves_none_of_the_result_behind(project, monkeypatch):
    job = project.run("Edit", EDIT)
    save_after_each_plan(project, monkeypatch, [LINES.replace("line 2\n", "mine\n")])
    [held] = project.client.land(job.id).pending
    assert (held.not_landed.reason, project.status()) == ("uncommitted_work", [" M app.txt"])


def test_a_file_that_is_saved_again_and_again_makes_the_branch_busy(project, monkeypatch):
    job = project.run("Edit", EDIT)
    save_after_each_plan(project, monkeypatch, [f"{LINES}{number}\n" for number in range(100)])
    [held] = project.client.land(job.id).pending
    assert (held.not_landed.reason, project.status()) == ("busy", [" M app.txt"])


def test_it_waits_for_a_git_of_the_user_that_has_the_branch_for_a_moment(project, monkeypatch):
    job, lock = project.run("Edit", EDIT), project.folder / ".git/refs/heads/main.lock"
    lock.touch()
    annotate = Jobs.annotate

    def let_go_soon(*args):
        threading.Timer(1, lock.unlink, [True]).start()
        monkeypatch.undo()
        return annotate(*args)

    monkeypatch.setattr(Jobs, "annotate", let_go_soon)  # The commit is noted just before the move.
    assert project.client.land(job.id).landed


@pytest.mark.parametrize("hook", ["pre-commit", "post-commit"])
def test_a_commit_whose_monitor_is_killed_is_made_afresh(project, hook):
    reached = project.stack.log("reached")
    project.hook(hook, f"[ -s {reached} ] || {{ touch .git/index.lock; echo yes > {reached}; sleep 600; }}")
    job = project.submit("Edit", EDIT, land="main")
    until(reached.read_text)
    kill(project.stack.monitor_pid(job, "land-commit"))
    job = project.stack.wait(job)
    assert (job.not_landed, project.subjects(), len(job.attempts)) == (None, ["Edit"], 1)


def cut_the_power(project, job):
    done = subprocess.run([sys.executable, "-c", POWER_CUT, job.id], start_new_session=True)
    assert done.returncode == -signal.SIGKILL
    return project.folder / ".git/refs/heads/main.lock"


def test_the_locks_that_its_own_git_left_in_a_power_cut_stop_no_landing(project):
    job = project.run("Edit", EDIT)
    assert cut_the_power(project, job).exists()
    assert project.client.land(job.id).landed
    assert list((project.folder / ".git").rglob("*.lock")) == []


def test_the_lock_of_any_other_git_is_left_alone(project):
    job = project.run("Edit", EDIT)
    lock = cut_the_power(project, job)
    lock.write_text(f"{project.tip()}\n")
    [held] = project.client.land(job.id).pending
    assert "main.lock" in held.not_landed.text
    assert lock.exists()


def test_a_revert_that_died_after_its_commit_is_finished_whatever_came_since(project, monkeypatch):
    job = project.run("Edit", EDIT, land="main")
    annotate = Jobs.annotate

    def die_once_reverted(*args):
        if project.tip() != job.commit:
            raise Unreachable("Redis is gone.")
        return annotate(*args)

    with monkeypatch.context() as patch:
        patch.setattr(Jobs, "annotate", die_once_reverted)
        with pytest.raises(Unreachable):
            project.client.revert(job.id)
    reverting = project.tip()
    tip = project.commit({"app.txt": LINES.replace("line 2\n", "mine\n")})
    assert project.client.revert(job.id).commit == reverting
    assert (project.get(job).review, project.tip()) == ("reverted", tip)


def test_a_check_that_is_killed_every_time_blames_neither_the_work_nor_its_agent(project):
    job = project.run("Add a", "touch a", check="test ! -e moved || kill -9 $PPID", sandbox=False)
    project.commit({"moved": ""})

    [held] = project.client.land(job.id).pending

    assert (held.id, held.not_landed.reason, len(project.stack.launches())) == (job.id, "error", 1)
