"""Landing on a branch that is checked out, among the user's uncommitted work."""

import pytest

from tests.landing import LINES, Project

slow = pytest.mark.slow
EDIT = "sed -i 's/line 2$/two/' app.txt"


@slow
def test_uncommitted_work_stays_uncommitted_even_in_the_same_file(project):
    project.write({"app.txt": LINES + "mine\n", "staged.txt": "mine\n"})
    project.git("add", "staged.txt")
    job = project.run("Edit", f"{EDIT}; touch new")
    assert project.client.land(job.id).landed
    assert project.show("app.txt") == LINES.replace("line 2\n", "two\n")
    assert project.read("app.txt") == project.show("app.txt") + "mine\n"
    assert project.status() == [" M app.txt", "A  staged.txt"]
    assert project.git("reflog", "-1", "--format=%gs") == f"depute: job {job.id}"


@slow
@pytest.mark.parametrize("work", ["same lines", "staged", "untracked", "ignored"])
def test_what_would_be_overwritten_keeps_the_result_pending(project, work):
    job = project.run("Edit", f"{EDIT}; echo theirs > new")
    mine = {"same lines": LINES.replace("line 2\n", "mine\n"), "staged": LINES + "mine\n"}
    name = "app.txt" if work in mine else "new"
    project.write({name: mine.get(work, "mine\n"), ".git/info/exclude": "new\n" * (work == "ignored")})
    if work == "staged":
        project.git("add", name)
    before = (project.tip(), project.status(), project.read(name))
    [held] = project.client.land(job.id).pending
    assert (held.not_landed.reason, held.not_landed.paths) == ("uncommitted_work", [name])
    assert (project.tip(), project.status(), project.read(name)) == before
    assert len(project.stack.launches()) == 1


@slow
@pytest.mark.parametrize("command", ["echo more >> draft", "mv draft final", "sed -i s/mine/ours/ app.txt"])
def test_a_result_that_builds_on_uncommitted_work_does_not_commit_it(project, command):
    project.write({"draft": LINES, "app.txt": LINES + "mine\n"})
    job = project.run("Build on it", command)
    [held] = project.client.land(job.id, onto="night").pending
    assert (held.not_landed.reason, project.git("branch", "--list", "night")) == ("uncommitted_work", "")
    project.commit({"draft": LINES, "app.txt": LINES + "mine\n"})
    assert project.client.land(job.id).landed


@slow
def test_a_linked_worktree_follows_its_branch(project):
    linked = project.stack.scratch / "linked"
    project.git("worktree", "add", "-q", "-b", "night", linked)
    (linked / "CHANGELOG.md").write_text("mine\n")
    assert project.run("Edit", EDIT, land="night").review == "landed"
    assert (linked / "app.txt").read_text() == project.show("app.txt", "night") != LINES
    assert (project.status(linked), project.status()) == ([" M CHANGELOG.md"], [])
    held = project.run("Log", "echo entry >> CHANGELOG.md", land="night")
    assert (held.not_landed.reason, (linked / "CHANGELOG.md").read_text()) == ("uncommitted_work", "mine\n")


@slow
def test_a_branch_that_is_being_rebased_is_left_alone(project):
    job = project.run("Add a", "touch a")
    tip = project.commit({"b": ""})
    project.git("-c", "sequence.editor=sed -i 1s/pick/edit/", "rebase", "-q", "-i", "HEAD~")
    [held] = project.client.land(job.id, onto="main").pending
    assert (held.not_landed.reason, project.tip()) == ("busy", tip)
    project.git("rebase", "--continue")
    assert project.client.land(job.id).landed[0].not_landed is None


@slow
def test_a_locked_index_leaves_the_files_and_the_branch_as_they_were(project):
    job = project.run("Edit", EDIT)
    project.write({".git/index.lock": ""})
    [held] = project.client.land(job.id).pending
    assert "index.lock" in held.not_landed.text
    assert (project.subjects(), project.read("app.txt")) == ([], LINES)


@slow
def test_an_applied_result_lands_and_stays_landed(project):
    job = project.run("Edit", f"{EDIT}; touch new")
    project.client.apply(job.id)
    assert project.client.land(job.id).landed
    assert project.status() == []
    project.client.apply(job.id)
    assert project.get(job).review == "landed"


@slow
def test_a_job_in_place_lands_only_if_its_changes_are_plainly_its_own(project):
    mixed = project.run("Edit", EDIT, worktree=False)
    assert project.client.land(mixed.id).pending[0].not_landed.reason == "uncommitted_work"
    script = """
        call = tool_start("Write", file_path=os.path.abspath("new"), content="x")
        os.system("printf x > new")
        tool_end(call)
        ok()
    """
    project.stack.agent("writer", script)
    own = project.stack.run("Write", chain=["writer"])
    assert project.client.land(own.id).landed
    assert (project.subjects(), project.status()) == (["Write"], [" M app.txt"])


@slow
def test_a_job_waits_to_land_while_another_edits_the_folder(new_stack):
    project = Project(stack := new_stack())
    stack.cli("up", "--workers", "2")
    gate = stack.gate()
    editing = project.submit("Edit", project.after_gate("touch b", gate), worktree=False)
    stack.until_job(editing, lambda job: job.attempts)
    job = project.submit("Add a", "touch a", land="main")
    stack.until_job(job, lambda job: job.waiting and job.waiting.reason == "workspace")
    gate.touch()
    assert stack.wait(job).review == "landed"
    assert [change.path for change in stack.wait(editing).changes] == ["b"]


@slow
def test_untracked_settings_for_agents_are_in_every_checkout_and_in_no_commit(project):
    project.write({".claude/settings.json": "mine\n"})
    job = project.run("Extend", "echo more >> .claude/settings.json", land="night")
    assert (job.not_landed.reason, project.git("branch", "--list", "night")) == ("uncommitted_work", "")


def test_what_a_killed_write_left_in_the_users_folder_reaches_no_job(project):
    project.write({"docs/.depute-draft": "", "docs/mine.txt": "Mine\n"})
    job = project.run("List", "ls -A docs > seen.txt")
    project.client.apply(job.id)
    assert project.read("seen.txt") == "mine.txt\n"
