"""Worktree jobs through the whole stack. tests/projects has the same with real installers."""

import json
import os
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests import released
from tests.stack import until
from tests.unit.workspace.scene import git, state, write


@pytest.fixture
def repo(stack):
    folder = stack.workspace
    write(folder, {"src/app.py": "VALUE = 1\n", "pyproject.toml": "", ".gitignore": ".venv\nout\n*.pyc\n"})
    (
        git(folder, "init", "--initial-branch=main"),
        git(folder, "add", "."),
        git(folder, "commit", "-m", "Start"),
    )
    git(folder, "config", "user.name", "Local"), git(folder, "config", "user.email", "local@example.invalid")
    stack.agent(
        "a",
        "command = prompt.partition('$ ')[2].partition('\\n')[0]; ok(os.popen(command).read() or 'Done.')",
    )
    return folder


def run(stack, command, *options, **more):
    """A worktree job whose agent runs the command, and answers with its output."""
    return stack.cli_job("run", f"$ {command}", "-m", "a", "--worktree", "--repairs", "0", *options, **more)


def install(environment, repo):
    """What `pip install -e .` leaves. Returns the variables that `activate` sets."""
    venv.create(environment, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    write(site, {"__editable__.app.pth": f"{repo}/src\n"})
    write(environment, {"bin/app-test": f"#!{environment}/bin/python\nimport app\n"})
    (environment / "bin/app-test").chmod(0o755)
    return {"VIRTUAL_ENV": str(environment), "PATH": f"{environment}/bin:/usr/bin:/bin"}


BREAK = "echo import nonsense > src/app.py"


@pytest.mark.slow
@pytest.mark.parametrize("place", ["workspace/.venv", "elsewhere"])
def test_a_check_tests_the_jobs_code_and_not_the_users(stack, repo, place):
    activated = install(stack.scratch / place, repo)
    before = state(stack.scratch / place), state(repo)
    broken = run(stack, f"{BREAK}; touch $VIRTUAL_ENV/junk", "--check", "app-test", env=activated, code=1)
    assert "No module named 'nonsense'" in broken.attempts[0].check.output
    good = run(
        stack, "echo >> src/app.py", "--check", "app-test && test ! -e $VIRTUAL_ENV/junk", env=activated
    )
    assert [change.path for change in good.changes] == ["src/app.py"]
    assert (state(stack.scratch / place), state(repo)) == before


@pytest.mark.slow
def test_a_check_may_name_the_virtual_environment_or_the_users_folder(new_stack):
    stack = new_stack(name="Application Support")
    write(stack.workspace, {"src/app.py": "", ".gitignore": ".venv\n*.pyc\n"})
    environment = stack.workspace / ".venv"
    install(environment, stack.workspace)
    stack.agent("a", f"shell({BREAK!r}); ok()")
    for check in (
        ".venv/bin/app-test",
        f"cd {stack.workspace} && . .venv/bin/activate && python -c 'import app'",
    ):
        job = stack.run(worktree=True, check=check, repairs=0)
        assert "No module named 'nonsense'" in job.attempts[0].check.output


def test_the_environment_is_turned_towards_the_checkout(stack, repo):
    (alias := stack.scratch / "alias").symlink_to(repo)
    env = {"PYTHONPATH": f"{alias}/src:{repo}-other", "GIT_DIR": f"{repo}/.git", "GIT_INDEX_FILE": "/no"}
    job = run(stack, "echo $PYTHONPATH $GIT_INDEX_FILE $(git rev-parse --absolute-git-dir)", env=env)
    assert job.answer.split() == [f"{job.checkout}/src:{repo}-other", f"{job.checkout}/.git"]


@pytest.mark.slow
def test_an_install_that_cannot_be_made_private_fails_before_the_agent(stack, repo):
    user_base = stack.scratch / "user"
    site = Path(
        sysconfig.get_path("purelib", sysconfig.get_preferred_scheme("user"), {"userbase": user_base})
    )
    write(site, {"__editable__.app.pth": f"{repo}/src\n"})
    (repo / "pyproject.toml").rename(repo / "src/pyproject.toml")
    write(stack.scratch, {"bin/python3": Path(sys.executable).resolve()})
    env = {"PYTHONUSERBASE": str(user_base), "PATH": f"{stack.scratch}/bin:/usr/bin:/bin"}
    check = ("--check", "python3 -c 'import app' 2>&1 | tail -1; false")
    refused = run(stack, BREAK, *check, env=env, code=1)
    assert (refused.failure.kind, stack.launches()) == ("setup_failed", [])
    assert 'setup = "python3 -m venv .venv' in refused.failure.message
    stack.configure(worktree={"setup": "python3 -m venv --without-pip .venv"})
    assert "No module named 'app'" in run(stack, "true", *check, env=env, code=1).attempts[0].check.output


def test_a_check_that_a_worktree_would_lack_fails_before_the_agent(stack, repo):
    write(repo, {"out/test": "#!/bin/sh\n"})
    (repo / "out/test").chmod(0o755)
    refused = run(stack, "true", "--check", "out/test", code=1)
    assert ("worktree.copy" in refused.failure.message, stack.launches()) == (True, [])
    stack.configure(worktree={"copy": ["out"]})
    assert run(stack, "true", "--check", "out/test").changes == []


@pytest.mark.parametrize("options", [[], ["--worktree"]])
def test_nothing_waits_for_an_editor_a_pager_or_a_password(stack, repo, options):
    write(stack.scratch, {"person": "#!/bin/sh\nsleep 600\n"})
    (person := stack.scratch / "person").chmod(0o755)
    for setting in ("core.editor", "sequence.editor", "core.askPass"):
        git(repo, "config", setting, person)
    env = dict.fromkeys(
        ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_ASKPASS", "SSH_ASKPASS"], str(person)
    )
    asks = "echo url=https://example.invalid | git credential fill"
    commands = (
        f"echo >> src/app.py; git commit -a; git stash; git rebase -i --root; $PAGER .gitignore; {asks}"
    )
    job = stack.cli_job("run", f"$ ({commands}) 2>&1", "-m", "a", "--time-limit", "30", *options, env=env)
    assert "empty commit message" in job.answer
    assert "terminal prompts disabled" in job.answer


def test_a_cancel_during_set_up_is_a_cancel(stack, repo):
    log = stack.log()
    stack.configure(worktree={"setup": f"echo >> {log}; sleep 600"})
    job = stack.submit(worktree=True)
    until(log.read_text)
    stack.cli("cancel", job.id)
    job = stack.wait(job)
    assert (job.state, job.failure.kind) == ("cancelled", "cancelled")


@pytest.mark.slow
def test_a_worker_killed_during_set_up_neither_repeats_it_nor_clears_its_files(stack, repo):
    log = stack.log()
    wait = f"until [ -e {stack.gate()} ]; do sleep 0.02; done"
    stack.configure(worktree={"setup": f"echo made > out; echo >> {log}; {wait}"})
    job = stack.submit("$ cat out", worktree=True)
    until(log.read_text)
    stack.kill()
    stack.gate().touch()
    assert [stack.wait(job).answer, run(stack, "cat out").answer] == ["made\n", "made\n"]
    assert log.read_text() == "\n"


@pytest.mark.slow
def test_a_follow_up_gets_its_files_commits_and_path_back_after_another_job_had_the_checkout(stack, repo):
    write(repo, {"draft": "mine\n"})
    under = run(stack, "echo under > under")
    first = run(
        stack, "echo one > one; git add one; git commit -qm One; echo kept > out", "--after", under.id
    )
    stack.cli("apply", under.id)
    write(repo, {"draft": "later\n"}), git(repo, "add", "."), git(repo, "commit", "-m", "Later")
    other = run(stack, "ls")
    assert (other.answer.split(), os.path.exists(first.checkout)) == (
        ["draft", "pyproject.toml", "src", "under"],
        False,
    )
    second = run(stack, "cat under one out draft; git log --format=%s:%an", "--from", first.id)
    assert second.answer.split() == ["under", "one", "kept", "mine", "One:Local", "Start:Test"]
    assert (second.checkout, os.path.exists(other.checkout)) == (first.checkout, False)


@pytest.mark.slow
def test_tags_branch_names_and_a_submodules_commits_are_in_the_result(stack, repo):
    write(repo, {"lib/code": "1\n"})
    git(repo / "lib", "init"), git(repo / "lib", "add", "."), git(repo / "lib", "commit", "-m", "Library")
    git(repo, "submodule", "add", "./lib"), git(repo, "commit", "-m", "Add it"), git(repo, "tag", "mine")
    inner = "echo 2 > lib/code; git -C lib -c user.name=A -c user.email=a@example.invalid commit -qam Inner"
    first = run(stack, f"git branch backup; git switch -qc topic; {inner}; git tag -am Release v1")
    assert [each.text for each in first.cautions] == [
        "made the tag v1; left commits in the nested repository lib"
    ]
    assert stack.client.apply(first.id).elsewhere == ["the tag v1", "commits in lib"]
    assert stack.client.get(first.id).review == "pending"
    assert (run(stack, "git tag").answer, os.path.exists(first.checkout)) == ("mine\n", False)

    folder = Path(stack.cli("open", first.id).stdout.strip())
    assert git(folder, "tag", "-n").split() == ["mine", "Add", "it", "v1", "Release"]
    assert git(folder, "branch").split() == ["backup", "main", "*", "topic"]
    assert git(folder / "lib", "log", "--format=%s").split() == ["Inner", "Library"]


@pytest.mark.slow
@pytest.mark.parametrize("by_hand", [{}, {"mine": "precious"}])
def test_a_result_that_was_opened_and_then_discarded_is_gone_for_the_follow_up(stack, repo, by_hand):
    first = run(stack, "echo one > one")
    write(Path(stack.cli("open", first.id).stdout.strip()), by_hand)
    stack.cli("discard", first.id)
    assert run(stack, "ls", "--from", first.id).answer.split() == ["pyproject.toml", "src"]
    assert (stack.home / "saved" / first.id / "checkout/mine").exists() == bool(by_hand)


@pytest.mark.slow
def test_packages_that_a_job_installed_go_to_its_follow_up_and_its_dependents_only(stack, repo):
    write(repo, {".gitignore": ".venv\nnode_modules\n", "node_modules/old/x": "", "node_modules/up/x": "1\n"})
    install(repo / ".venv", repo)
    probe = "ls node_modules; cat node_modules/up/x; .venv/bin/tool"
    tool = "echo echo $PWD > .venv/bin/tool; chmod +x .venv/bin/tool"
    first = run(stack, f"touch one; {tool}; cd node_modules; mkdir new; rm -r old; echo 2 > up/x")
    assert run(stack, probe).answer.split() == ["old", "up", "1"]
    stack.configure(retention={"disk": 1})
    stack.cli("gc")
    for option in ("--after", "--from", "--after"):
        job = run(stack, probe, option, first.id)
        assert job.answer.split() == ["new", "up", "2", job.checkout]
    last = run(stack, "true", "--from", first.id)
    stack.cli("discard", last.id)
    assert run(stack, probe, "--from", last.id).answer.split() == ["old", "up", "1"]


def test_a_checkout_with_work_that_no_record_holds_is_not_reused(stack, repo):
    partial = run(stack, "truncate -s 70M large")
    run(stack, "true")
    assert Path(partial.checkout, "large").exists()


@pytest.mark.slow
def test_open_makes_a_folder_that_stays_and_whose_edits_count_for_the_next_turn(stack, repo):
    first = run(stack, "echo one > one")
    run(stack, "echo other > other")
    folder = Path(stack.cli("open", first.id).stdout.strip())
    opened = state(folder)
    assert opened == state(repo) | {"one": (b"one\n", False)}
    run(stack, "echo another > another")
    assert state(folder) == opened
    write(folder, {"by-hand": "mine\n"})
    second = run(stack, "echo two > two", "--from", first.id)
    stack.cli("apply", second.id)
    assert state(repo) == state(folder)
    assert json.loads(stack.cli("open", second.id, "--json").stdout) == {"folder": str(folder)}


@pytest.mark.slow
def test_open_names_the_workspace_of_a_job_in_place_and_waits_for_no_queued_one(stack, repo):
    assert stack.cli("open", stack.run().id).stdout == f"{repo}\n"
    stack.client.pause()
    assert "no worktree yet" in stack.cli("open", stack.submit(worktree=True).id, code=1).stderr


@pytest.mark.slow
def test_a_job_can_start_from_a_base_and_its_follow_up_does_too(stack, repo):
    git(repo, "tag", "old")
    write(repo, {"src/app.py": "VALUE = 2\n", "draft": ""}), git(repo, "commit", "-am", "Two")
    first = run(stack, "echo one > one", "--base", "old")
    assert run(stack, "cat src/app.py").answer.strip() == "VALUE = 2"
    second = run(stack, "cat src/app.py one; git status --short", "--from", first.id)
    assert second.answer.splitlines() == ["VALUE = 1", "one", "?? one"]


@pytest.mark.slow
def test_worktree_jobs_that_the_release_left_ended_running_and_queued_go_on(new_stack, tmp_path):
    stack, old = new_stack(), released.unpack(tmp_path / "release")
    write(stack.workspace, {"mine": "", ".gitignore": "node_modules\n", "node_modules/m": ""})
    waits = f"launch == 2 and wait_for({str(stack.gate())!r})"
    stack.agent("a", f"write(f'turn{{launch}}', ''); {waits}; ok(' '.join(sorted(os.listdir())))")
    ended, running, queued = (
        stack.cli("submit", "Go", "-m", "a", "--worktree", env=old).stdout.strip() for _ in range(3)
    )
    until(lambda: len(stack.launches()) == 2)
    stack.cli("down", env=old)
    stack.cli("up")
    stack.gate().touch()
    changed = [
        [change.path for change in stack.client.wait(job, 40).changes] for job in (ended, running, queued)
    ]
    assert changed == [["turn1"], ["turn2"], ["turn3"]]
    assert stack.run(from_=ended).answer == ".git .gitignore mine node_modules turn1 turn4"
    assert Path(stack.cli("open", running).stdout.strip(), "turn2").exists()


@pytest.mark.parametrize(
    "check",
    [
        "{outside}/bin/app-test",
        ". {outside}/bin/activate && app-test",
        "cd ~/workspace/src && python3 app.py",
    ],
)
def test_a_check_that_names_the_users_places_outright_still_tests_the_jobs_code(stack, repo, check):
    install(outside := stack.scratch / "envs/app", repo)
    job = run(
        stack,
        BREAK,
        "--check",
        f"({check.format(outside=outside)}) 2>&1 | grep nonsense",
        env={"HOME": str(stack.scratch)},
    )
    assert "No module named 'nonsense'" in job.attempts[0].check.output


@pytest.mark.slow
def test_init_tries_the_check_as_a_job_would_run_it(stack, repo):
    stack.cli("init", "--check", f"cd {repo} && touch made")
    assert not (repo / "made").exists()


def test_a_check_that_needs_a_package_beside_the_project_fails_before_the_agent(stack, repo):
    write(
        stack.scratch,
        {"core/x": "", "workspace/pyproject.toml": '[tool.uv.sources]\ncore = { path = "../core" }\n'},
    )
    refused = run(stack, "true", "--check", "uv run pytest", code=1)
    assert (f"{stack.scratch}/core" in refused.failure.message, stack.launches()) == (True, [])


def test_a_job_in_a_subfolder_that_edits_elsewhere_has_partial_evidence(stack, repo):
    assert not run(stack, "echo >> app.py", cwd=repo / "src").changes_note
    job = run(stack, "echo >> app.py; rm ../pyproject.toml", cwd=repo / "src")
    assert "pyproject.toml (outside the job's folder" in job.changes_note
    run(stack, "true", cwd=repo / "src")
    assert os.path.exists(job.checkout)


def test_a_conversation_outlasts_a_rewrite_of_the_users_history(stack, repo):
    first = run(stack, "echo one > one; git add one; git commit -qm One")
    git(repo, "commit", "--amend", "-m", "Other"), git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    for _ in ("in its own folder", "after reuse"):
        assert run(stack, "git log --format=%s", "--from", first.id).answer.split() == ["One", "Start"]
        run(stack, "true")


@pytest.mark.slow
def test_open_says_how_to_run_the_results_code(stack, repo):
    activated = install(repo / ".venv", repo)
    opened = stack.cli("open", run(stack, "true", env=activated).id, env=activated)
    assert f". {opened.stdout.strip()}/.venv/bin/activate" in opened.stderr
