"""No commit that a job makes in a repository below its folder goes unmentioned, or goes with its checkout."""

import subprocess

import pytest

from tests.unit.workspace.scene import git

COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty -m Work"


@pytest.fixture
def project(scene):
    scene.commit({"lib/code": "1\n", "app/code": "1\n", ".gitignore": "out/\n"})
    return scene


def run(scene, command, folder, job="job"):
    scene.begin(job, folder)
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return scene.measure(job, folder)


@pytest.mark.parametrize(
    ("workspace", "command", "named"),
    [
        (".", f"cd lib; git init; echo 2 > code; git add .; {COMMIT}", "lib/.git"),
        (".", f"cd lib; git init; git add .; {COMMIT}", "lib/.git"),
        (".", f"git init empty; cd empty; {COMMIT}", "empty/.git"),
        ("app", f"git init; {COMMIT}", ".git"),
        ("app", f"cd ../lib; git init; touch new; {COMMIT}", "lib/.git"),
    ],
)
def test_a_new_repository_in_a_checkout_is_partial_evidence(project, workspace, command, named):
    found = run(project, command, project.checkout(project.workspace / workspace))
    assert named in found.partial.replace(",", " ").split()


def test_in_place_a_new_repository_is_the_jobs_only_if_it_made_it(project):
    project.run({}, "first")
    git(project.workspace / "app", "init")
    found = run(project, "echo 2 > app/code; echo 2 > lib/code; git init lib", project.workspace)
    assert found.partial == "Not measured: lib/.git (a repository's own data)"


def test_in_place_a_commit_in_a_nested_repository_is_named(project):
    git(project.workspace / "lib", "init")
    assert run(project, f"cd lib; {COMMIT}", project.workspace).submodules_with_work == ["lib"]


def test_commits_in_an_ignored_folder_stay_in_the_checkout(project):
    folder = project.checkout()
    found = run(project, f"git init out/tool; cd out/tool; touch code; {COMMIT}", folder)
    assert (list(found.ignored), found.overflow) == (["out/tool/code"], ["out/tool/.git"])
    assert found.side_work == ["commits in out/tool"]
    assert not run(project, "cd out; git -C tool status; git clone tool copy", folder, "reader").overflow


def test_commits_in_a_linked_worktree_of_the_checkout_are_side_work(project):
    command = f"git worktree add -b topic {project.folder}/linked; cd {project.folder}/linked; {COMMIT}"
    assert run(project, command, project.checkout()).side_work == ["the branch topic"]
