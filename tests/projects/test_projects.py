"""In real projects, with no config but the check, a worktree job is judged on its own code."""

import json
import os
from functools import partial

import pytest

from tests.projects import projects
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Say, Shell, Write
from tests.unit.workspace.scene import write

pytestmark = pytest.mark.timeout(600)

PROJECTS = {
    "pip": projects.pip_editable,
    "pip, outside the project": partial(projects.pip_editable, venv="../venv"),
    "uv": projects.uv_project,
    "npm": projects.npm_workspace,
    "cargo": projects.cargo_workspace,
    "lfs": projects.lfs_with_submodule,
}
AGENT = """
command = prompt.partition("$ ")[2].partition("\\n")[0]
done = subprocess.run(command, shell=True, capture_output=True, text=True)
ok(f"{done.returncode} {done.stdout}{done.stderr}")
"""


def everything(stack):
    """Every byte and permission of the project, with its git data and any environment beside it."""
    paths = [path for name in ("workspace", "venv", "library") for path in (stack.scratch / name).rglob("*")]
    return {
        path: (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in paths
    }


def run(stack, project, command, *options, code=0):
    options = (
        "-m",
        stack.agent("a", AGENT),
        "--worktree",
        "--repairs",
        "0",
        "--check",
        project.check,
        *options,
    )
    job = stack.cli_job("run", f"$ {command}", *options, env=project.env, code=code)
    assert job.answer.startswith("0 "), job.answer
    return job


def fails_then_passes(stack, project):
    before = everything(stack)
    broken = run(stack, project, project.breaks, code=1)
    assert project.symptom in broken.attempts[0].check.output
    good = run(stack, project, project.improves)
    assert [change.path for change in good.changes] == project.edited
    assert not os.path.exists(broken.checkout)
    assert project.symptom in run(stack, project, project.breaks, code=1).attempts[0].check.output
    assert everything(stack) == before
    return good


@pytest.mark.parametrize("build", PROJECTS.values(), ids=PROJECTS)
def test_a_job_that_breaks_the_code_fails_and_a_good_one_passes(stack, build):
    project = build(stack)
    good = fails_then_passes(stack, project)
    run(stack, project, "true", "--from", good.id)
    stack.cli("apply", good.id)
    project.shell(project.check)


@pytest.mark.parametrize(
    ("name", "setup"),
    [
        ("pip", "pip install -e ."),
        ("pip, outside the project", "pip install -e ."),
        ("uv", "uv sync"),
        ("npm", "npm ci --no-audit"),
    ],
)
def test_a_set_up_command_runs_once_and_leaves_the_users_install_alone(stack, name, setup):
    project, log = PROJECTS[name](stack), stack.log()
    stack.configure(worktree={"setup": f"{setup} && echo >> {log}"})
    fails_then_passes(stack, project)
    assert log.read_text() == "\n"


@pytest.mark.parametrize(
    ("name", "meddle", "probe"),
    [
        ("pip", "pip uninstall -qy idna && pip install -q six", "! pip show six"),
        (
            "uv",
            "uv add -q six && echo raise > $(echo .venv/lib/*/site-packages)/idna/__init__.py",
            "! uv pip show six",
        ),
        (
            "npm",
            "npm install --no-audit ms && echo throw 1 > node_modules/semver/index.js",
            "! ls node_modules/ms",
        ),
    ],
)
def test_what_a_job_does_to_its_dependencies_stays_with_it(stack, name, meddle, probe):
    project = PROJECTS[name](stack)
    before = everything(stack)
    run(stack, project, meddle, code=1)
    run(stack, project, probe)
    assert everything(stack) == before


@pytest.mark.parametrize("name", ["pip", "uv", "npm", "cargo"])
def test_init_finds_a_check_that_passes_and_that_then_catches_a_break(stack, name):
    project = PROJECTS[name](stack)
    assert "passes in a worktree" in stack.cli("init", env=project.env).stdout
    options = ("-m", stack.agent("a", AGENT), "--repairs", "0")
    broken = stack.cli_job("run", f"$ {project.breaks}", *options, env=project.env, code=1)
    assert project.symptom in broken.attempts[0].check.output


@pytest.mark.parametrize("way", ["variable", "config"])
def test_a_target_folder_that_cargo_shares_does_not_stand_in_for_the_jobs_code(stack, way):
    project, shared = projects.cargo_workspace(stack), stack.scratch / ".cache/target"
    project.env["HOME"] = str(stack.scratch)
    if way == "variable":
        project.env["CARGO_TARGET_DIR"] = str(shared)
    else:
        write(stack.scratch, {".cargo/config.toml": f'[build]\ntarget-dir = "{shared}"\n'})
    # Cargo goes by file times, so a build elsewhere makes every older edit look built.
    project.check = "find . -name '*.rs' -exec touch -d yesterday {} + && cargo test"
    project.shell("cargo test")
    assert project.symptom in run(stack, project, project.breaks, code=1).attempts[0].check.output
    assert [change.path for change in run(stack, project, project.improves).changes] == project.edited


def test_a_check_may_name_a_virtual_environment_that_is_not_active(stack):
    project = projects.pip_editable(stack)
    project.env = projects.begin(stack).env
    project.check = ".venv/bin/pytest -q"
    fails_then_passes(stack, project)


def test_an_install_as_a_copy_is_refused_before_the_agent_starts(stack):
    project = projects.pip_editable(stack)
    project.shell("pip install -q . && rm -r build")
    options = ("-m", stack.agent("a"), "--worktree", "--check", "make test")
    refused = stack.cli_job("run", "Anything", *options, env=project.env, code=1)
    assert (refused.failure.kind, "pip install -e ." in refused.failure.message) == ("setup_failed", True)
    assert stack.launches() == []


def test_a_base_has_the_lfs_files_and_submodule_of_its_commit(stack):
    project = projects.lfs_with_submodule(stack)
    project.shell("git tag first && echo other > model.bin && echo 5 > library/price")
    project.shell("git -C library -c user.name=O -c user.email=o@example.invalid commit -qam Five")
    project.shell("git commit -qam Second")
    before = everything(stack)
    assert run(stack, project, "git status --short", "--base", "first").answer.strip() == "0"
    assert "wrong price" in run(stack, project, "grep other model.bin", code=1).attempts[0].check.output
    assert everything(stack) == before


@pytest.mark.parametrize("cli", CLIS.values(), ids=CLIS)
def test_a_follow_up_resumes_in_the_real_cli_after_its_checkout_has_served_another_job(real, server, cli):
    write(real.workspace, {"mine.txt": "mine\n"})
    projects.Project(real.workspace, real.env).commit()
    options = ("-m", cli.target("first"), "--worktree")
    server.script("first", Shell("echo heron > word.txt"), Say("Noted, pelican."))
    first = real.cli_job("run", "Write the word down", *options)
    inode = os.stat(first.checkout).st_ino
    server.script("first", Shell("echo stork > other.txt"), Say("Done."))
    other = real.cli_job("run", "Something else", *options)
    assert (os.stat(other.checkout).st_ino, os.path.exists(first.checkout)) == (inode, False)

    server.script("first", Shell("echo found $(cat *.txt)"), Say("It was there."))
    second = real.cli_job("run", "What was the word?", "--from", first.id)

    assert [attempt.conversation_id for attempt in second.attempts] == [first.attempts[0].conversation_id]
    last = server.requests()[-1]
    assert all(map(last.mentions, ("Write the word down", "Noted, pelican.", "found mine heron")))
    assert not last.mentions("stork")


def test_claude_code_obeys_a_deny_rule_that_git_ignores(real, server):
    rules = {"permissions": {"deny": ["Edit(./secret.txt)"]}}
    write(real.workspace, {".gitignore": "*.local.json\n", ".claude/settings.local.json": json.dumps(rules)})
    projects.Project(real.workspace, real.env).commit()

    def writing(name):
        return lambda request: Write(f"{real.client.list()[0].checkout}/{name}", "x\n")

    server.script("first", writing("secret.txt"), writing("open.txt"), Say("Tried both."))
    job = real.cli_job("run", "Write both", "-m", "claude:first", "--worktree")
    assert [change.path for change in job.changes] == ["open.txt"]


@pytest.mark.parametrize("name", ["pi", "opencode"])
def test_a_real_clis_commit_does_not_wait_for_the_users_editor(real, server, name):
    write(real.workspace, {"a": "1\n"})
    write(real.scratch, {"editor": "#!/bin/sh\nsleep 600\n"})
    (real.scratch / "editor").chmod(0o755)
    projects.Project(real.workspace, real.env).commit()
    server.script("first", Shell("echo 2 > a; git commit -a"), Say("Tried."))
    options = ("-m", CLIS[name].target("first"), "--worktree", "--time-limit", "60")
    real.cli_job("run", "Commit", *options, env={"EDITOR": str(real.scratch / "editor")})
    assert server.requests()[-1].mentions("empty commit message")


@pytest.mark.parametrize("cli", CLIS.values(), ids=CLIS)
def test_a_job_that_a_failure_moved_to_a_checkout_keeps_its_conversation_in_the_real_cli(real, server, cli):
    write(real.workspace, {"mine.txt": "mine\n"})
    projects.Project(real.workspace, real.env).commit()
    model = ("-m", cli.target("first"))
    real.configure(backends={"bad": {"driver": "command", "command": ["sh", "-c", "touch left; exit 1"]}})
    server.script("first", Shell("echo heron | tee word.txt | rev"), Say("Noted, pelican."))
    real.cli("pause")
    real.cli("submit", "Fail", "-m", "bad")
    first = real.cli_job("submit", "Write the word down", *model)
    real.cli("resume")
    first = real.wait(first)
    assert (bool(first.checkout), first.review) == (True, "applied")

    server.script("first", Shell("echo found $(cat *.txt) > found"), Say("It was there."))
    second = real.cli_job("run", "What was the word?", "--from", first.id)

    assert [attempt.conversation_id for attempt in second.attempts] == [first.attempts[0].conversation_id]
    assert all(map(server.requests()[-1].mentions, ("Noted, pelican.", "noreh")))
    assert (real.workspace / "found").read_text() == "found mine heron\n"
