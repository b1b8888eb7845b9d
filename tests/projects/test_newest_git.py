"""What only a recent git has: hooks in its config, reftable, and the defaults that it plans for 3.0."""

import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from depute_worker.workspace.git.objects import EMPTY_TREE, REGULAR, put
from depute_worker.workspace.result.commits import Refs, RepositoryChange
from depute_worker.workspace.travel.stand_in import StandIn
from tests.integration.landing.test_interruptions import EDIT, cut_the_power
from tests.landing import LINES, Project

GIT = Path(__file__).parents[2] / ".tools" / "git" / "bin" / "git"


@pytest.fixture
def project(new_stack):
    stack = new_stack()
    (programs := stack.folder / "bin").mkdir()
    defaults = "GIT_DEFAULT_HASH=sha256 GIT_DEFAULT_REF_FORMAT=reftable"
    (programs / "git").write_text(f'#!/bin/sh\n{defaults} exec {GIT} "$@"\n')
    (programs / "git").chmod(0o755)
    stack.env["PATH"] = f"{programs}:{stack.env['PATH']}"
    with mock.patch.dict(os.environ, stack.env):
        made = Project(stack)
        assert (len(made.tip()), (made.folder / ".git/reftable").is_dir()) == (64, True)
        yield made


def add_hook(project, event, command, *scope):
    project.git("config", *scope, f"hook.my-{event}.event", event)
    project.git("config", *scope, f"hook.my-{event}.command", command)


def test_a_result_lands_and_is_taken_back(project):
    job = project.run("Edit", f"{EDIT}; git commit -qam Mine", land="main", check="true")
    assert (job.not_landed, project.subjects(), project.status()) == (None, ["Mine"], [])
    project.client.revert(job.id)
    assert project.git("diff", "HEAD~2") == ""


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_a_commit_hook_of_the_config_runs_once_and_can_refuse(project, scope):
    log = project.stack.log()
    add_hook(project, "pre-commit", f"echo ran >> {log}; test ! -e bad", scope)
    assert project.run("Good", "touch good", land="main").not_landed is None
    assert log.read_text() == "ran\n"
    assert project.run("Bad", "touch bad", land="main", repairs=0).not_landed.reason == "hook_failed"
    assert project.subjects() == ["Good"]


def test_deputes_own_commands_run_no_hook_of_the_config(project):
    log = project.stack.log()
    for event in ("reference-transaction", "post-index-change", "post-checkout"):
        add_hook(project, event, f"echo {event} >> {log} #")
    assert project.run("Edit", EDIT, land="main").not_landed is None
    assert log.read_text() == ""


def test_a_refused_landing_does_not_spoil_the_next(project):
    job = project.run("Edit", "sed -i 's/^line 2$/agent/' app.txt")
    project.write({"app.txt": LINES.replace("line 2\n", "mine\n")})
    assert project.client.land(job.id).pending[0].not_landed.reason == "uncommitted_work"
    project.git("restore", "app.txt")
    assert project.client.land(job.id).landed


def test_the_lock_that_a_power_cut_left_is_removed_and_no_other(project):
    job, lock = project.run("Edit", EDIT), project.folder / ".git/reftable/tables.list.lock"
    cut_the_power(project, job)
    assert lock.exists()
    assert project.client.land(job.id).landed

    job = project.run("More", "touch more")
    cut_the_power(project, job)
    shutil.copy(lock, other := lock.with_name("other"))
    other.replace(lock)
    assert project.client.land(job.id).pending
    assert lock.exists()


def test_nothing_lands_in_the_middle_of_a_cherry_pick(project):
    project.git("switch", "-qc", "side")
    project.commit({"CHANGELOG.md": "side\n"})
    project.git("switch", "-q", "main")
    project.commit({"CHANGELOG.md": "main\n"})
    job = project.run("Edit", "touch new")
    assert subprocess.run(["git", "cherry-pick", "side"], cwd=project.folder, capture_output=True).returncode
    assert project.client.land(job.id).pending[0].not_landed.reason == "busy"


def test_a_commit_in_another_worktree_is_not_the_jobs(project, tmp_path):
    project.git("worktree", "add", "-qb", "mine", tmp_path / "other")
    before = Refs.of(project.folder)
    project.git("commit", "--allow-empty", "-m", "Mine", folder=tmp_path / "other")
    assert RepositoryChange.since(before, project.folder).branches == {}


def test_sent_code_is_unpacked(project, tmp_path):
    stand_in = StandIn(tmp_path / "received")
    with stand_in.locked() as objects:
        tree = objects.write_tree(EMPTY_TREE, put("a.txt", REGULAR, b"sent"))
        stand_in.hold(objects, objects.git.line("commit-tree", "-m", "Sent", tree), "main", tree, {})
    assert (project.git("show", "HEAD:a.txt", folder=stand_in.top), project.status(stand_in.top)) == (
        "sent",
        [],
    )
