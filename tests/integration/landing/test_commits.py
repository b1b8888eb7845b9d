"""What lands, and what the commit is like."""

import json
import os
import shutil
import subprocess

import pytest

from depute import BadInput
from depute_worker.workspace import space
from tests.stack import folder_outside_tmp, until

slow = pytest.mark.slow


def test_a_job_lands_one_checked_commit_on_a_new_branch_and_touches_nothing_else(project):
    project.write({"app.txt": "draft\n", "notes.txt": "mine\n"})
    checks, start = project.stack.log(), project.tip()
    job = project.run("Add a", "cat app.txt > a.txt", land="night", check=f"echo ran >> {checks}")
    assert (job.state, job.review, job.landed_on, job.not_landed) == ("succeeded", "landed", "night", None)
    assert job.commit == project.tip("night")
    assert project.git("log", "-1", "--format=%an|%ce|%P|%B", "night").strip() == (
        f"Owner|owner@example.invalid|{start}|Add a\n\nDepute-Job: {job.id}"
    )
    assert project.show("a.txt", "night") == project.show("app.txt")
    assert checks.read_text() == "ran\n"  # It had passed on just those files.
    assert (project.tip(), project.status()) == (start, [" M app.txt", "?? notes.txt"])
    assert project.client.list(pending=True) == []


@slow
def test_those_that_can_land_do_and_the_rest_say_why(project):
    check = "! { test -e b && test -e c; }"
    a, b, c = (project.run(f"Add {name}", f"touch {name}", check=check) for name in "abc")
    asked = project.run("Which one?", "true")
    done = project.stack.cli("land", c.id, a.id, b.id, asked.id, "--repairs", "0", "--json", code=1)
    found = {name: [job["id"] for job in jobs] for name, jobs in json.loads(done.stdout).items()}
    assert found == {"landed": [a.id, b.id], "pending": [c.id], "mending": [], "unchanged": [asked.id]}
    assert (project.get(c).review, project.get(c).not_landed.reason) == ("pending", "check_failed")
    assert (project.subjects(), project.status()) == (["Add a", "Add b"], [])
    again = project.client.land(a.id)
    assert (again.landed[0].commit, project.subjects()) == (project.tip("main~"), ["Add a", "Add b"])


@slow
def test_a_full_disk_is_named_and_no_agent_is_asked_to_mend_it(project, monkeypatch):
    full = project.stack.gate("full")
    job = project.run("Add a", "touch a", check=f"test ! -e {full}")
    full.touch()
    with monkeypatch.context() as patch:
        patch.setattr(space, "FULL_DISK_BYTES", 2**62)
        [held] = project.client.land(job.id).pending
    assert held.not_landed.reason == "error"
    assert held.not_landed.text.startswith("No space left on device. Free some, and land it again.")
    full.unlink()
    assert [landed.id for landed in project.client.land(job.id).landed] == [job.id]


@slow
def test_what_one_check_leaves_behind_does_not_reach_the_next(project):
    check = "test ! -e built.log && touch built.log && git add -f built.log && git rm -q --cached built.log"
    jobs = [project.run(f"Add {name}", f"touch {name}", check=check) for name in "ab"]
    assert len(project.client.land(*(job.id for job in jobs), repairs=0).landed) == 2
    assert project.git("ls-files").split() == [".gitignore", "CHANGELOG.md", "a", "app.txt", "b"]


@slow
def test_the_agents_commits_become_one_with_their_messages_and_without_the_users_draft(project):
    project.write({"draft.txt": "mine\n"})
    job = project.run(
        "Task",
        "touch a; git add -A; git commit -m 'Add a' -m 'Why: because'; touch b; git add b;"
        " git commit -m 'Add b' -m 'Co-authored-by: A <a@example.invalid>'; touch c",
    )
    project.client.land(job.id)
    assert project.git("log", "-1", "--format=%B").strip().split("\n\n") == [
        *("Add a", "Why: because", "Add b"),
        f"Co-authored-by: A <a@example.invalid>\nDepute-Job: {job.id}",
    ]
    assert project.git("show", "--name-only", "--format=").split() == ["a", "b", "c"]
    assert project.status() == ["?? draft.txt"]


@slow
def test_modes_links_renames_odd_names_and_line_endings_land_as_git_would_commit_them(project):
    project.commit({".gitattributes": "*.bat text eol=crlf\n", "folder/file": "x\n"})
    job = project.run(
        "# Reshape",
        "mv app.txt moved.txt; chmod +x moved.txt; ln -s moved.txt link; rm -r folder; echo y > folder;"
        " printf 'a\\r\\n' > run.bat; touch ':(glob)*' \"$(printf 'caf\\351')\"",
        land="main",
    )
    assert (job.review, project.status(), project.subjects()[-1]) == ("landed", [], "# Reshape")
    modes = dict(line.split("\t")[::-1] for line in project.git("ls-tree", "main").split("\n"))
    assert [modes[name][:6] for name in ("moved.txt", "link", "folder")] == ["100755", "120000", "100644"]
    assert project.git("cat-file", "-s", "main:run.bat") == "2"
    assert (project.folder / "run.bat").read_bytes() == b"a\r\n"
    assert {":(glob)*", '"caf\\351"'} <= modes.keys()


@slow
def test_a_file_that_the_result_has_git_ignore_is_not_committed_or_checked(project):
    job = project.run("Keys", "echo .env >> .gitignore; echo secret > .env", land="night")
    assert project.git("show", "--name-only", "--format=", job.commit) == ".gitignore"
    needy = project.run(
        "Needy", "echo gen >> .gitignore; touch gen", land="night", check="cat gen", repairs=0
    )
    assert (needy.review, needy.not_landed.reason) == ("pending", "check_failed")


@slow
def test_commits_are_signed_as_the_users_are(project):
    key = project.stack.scratch / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingkey": key, "commit.gpgsign": "true"}.items():
        project.git("config", name, value)
    job = project.run("Signed", "touch a", land="night")
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", job.commit)
    key.unlink()
    project.hook("pre-commit", "true")
    unsigned = project.run("Unsigned", "touch b", land="night")
    assert (unsigned.not_landed.reason, len(unsigned.attempts)) == ("error", 1)
    assert project.subjects("night") == ["Signed"]


@slow
def test_hooks_run_in_the_sandbox_and_the_check_sees_what_they_committed(project):
    with folder_outside_tmp() as outside:
        project.git("config", "core.hooksPath", ".hooks")
        project.write({".git/info/exclude": ".hooks\n"})
        formats = "tr a-z A-Z < a > A && mv A a && echo new >> app.txt && git add a app.txt; touch stray"
        project.hook("pre-commit", f"touch {outside}/escaped; {formats}", ".hooks")
        project.hook("commit-msg", 'echo "On: $(git branch --show-current)" >> "$1"', ".hooks")
        seen = project.stack.log()
        job = project.run("Add a", "echo low > a", land="main", check=f"cat a >> {seen}; test ! -e stray")
        assert os.listdir(outside) == []
    assert (job.review, seen.read_text()) == ("landed", "low\nLOW\n")
    assert (project.read("a"), project.read("app.txt")[-4:], project.status()) == ("LOW\n", "new\n", [])
    assert "On: main" in project.git("log", "-1", "--format=%B")


@slow
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="It needs git-lfs.")
def test_an_lfs_file_lands_as_a_pointer_with_its_object(project):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    job = project.run(
        "Models", "echo new > new.bin; echo more >> old.bin", land="main", check="grep new new.bin"
    )
    assert project.show("new.bin").startswith("version https://git-lfs")
    assert (project.read("old.bin"), project.status()) == ("old\nmore\n", [])
    for name in ("old.bin", "new.bin"):
        (project.folder / name).unlink()
    project.git("checkout", ".")
    assert project.read("new.bin") == "new\n"
    project.client.revert(job.id, everything=True)
    assert (project.read("old.bin"), project.status()) == ("old\n", [])


@slow
def test_a_job_in_a_subfolder_lands_there_after_its_set_up(project):
    project.commit({"lib/x": "x\n"})
    project.stack.configure(worktree={"setup": "ls > files.log"})
    job = project.run("Add y", "touch y", workspace=project.folder / "lib", check="test -e x -a -e files.log")
    assert project.client.land(job.id).landed
    assert (project.git("show", "--name-only", "--format="), project.status()) == ("lib/y", [])


@slow
def test_a_weakened_check_or_a_failure_waits_for_a_person(project):
    project.commit({"check.sh": "test ! -e bad\n"})
    weak = project.run("Weaken", "echo true > check.sh", land="night", check="sh check.sh")
    failed = project.run("Break", "touch bad", land="night", check="sh check.sh", repairs=0)
    stashed = project.run("Stash", "echo x >> app.txt; git stash; touch a", land="night")
    found = [(job.state, job.review, job.not_landed.reason) for job in (weak, failed, stashed)]
    assert found == [
        ("succeeded", "pending", "check_changed"),
        ("failed", "pending", "job_failed"),
        ("succeeded", "pending", "side_work"),
    ]
    assert project.git("branch", "--list", "night") == ""
    done = project.client.land(weak.id, stashed.id, onto="night")
    assert ([job.id for job in done.landed], project.subjects("night")[1:]) == (
        [weak.id],
        ["Weaken", "Stash"],
    )
    assert (project.get(stashed).review, project.get(stashed).commit) == ("pending", project.tip("night"))


@slow
def test_a_follow_up_lands_only_what_it_adds_and_a_dependent_job_sees_what_landed(project):
    first = project.run("Add a", "echo 1 > a", land="night")
    second = project.run("Extend a", "echo 2 >> a", from_=first.id)
    assert (project.subjects("night"), project.show("a", "night")) == (["Add a", "Extend a"], "1\n2\n")
    assert [project.get(job).commit for job in (first, second)] == [
        project.tip("night~"),
        project.tip("night"),
    ]
    assert project.run("Held", "echo 3 >> a", from_=second.id, land="").review == "pending"
    copy = project.run("Copy a", "cp a b", after=[first.id])
    assert [change.path for change in copy.changes] == ["b"]
    assert project.client.land(copy.id).pending[0].not_landed.reason == "dependency"
    assert project.client.land(copy.id, onto="night").landed


@slow
def test_when_somebody_moves_the_branch_during_the_check_it_starts_again(project):
    checks = project.stack.log()
    job = project.run(
        "Add b", "touch b", check=f"git log -1 --format=%s HEAD~ >> {checks}; test ! -e wait || sleep 1"
    )
    project.commit({"wait": ""}, "First by hand")
    checks.write_text("")
    command = project.stack.spawn("land", job.id)
    until(checks.read_text)
    project.commit({"other": ""}, "Second by hand")
    assert command.wait(30) == 0
    assert checks.read_text() == "First by hand\nSecond by hand\n"
    assert (project.subjects(), project.status()) == (["First by hand", "Second by hand", "Add b"], [])


@slow
def test_a_cancel_during_the_landings_check_lands_nothing(project):
    gate = project.stack.gate()
    job = project.submit(
        "Add a", project.after_gate("touch a", gate), land="main", check="test ! -e new || sleep 60"
    )
    project.stack.until_job(job, lambda job: job.attempts)
    tip = project.commit({"new": ""})
    gate.touch()
    project.stack.until_job(
        job, lambda job: job.attempts[0].judged and job.waiting and job.waiting.reason == "check"
    )
    project.client.cancel(job.id)
    job = project.stack.wait(job)
    assert (job.state, job.review, project.tip()) == ("cancelled", "pending", tip)


def test_what_cannot_land_is_refused_before_an_agent_runs(project):
    project.git("branch", "fix/csv")
    refusals = [
        ({"land": "two words"}, "cannot be a branch's name"),
        ({"land": "-x"}, "cannot be a branch's name"),
        ({"land": "fix"}, "beside fix/csv"),
        ({"land": "night", "worktree": False}, "need a worktree"),
        ({"pr": True}, "no remote"),
    ]
    for options, message in refusals:
        with pytest.raises(BadInput, match=message):
            project.stack.submit(**options)
    project.write({".depute/config.toml": '[job]\nland = "main"\n'})
    with pytest.raises(BadInput, match="only whoever submits"):
        project.stack.submit()
    shutil.rmtree(project.folder / ".depute")
    shutil.rmtree(project.folder / ".git")
    with pytest.raises(BadInput, match="no git repository"):
        project.stack.submit(land="night")


@slow
@pytest.mark.parametrize("sandbox", [True, False])
def test_a_job_can_neither_land_nor_submit_a_job_that_does(project, sandbox):
    project.stack.configure(allow_nested=True)
    pending, landed = project.run("Pending", "touch a"), project.run("Landed", "touch b", land="night")
    said, here = project.stack.log(), f"-C {project.folder} -m agent"
    tries = [
        f"land {pending.id}",
        f"submit Go {here} --land night",
        f"submit Go {here} --pr",
        f"submit Go --from {landed.id}",
        f"retry {landed.id}",
        f"revert {landed.id}",
    ]
    project.run("Try", "; ".join(f"depute {each} 2>> {said}" for each in tries), sandbox=sandbox)
    assert ["cannot" in line for line in said.read_text().splitlines()] == [True] * len(tries)
    assert (len(project.client.list()), project.subjects("night"), project.subjects()) == (3, ["Landed"], [])


@slow
def test_a_killed_worker_re_attaches_to_the_landings_check(project):
    stack, checks = project.stack, project.stack.log()
    started, gate = stack.gate("started"), stack.gate()
    check = f"test ! -e new || {{ echo ran >> {checks}; {project.after_gate('true', gate)}; }}"
    job = project.submit("Add a", project.after_gate("touch a", started), land="main", check=check)
    stack.until_job(job, lambda job: job.attempts)
    project.commit({"new": ""})
    started.touch()
    until(checks.read_text)
    stack.kill()
    gate.touch()
    assert stack.wait(job).commit == project.tip()
    assert (checks.read_text(), project.subjects(), project.status()) == ("ran\n", ["By hand", "Add a"], [])


@slow
def test_a_job_whose_repository_has_gone_fails_before_its_agent_starts(project):
    project.client.pause()
    job = project.submit("Add a", "touch a", land="night")
    shutil.rmtree(project.folder / ".git")
    project.client.resume()
    assert (project.stack.wait(job).failure.kind, project.stack.launches()) == ("setup_failed", [])


@slow
def test_a_result_whose_files_are_gone_is_not_taken_for_landed(project):
    job = project.run("Add a", "touch a")
    shutil.rmtree(project.client.home.job_folder(job.id))
    [held] = project.client.land(job.id).pending
    assert (held.review, held.not_landed.reason) == ("pending", "error")


@slow
def test_a_hook_that_formats_and_refuses_gets_the_files_staged_again(project):
    project.hook("pre-commit", "sed -i 's/ *$//' a; git diff --quiet")
    job = project.run("Add a", "echo 'a  ' > a", land="main", repairs=0)
    assert (job.review, project.show("a"), project.status()) == ("landed", "a\n", [])


@slow
def test_a_hook_that_stages_everything_commits_none_of_the_users_untracked_settings(project):
    project.write({"CLAUDE.md": "mine\n", ".claude/commands/a [b]*.md": "mine\n"})
    project.hook("pre-commit", "touch made; git add -A")
    project.run("Add a", "touch a", land="night")
    assert project.git("diff", "--name-only", "main", "night").split() == ["a", "made"]


@slow
def test_a_branch_that_was_merged_goes_on_from_the_one_it_was_made_from(project):
    project.run("First night", "touch a", land="night")
    project.commit({"monday": ""}, "Monday")
    project.run("Not merged yet", "test ! -e monday && touch b", land="night")
    project.git("merge", "-q", "--no-edit", "night")
    project.commit({"tuesday": "new\n"}, "Tuesday")
    project.git("switch", "-qc", "feature")
    project.commit({"feature": ""})
    project.run("Second night", "cp tuesday c", land="night")
    assert (project.tip("night^"), project.show("c", "night")) == (project.tip("main"), "new\n")
    project.run("On main", "touch d", land="main")
    assert project.subjects()[-2:] == ["Tuesday", "On main"]


@slow
@pytest.mark.parametrize("worktree", [True, False])
def test_a_job_after_an_uncommitted_result_sees_it_and_lands_once_that_is_committed(project, worktree):
    first = project.run("Add a", "echo a > a", worktree=worktree)
    if worktree:
        project.client.apply(first.id)
    second = project.run("Add b", "cp a b", after=[first.id], land="main")
    assert (second.not_landed.reason, project.subjects()) == ("dependency", [])
    project.commit({"a": "a\n"})
    assert project.client.land(second.id).landed
    assert project.run("Add c", "cp a c", after=[first.id], land="main").review == "landed"
    assert project.show("b") == project.show("c") == "a\n"


@slow
def test_an_ignored_file_that_the_agent_committed_is_not_dropped_unseen(project):
    job = project.run("Add", "touch a b.log c.log; git add -f a b.log; git commit -m Add", land="main")
    assert (job.review, job.not_landed.reason) == ("pending", "side_work")
    assert "hold the ignored file b.log, which" in job.not_landed.text


@slow
def test_the_report_of_a_pending_result_names_the_branch_that_it_was_meant_for(project):
    job = project.run("Add a", "touch a", land="night", check="false", repairs=0)
    assert f"depute land {job.id} --onto night" in project.stack.cli("status", job.id, code=None).stdout


@slow
@pytest.mark.parametrize("command", ["mkdir -p out/empty; touch out/a", "rm out/empty/last"])
def test_a_check_that_needs_an_empty_folder_is_run_on_the_commit(project, command):
    if command.startswith("rm"):
        project.commit({"out/empty/last": ""})
    job = project.run("Add", command, land="night", check="ls -d out/empty", repairs=0)
    assert job.not_landed.reason == "check_failed"


@slow
@pytest.mark.parametrize("how", ["--ff", "--squash"])
def test_a_follow_up_does_not_land_again_what_was_merged_and_then_removed(project, how):
    first = project.run("Add a", "touch a", land="night")
    project.git("merge", how, "night")
    if how == "--squash":
        project.git("commit", "--no-edit")
    project.git("branch", "-D", "night")
    project.git("rm", "a")
    project.git("commit", "-m", "Remove a")
    project.run("Add b", "touch b", from_=first.id)
    assert project.git("diff", "--name-only", "main", "night") == "b"
    assert project.get(first).commit == first.commit


@slow
def test_work_that_lands_with_no_check_is_said_to(project):
    stack = project.stack
    task = ("submit", "--land", "night", "Add\n$ (echo $$ > $$.txt)")
    unchecked, checked = stack.cli(*task), stack.cli(*task, "--check", "true")
    stack.cli("wait", unchecked.stdout.strip(), checked.stdout.strip())

    assert ["untested" in done.stderr for done in (unchecked, checked)] == [True, False]
    assert stack.cli("review").stdout.count("on night, unchecked") == 1
    assert "on main, unchecked" in stack.cli("land", project.run("Add b", "touch b").id).stdout


@slow
def test_the_landing_checkout_lets_go_of_packs_that_git_has_replaced(project):
    for name in "one", "two":
        project.git("gc", "-q")
        job = project.run(f"Add {name}", f"echo new > {name}.txt")
        project.commit({"app.txt": name})
        project.stack.cli("land", job.id)

    project.stack.cli("gc", "--older-than", "0")

    kept = {pack.name for pack in project.stack.home.glob("checkouts/.objects/*/pack/*.pack")}
    assert kept == {pack.name for pack in project.folder.glob(".git/objects/pack/*.pack")}
