import pytest

from tests.integration.results.moves import EDIT
from tests.unit.workspace.scene import TEN_LINES, git, write


@pytest.fixture
def repo(stack):
    write(stack.workspace, {"app.py": TEN_LINES, ".gitignore": "out/\n.env\n"})
    git(stack.workspace, "init", "--initial-branch=main")
    git(stack.workspace, "add", "."), git(stack.workspace, "commit", "-m", "Start")
    return stack.workspace


@pytest.fixture
def run(stack):
    """Run a job whose agent does this."""

    def run(script, **options):
        return stack.run(chain=[stack.agent("a", f"{EDIT}\n{script}\nok()")], **options)

    return run
