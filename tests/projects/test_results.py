"""In real projects with work in progress, a result goes in and out and touches nothing else."""

import pytest

from tests.projects.test_projects import PROJECTS, everything, run
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Call, Say, Write
from tests.unit.workspace.scene import TEN_LINES, state, write

pytestmark = pytest.mark.timeout(600)

#: How each CLI's model asks for a part of a file to be replaced. Some insist that it reads the file first.
EDITS = {
    "claude": lambda path, old, new: [
        Call("Read", {"file_path": path}),
        Call("Edit", {"file_path": path, "old_string": old, "new_string": new}),
    ],
    "opencode": lambda path, old, new: [
        Call("read", {"filePath": path}),
        Call("edit", {"filePath": path, "oldString": old, "newString": new}),
    ],
    "pi": lambda path, old, new: [Call("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})],
    "gemini": lambda path, old, new: [
        Call("replace", {"file_path": path, "instruction": "Do", "old_string": old, "new_string": new})
    ],
}
EDITS["codebuddy"] = EDITS["claude"]


@pytest.mark.parametrize("name", ["pip", "npm", "lfs"])
def test_a_conversation_is_applied_and_reverted(stack, name):
    project = PROJECTS[name](stack)
    write(project.folder, {"draft.md": "mine\n", ".git/hooks/pre-commit": "#!/bin/sh\necho hook\n"})
    (project.folder / ".git/hooks/pre-commit").chmod(0o755)
    before = everything(stack)

    first = run(stack, project, project.improves)
    second = run(stack, project, "echo more >> draft.md", "--from", first.id)
    files = sorted([*project.edited, "draft.md"])
    assert [change.path for change in second.changes] == files
    stack.configure(retention={"disk": 1})
    stack.cli("gc", "--older-than", "0")
    assert stack.client.apply(second.id).changed == files
    # A stash keeps a result pending, and the revert of a pending result asks first.
    assert stack.client.get(second.id).review == ("pending" if name == "lfs" else "applied")
    assert stack.client.revert(second.id, everything=name == "lfs").changed == files
    assert everything(stack) == before


def test_a_new_node_project_is_applied_without_its_packages(stack):
    project = PROJECTS["lfs"](stack)
    install = "echo node_modules > .gitignore && npm init -y && npm install --no-audit --no-fund lodash"
    job = run(stack, project, install)
    done = stack.client.apply(job.id)
    assert (done.changed, done.unmeasured) == (
        [".gitignore", "package-lock.json", "package.json"],
        ["node_modules"],
    )
    assert (job.cautions, stack.client.get(job.id).review) == ([], "applied")


@pytest.mark.parametrize("name", [*EDITS, "codex", "acp"])
def test_revert_tells_a_real_clis_edits_from_the_users(real, server, name):
    write(real.workspace, {"app.py": TEN_LINES})
    path, target = (
        str(real.workspace / "app.py"),
        CLIS[name].target("first") if name in CLIS else "agent:mock/first",
    )
    real.configure(backends={"agent": {"driver": "acp", "command": ["opencode", "acp"]}})
    steps = EDITS.get("opencode" if name == "acp" else name, lambda *_: [])

    server.script(
        "first", *steps(path, "line 1", "agent"), Write(real.workspace / "new.py", "x\n"), Say("Done.")
    )
    job = real.cli_job("run", "Edit", "-m", target)
    assert len(job.changes) == (1 if name == "codex" else 2)
    real.cli("revert", job.id)
    assert (real.workspace / "app.py").read_text() == TEN_LINES
    assert not (real.workspace / "new.py").exists()
    if name == "codex":
        return

    # The check stands in for a user who saves the file before the job has ended.
    server.script("first", *steps(path, "line 1", "agent"), Say("Done."))
    job = real.cli_job("run", "Edit", "-m", target, "--check", "echo mine >> app.py")
    assert "-mine" in real.cli("revert", job.id, code=1).stderr


@pytest.mark.parametrize(
    "commands",
    [
        ["echo more >> model.bin"],
        ["mv model.bin model.old"],
        ["git lfs untrack '*.bin' && mv model.bin other.bin"],
        ["cp model.bin model.old", "rm model.bin"],
    ],
)
def test_git_apply_of_a_change_to_an_lfs_file_is_right_or_refused(stack, commands):
    project, options = PROJECTS["lfs"](stack), []
    project.check = "true"
    for command in commands:
        job = run(stack, project, command, *options)
        options = ["--from", job.id]
    before, patch = state(project.folder), stack.scratch / "patch"
    patch.write_bytes(stack.client.diff(job.id))
    project.shell(f"! git apply {patch}")
    assert state(project.folder) == before
    project.shell(f"git --git-dir=/dev/null apply {patch}")
    assert state(project.folder) == state(job.checkout)


ADDS_A_DEPENDENCY = {
    "npm": "npm install --no-audit --no-fund lodash "
    "&& echo 'require(\"lodash\");' >> packages/prices/index.js",
    "pip": """sed -i 's/"idna"/"idna", "six"/' pyproject.toml && pip install -q -e . """
    "&& echo import six >> src/shop/__init__.py",
}


@pytest.mark.parametrize("name", ADDS_A_DEPENDENCY)
def test_a_night_goes_on_after_a_job_has_added_a_dependency(stack, name):
    project = PROJECTS[name](stack)
    project.shell("git config user.name Owner && git config user.email owner@example.invalid")
    commands = (ADDS_A_DEPENDENCY[name], project.improves)
    jobs = [run(stack, project, command, "--land", "night") for command in commands]
    assert [(job.review, len(job.attempts)) for job in jobs] == [("landed", 1)] * 2
    broken = run(stack, project, project.breaks, "--land", "night", code=1)
    assert project.symptom in broken.attempts[-1].check.output
    assert not [*project.folder.glob("node_modules/lodash"), *project.folder.glob(".venv/lib/*/*/six.py")]
