"""Work in the places that a job's diff does not cover: the check's files, ignored ones, other folders."""

import re
from pathlib import Path

import pytest

from depute.review import NeedsConsent
from tests.landing import Project
from tests.stack import until


@pytest.fixture
def project(stack):
    return Project(stack)


def paths(job):
    return [change.path for change in job.changes]


def test_what_only_the_check_wrote_is_not_committed(project):
    checks = project.stack.log()
    job = project.run("Add a", "touch a", land="night", check=f"date +%N > coverage.xml; echo >> {checks}")
    assert project.git("diff", "--name-only", "main", "night") == "a"
    assert (paths(job), checks.read_text()) == (["a"], "\n")
    assert job.notes == [
        f"Left out what only the check wrote: coverage.xml. Copies: {copies_of(project, job)}"
    ]


def copies_of(project, job):
    return project.client.home.job_folder(job.id) / "by-products"


@pytest.mark.slow
def test_a_first_lock_file_lands_and_what_is_left_out_outlasts_the_checkout(project):
    job = project.run("Add a", "touch a", land="night", check="echo 1 | tee uv.lock pins.txt")
    project.run("Next", "touch next")
    assert project.git("diff", "--name-only", "main", "night").split() == ["a", "uv.lock"]
    assert (copies_of(project, job) / "pins.txt").read_text() == "1\n"
    assert "on night, without pins.txt" in project.stack.cli("review").stdout
    assert f"pins.txt. Copies: {copies_of(project, job)}" in project.client.land(job.id).text()


@pytest.mark.slow
def test_a_job_that_made_only_an_ignored_file_is_reported_truly(project):
    in_place = project.run("Report", "echo 1 > a.log", worktree=False)
    assert in_place.cautions[0].text.endswith("changed no file, unless git ignores it.")
    job = project.run("Report", "echo 1 > b.log", land="night")
    assert f"Next: depute apply {job.id} --path PATH" in project.stack.cli("status", job.id).stdout


@pytest.mark.slow
def test_a_lock_file_that_the_user_has_and_does_not_commit_is_not_in_the_way(project):
    project.write({"uv.lock": "mine\n"})
    job = project.run("Add a", "touch a", land="main", check="echo 1 > uv.lock")
    assert (job.review, project.status()) == ("landed", ["?? uv.lock"])


@pytest.mark.slow
def test_a_file_that_a_repair_takes_over_is_no_longer_said_to_be_left_out(project):
    command = "if [ -e expected ]; then echo 2 > expected; fi"
    project.stack.agent("agent", f"shell({command!r}); ok()")
    job = project.run("Add", "true", check="test -e expected || ! echo 1 > expected")
    assert (paths(job), job.notes, copies_of(project, job).exists()) == (["expected"], [], False)


@pytest.mark.slow
def test_a_check_that_passed_on_what_it_had_left_before_does_not_count_for_landing(project):
    job = project.run("Add a", "touch a", land="night", check="test -e marker || ! touch marker")
    assert (job.review, job.not_landed.reason, paths(job)) == ("pending", "check_failed", ["a"])


@pytest.mark.slow
def test_a_follow_up_starts_without_the_checks_files_and_a_stale_one_does_not_stop_landing(project):
    project.write({"stale.xml": "mine\n"})
    first = project.run(
        "Add a", "touch a", check="mkdir -p reports; date +%N | tee stale.xml reports/new.xml"
    )
    second = project.run("Look", "{ cat stale.xml; ls -d reports; } > seen", from_=first.id)
    assert paths(second) == ["a", "seen"]
    copies = copies_of(project, first).rglob("*.xml")
    assert sorted(copy.name for copy in copies) == ["new.xml", "stale.xml"]
    project.client.land(second.id)
    assert (project.show("seen"), project.status()) == ("mine\n", ["?? stale.xml"])


@pytest.mark.slow
def test_what_the_check_makes_of_a_file_that_it_removes_is_committed(project):
    check = "if [ -e note ]; then tr a-z A-Z < note > NEWS; rm note; fi"
    project.run("Add a note", "touch a; echo new > note", land="night", check=check)
    assert project.show("NEWS", "night") == "NEW\n"


@pytest.mark.slow
def test_what_the_check_rewrites_of_a_pending_result_underneath_is_kept(project):
    first = project.run("Add", "echo 1 | tee source generated")
    second = project.run("Edit", "echo 2 > source", after=[first.id], check="cp source generated")
    assert paths(second) == ["generated", "source"]


@pytest.mark.slow
def test_a_file_that_the_user_saves_during_the_check_survives_a_revert(project):
    project.commit({"src/old.py": "1\n"})
    check = project.after_gate("true", project.stack.gate())
    job = project.submit("Add a", "touch a", worktree=False, check=f"touch begun.log; {check}")
    until((project.folder / "begun.log").exists)
    project.write({"notes": "mine\n", "src/mine.py": "mine\n"})
    project.stack.gate().touch()
    job = project.stack.wait(job)
    assert paths(job) == ["a", "src/mine.py"]
    assert job.notes == ["Left out notes, written while the check ran and still in your folder."]
    with pytest.raises(NeedsConsent, match=r"src/mine\.py may be yours"):
        project.client.revert(job.id)
    project.client.revert(job.id, paths=["a"], everything=True)
    assert project.status() == ["?? notes", "?? src/mine.py"]


@pytest.mark.slow
def test_commits_in_a_new_nested_repository_outlast_the_next_job(project):
    project.commit({"lib/code": "1\n"})
    commit = "git -c user.name=A -c user.email=a@example.invalid commit -m Inner"
    job = project.run("Split", f"cd lib; git init; git add .; {commit}")
    project.run("Next", "touch next")
    assert (job.review, [caution.kind for caution in job.cautions]) == ("pending", ["partial_evidence"])
    folder = Path(project.stack.cli("open", job.id).stdout.strip())
    assert project.git("log", "--format=%s", folder=folder / "lib") == "Inner"


@pytest.mark.slow
def test_jobs_in_sibling_folders_of_a_repository_take_turns(new_stack):
    project = Project(stack := new_stack())
    project.commit({"a/code": "1\n", "b/code": "1\n"})
    stack.cli("up", "--workers", "2")
    a, b = ({"workspace": project.folder / name, "worktree": False} for name in "ab")
    command = project.after_gate("git commit -qam Mine", stack.gate())
    first = project.submit("Edit", f"echo 2 > code; {command}", **a)
    until(lambda: project.read("a/code") == "2\n")
    second = project.submit("Reset", "git reset --hard", **b)
    waiting = stack.until_job(second, lambda job: job.waiting and job.waiting.reason == "workspace").waiting
    assert (waiting.subject, list(waiting.jobs)) == (str(project.folder), [first.id])
    stack.gate().touch()
    assert (stack.wait(second).state, project.show("a/code")) == ("succeeded", "2\n")


@pytest.mark.slow
def test_what_a_job_destroys_outside_its_folder_is_named_and_can_be_brought_back(project):
    project.commit({"part/code": "1\n"})
    project.write({"app.txt": "uncommitted\n", "draft": "mine\n"})
    command = "git reset --hard; rm ../draft; echo 2 > code"
    job = project.run("Tidy", command, workspace=project.folder / "part", worktree=False)
    patch, named = re.search(r"but in (\S+): (.*)", job.cautions[0].text).groups()
    assert (paths(job), named) == (["code"], "app.txt, draft")
    with pytest.raises(NeedsConsent, match=r"app\.txt, draft are outside"):
        project.client.revert(job.id)
    project.git("apply", "--reverse", patch)
    assert (project.read("app.txt"), project.read("draft")) == ("uncommitted\n", "mine\n")


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["code", "../app.txt"])
def test_a_failed_jobs_leftovers_do_not_reach_a_job_in_a_sibling_folder(project, broken):
    project.commit({"a/code": "1\n", "b/code": "1\n"})
    a, b = ({"workspace": project.folder / name, "worktree": False, "repairs": 0} for name in "ab")
    check = "! grep -q broken ../a/code ../app.txt"
    project.client.pause()
    project.submit("Break", f"echo broken > {broken}", check=check, **a)
    good = project.submit("Edit", "echo 2 > code", check=check, **b)
    project.client.resume()
    assert (project.stack.wait(good).state, project.read("b/code")) == ("succeeded", "2\n")


@pytest.mark.slow
@pytest.mark.parametrize("work", ["commit", "ignored file"])
def test_work_by_hand_that_no_follow_up_can_take_over_is_saved(project, work):
    first = project.run("Add a", "touch a")
    folder = Path(project.stack.cli("open", first.id).stdout.strip())
    if work == "commit":
        project.git("commit", "--allow-empty", "-m", "Mine", folder=folder)
    else:
        (folder / "notes.log").write_text("mine\n")
    second = project.run("Add b", "touch b", from_=first.id)
    project.stack.cli("gc", second.id)
    assert (project.client.home.data / "saved" / first.conversation / "checkout" / "b").exists()


@pytest.mark.slow
def test_an_ignored_file_that_a_command_overwrites_in_place_is_listed_and_can_be_protected(project):
    project.write({"precious.log": "mine\n", "check.log": "", "other.log": ""})
    options = {"worktree": False, "repairs": 0, "check": "date > check.log"}
    job = project.run("Spoil", "date > precious.log", **options)
    assert [(c.path, c.operation, c.ignored) for c in job.changes] == [("precious.log", "modified", True)]
    assert project.client.revert(job.id, everything=True).text().splitlines() == [
        "Left alone, since their content is not stored:",
        "  precious.log",
    ]
    assert (
        project.run("Spoil", "date > precious.log", protect=["*.log"], **options).failure.kind == "protected"
    )
