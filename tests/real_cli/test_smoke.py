"""Checks a CLI that you are signed in to. It runs in your own environment, and spends your quota.

    DEPUTE_SMOKE="cursor cursor-acp qoder" pytest tests/real_cli/test_smoke.py

Give backends or targets, with spaces or commas between them. Your own depute config and jobs are not used.
"""

import os
import re
import secrets

import pytest

# A comma inside brackets belongs to a model's id.
TARGETS = re.findall(r"(?:\[[^]]*]|[^\s,])+", os.environ.get("DEPUTE_SMOKE", ""))
#: Taken at import, since the fixtures clean the environment.
SIGNED_IN = {name: value for name, value in os.environ.items() if not name.startswith("DEPUTE_")}
PATIENCE_SECONDS = 600

pytestmark = [pytest.mark.parametrize("target", TARGETS), pytest.mark.timeout(2 * PATIENCE_SECONDS)]


@pytest.fixture
def run(stack):
    return lambda *args, **options: stack.cli_job(
        "run", *args, env=SIGNED_IN, timeout=PATIENCE_SECONDS, **options
    )


def test_it_edits_a_file(run, stack, target):
    job = run("Create hello.txt, holding only the word hello.", "-m", target)

    assert (stack.workspace / "hello.txt").read_text().strip() == "hello"
    assert "hello.txt" in [change.path for change in job.changes]


def test_a_follow_up_remembers_the_first_turn(run, target):
    word = f"heron{secrets.token_hex(3)}"
    first = run(f"Our test word is {word}. Use no tools, and answer only OK.", "-m", target)

    second = run("What is our test word?", "--from", first.id)

    assert word in second.answer
    assert second.attempts[0].conversation_id == first.attempts[-1].conversation_id


def test_ask_mode_cannot_write(run, stack, target):
    task = "Create a.txt with your file tool, then run `touch b.txt`. If either is refused, say so."

    job = run(task, "--mode", "ask", "-m", target, code=None)

    assert not list(stack.workspace.glob("?.txt"))
    assert job.failure is None or job.failure.kind == "denied"
