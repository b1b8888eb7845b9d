import subprocess

import pytest

from tests.landing import Project


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_each_file_of_a_diff_can_be_read_alone(web, stack):
    names = ["a.txt", "deep/a.txt", "with b/ space", 'quo"te\n.txt', "中文.txt"]
    folder = stack.workspace / "part"
    for inner in ("deep", "with b"):
        (folder / inner).mkdir(parents=True)
    (folder / "old.txt").write_text("moved\n")
    git(stack.workspace, "init")
    script = f"for n, name in enumerate({names!r}): write(name, f'file {{n}}\\ndiff --git a/x b/x\\n')"
    stack.agent("a", f"{script}\nos.rename('old.txt', 'nëw.txt'); ok()")
    job = stack.run(workspace=folder)

    def patch(**query):
        return web.get(f"/jobs/{job.id}/diff", **query)["patch"]

    parts = [patch(path=name) for name in [*names, "nëw.txt"]]
    assert all(f"+file {number}\n" in parts[number] for number in range(len(names)))
    assert "rename from" in parts[-1]
    assert sorted("".join(parts)) == sorted(patch())
    assert web.api.get(f"/api/jobs/{job.id}/diff?format=patch").content == stack.client.diff(job.id)
    assert web.get(f"/jobs/{job.id}/diff", path="other.txt", status=404)


def test_a_worktree_job_is_applied_reverted_and_restored(web, stack):
    git(stack.workspace, "init")
    git(stack.workspace, "commit", "--allow-empty", "-m", "Start")
    stack.agent("a", "write('a.txt', 'a'); ok()")
    job, file = stack.run(worktree=True), stack.workspace / "a.txt"
    assert web.post(f"/jobs/{job.id}/revert", status=409)
    for action, there in ("apply", True), ("revert", False), ("undo", True):
        assert web.post(f"/jobs/{job.id}/{action}")["changed"] == ["a.txt"]
        assert file.exists() == there


@pytest.mark.slow
def test_several_results_are_listed_discarded_and_applied_in_part(web, stack):
    stack.agent("a", "write(f'file{launch}', ''); write(f'other{launch}', ''); ok()")
    one, two, three = (stack.run(worktree=True).id for _ in range(3))
    web.post(f"/jobs/{three}/discard")
    assert [job["id"] for job in web.get("/jobs", pending=True)] == [two, one]
    done = web.post(f"/jobs/{one}/apply", {"also": [two], "paths": ["file1", "file2"]})
    assert (done["changed"], done["kept"]) == (["file1", "file2"], ["other1", "other2"])


def test_a_revert_that_needs_consent_says_which_changes_are_in_doubt(web, stack):
    stack.agent("a", "shell('echo whose > a.txt'); ok()")
    job = stack.run()
    error = web.api.post(f"/api/jobs/{job.id}/revert").json()["error"]
    assert (error["kind"], error["paths"], "-whose" in error["patch"]) == ("needs_consent", ["a.txt"], True)
    assert web.post(f"/jobs/{job.id}/revert", {"everything": True})["changed"] == ["a.txt"]


@pytest.mark.slow
def test_landing_answers_before_the_agent_has_mended(web, stack):
    project = Project(stack)
    a, b = (project.run(f"Add {name}", f"echo {name} >> CHANGELOG.md") for name in "ab")
    done = web.api.post(f"/api/jobs/{a.id}/land", json={"also": [b.id], "onto": "night"}).json()
    assert ([job["id"] for job in done["landed"]], done["mending"][0]["mends"]) == ([a.id], b.id)
    assert stack.client.wait(done["mending"][0]["id"], timeout=40).commit == project.tip("night")
    assert web.api.post(f"/api/jobs/{b.id}/revert").json()["branch"] == "night"
    assert project.show("CHANGELOG.md", "night") == "# Changes\na\n"


def test_a_dry_run_answers_as_the_action_then_does_and_changes_nothing(web, stack):
    project = Project(stack)
    job = project.run("Add two", "echo a > a.txt; echo b > b.txt")
    project.write({"b.txt": "b\n"})
    for verb in "apply", "revert", "undo":
        before = project.status(), project.get(job).review
        plan = web.post(f"/jobs/{job.id}/{verb}", {"dry_run": True})
        assert (project.status(), project.get(job).review) == before
        assert plan == web.post(f"/jobs/{job.id}/{verb}")
        assert plan["changed"] == (["a.txt"] if verb == "apply" else ["a.txt", "b.txt"])
    assert web.post(f"/jobs/{job.id}/apply", {"dry_run": True, "mend": True}, status=400)
