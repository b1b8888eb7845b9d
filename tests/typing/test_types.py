"""What a user's type checker makes of depute: strict mypy without this project's settings, and pyright."""

import json
import re
import subprocess
import sys

import pytest

from tests.manual import PAGES, blocks
from tests.typing import generate

pytestmark = pytest.mark.slow

RIGHT_AND_WRONG = """\
from pathlib import Path

from pydantic import BaseModel

from depute import AsyncClient, BadInput, Client, FailureKind, Job, Mode, State, __version__
from depute import Nonsense  # wrong
from depute.flow import Flow
from depute.tasks import delegate


class Risk(BaseModel):
    level: int


async def main(flow: Flow, client: Client, waiter: AsyncClient) -> str:
    job: Job = client.submit("x", workspace=Path(), model="a", mode="ask", time_limit="30m", schema=Risk)
    client.submit("x", chain=("a", "b"), mode=Mode.PLAN, context=[Path("a")], from_=job.id, continue_=True)
    client.submit("x", worktre=True)  # wrong
    client.submit("x", priority="high")  # wrong
    client.submit("x", mode="asc")  # wrong
    client.retry(job.id, check="true")
    client.retry(job.id, chek="true")  # wrong
    job = await waiter.submit("x", worktree=True)
    await waiter.submit("x", worktre=True)  # wrong
    await flow.agent("x", model="cheap", cache=False)
    await flow.agent("x", worktre=True)  # wrong
    delegate.send("x", workspace="/app")
    delegate.send("x", worktre=True)  # wrong
    print(job.bookmark)  # wrong
    print(job.waiting_for, job.state == State.FAILED, FailureKind.AUTH, BadInput)
    return __version__
"""


def mypy(folder):
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "."]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert "source files" in said, said
    return {
        (file, int(line)): text for file, line, text in re.findall(r"(?m)^(\S+?):(\d+): error: (.*)", said)
    }


def pyright(folder):
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "."]
    said = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return {
        (each["file"].rpartition("/")[2], each["range"]["start"]["line"] + 1): each["message"]
        for each in said["generalDiagnostics"]
        if each["severity"] == "error"
    }


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_mistakes_are_rejected_and_the_manuals_examples_accepted(checker, tmp_path):
    (tmp_path / "user.py").write_text(RIGHT_AND_WRONG)
    for page in PAGES:
        for number, (_, text) in enumerate(blocks(page, "python")):
            (tmp_path / f"{page.stem.replace('-', '_')}_{number}.py").write_text(text)
    wrong = {("user.py", n) for n, line in enumerate(RIGHT_AND_WRONG.splitlines(), 1) if "# wrong" in line}
    errors = checker(tmp_path)
    assert errors.keys() == wrong, {place: errors.get(place) for place in errors.keys() ^ wrong}


def test_the_keywords_are_those_of_the_model():
    assert generate.FILE.read_text() == generate.source(), "Run `make generate`."
