"""`depute init`: what it proposes, and that it tries that first."""

import tomllib

import pytest

from depute_worker.machine.toolchains import Toolchain, detect
from tests.landing import Project
from tests.stack import gone, until
from tests.unit.workspace.scene import write

PYPROJECT = '[project]\nname = "app"\n[project.optional-dependencies]\ndev = ["pytest>=8"]\n'
PACKAGE = '{"scripts": {"test": "vitest run"}}'
PIP = "python3 -m venv .venv && .venv/bin/python -m pip install -q"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"pyproject.toml": PYPROJECT},
            (".venv/bin/python -m pytest -q", f"{PIP} -e '.[dev]' pytest", False),
        ),
        (
            {"requirements.txt": "", ".venv/pyvenv.cfg": ""},
            (".venv/bin/python -m pytest -q", f"{PIP} -r requirements.txt pytest", True),
        ),
        (
            {"pyproject.toml": PYPROJECT, "uv.lock": ""},
            ("uv run --extra dev pytest -q", "uv sync --extra dev", False),
        ),
        (
            {"package.json": PACKAGE, "package-lock.json": "", "node_modules/x": ""},
            ("npm run test", "npm ci", True),
        ),
        (
            {"package.json": "\ufeff" + PACKAGE, "pnpm-lock.yaml": "", "Cargo.toml": ""},
            ("pnpm run test && cargo test", "pnpm install --frozen-lockfile", False),
        ),
        ({"go.mod": ""}, ("go test ./...", None, True)),
        ({"go.mod": "", "Makefile": "check: lint\r\ntest: build\r\n"}, ("make test", None, True)),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, None),
    ],
)
def test_the_check_and_set_up_follow_from_the_projects_files(tmp_path, files, expected):
    write(tmp_path, files)
    assert detect(tmp_path, {}) == (expected and Toolchain(*expected))


@pytest.mark.slow
def test_a_check_that_passes_is_written_and_then_holds_for_jobs(stack):
    write(stack.workspace, {"Makefile": "test:\n\ttouch ran; test ! -e broken\n"})
    assert "✓ `make test` passes in a worktree" in stack.cli("init").stdout
    assert not (stack.workspace / "ran").exists()
    stack.agent("a", "write('broken', ''); ok()")
    job = stack.run(repairs=0)
    assert (job.worktree, job.failure.kind) == (True, "check_failed")
    assert "stays as it is" in stack.cli("init").stdout
    assert "--force" in stack.cli("init", "--check", "true", code=2).stderr


@pytest.mark.slow
def test_a_check_that_fails_is_shown_and_written_only_by_force(stack):
    file = stack.workspace / ".depute/config.toml"
    assert "--check COMMAND" in stack.cli("init", code=2).stderr
    assert "It is broken" in stack.cli("init", "--check", "echo It is broken; false", code=1).stdout
    assert (
        "No such luck"
        in stack.cli("init", "--check", "true", "--setup", "echo No such luck; false", code=1).stdout
    )
    assert not file.exists()
    stack.cli("init", "--check", 'test -e "made"', "--setup", "true", "--force", code=1)
    assert tomllib.loads(file.read_text()) == {
        "job": {"check": 'test -e "made"', "worktree": True},
        "worktree": {"setup": "true"},
    }


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--setup", "--check"])
def test_a_command_that_runs_out_of_time_is_stopped_with_its_children(stack, option):
    stack.configure(limits={"time_limit": 0.5})
    log = stack.log()
    commands = {"--check": "true", option: f"echo Still at it; sleep 600 & echo $! > {log}; wait"}
    shown = stack.cli("init", *(word for pair in commands.items() for word in pair), code=1).stdout
    assert "Still at it\nIt ran out of time." in shown
    until(lambda: gone(int(log.read_text())))
    assert not [*stack.workspace.iterdir(), *stack.home.glob("checkouts/trial-*")]


def test_nothing_of_an_untrusted_project_is_run(stack):
    stack.configure(trusted=[])
    assert "depute trust" in stack.cli("init", "--check", f"touch {stack.gate()}", code=2).stderr
    assert not stack.gate().exists()


@pytest.mark.slow
def test_a_set_up_command_is_each_projects_own(stack):
    stack.configure(worktree={"setup": "npm-is-not-for-this-project ci"})
    stack.cli("init", "--check", "true")
    stack.agent("a")
    assert stack.run().state == "succeeded"


@pytest.mark.slow
def test_both_failed_trials_are_shown_with_the_ignored_env_file_that_they_lacked(stack):
    Project(stack).commit({".gitignore": ".env\nnode_modules\n", "package.json": PACKAGE})
    write(stack.workspace, {".env": "A=1\n", "node_modules/x": "", "package-lock.json": ""})

    said = stack.cli("init", "--check", "cat .env", code=1, env={"PATH": "/usr/bin:/bin"}).stdout

    assert (said.count("fails in a worktree"), "cat: .env" in said) == (2, True)
    assert "If the tests need .env, name it in .worktreeinclude" in said
