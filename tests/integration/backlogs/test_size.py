"""Large batches, each under a cap on the command's memory and time."""

import resource
import subprocess

import pytest

from tests.stack import DEPUTE

pytestmark = pytest.mark.slow
GIB = 2**30
CPU_SECONDS = 15


def capped_submit(stack, memory, *args):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    stack.agent("a")
    stack.client.pause()
    stack.client.ensure_worker()  # Or the stack would start under the caps.
    # The entry point would hand the command to the warm process, which is under no cap.
    cold = "import sys; from depute_worker.faces.cli.main import execute; sys.exit(execute(sys.argv[1:]))"
    argv = [DEPUTE.removesuffix("depute") + "python", "-c", cold, "submit", "-m", "a", *args]
    return subprocess.run(
        argv, env=stack.env, cwd=stack.workspace, preexec_fn=cap, capture_output=True, text=True
    )


def test_a_context_that_400_jobs_share_is_held_and_stored_once(stack):
    (stack.workspace / "context.txt").write_text("word " * 200_000)
    (stack.workspace / "tasks.jsonl").write_text('{"task": "Do it"}\n' * 400)

    def used():
        return stack.store.link.send(lambda redis: redis.info("memory"))["used_memory"]

    before = used()
    done = capped_submit(stack, GIB // 4, "--batch", "tasks.jsonl", "--context", "context.txt")
    assert len(done.stdout.split()) == 400, done.stderr
    assert used() - before < 20 * 2**20


@pytest.mark.parametrize(
    ("name", "start", "piece", "count", "cause"),
    [
        ("tasks.jsonl", "", '{"task": "x"}\n', 15_000_000, "at most 200,000 lines"),
        ("TODO.md", "", "- x\r", 15_000_000, "at most 200,000 lines"),
        ("issues.json", "[", "{},", 15_000_000, "over 32 MiB"),
        ("tasks.jsonl", '{"task": [', "{},", 15_000_000, "over 32 MiB"),
        ("todo.txt", "", "Do it 🙂" + " so" * 440 + "\n", 190_000, "at most 50,000 jobs"),
    ],
    ids=["lines", "list", "array", "one line", "wide characters"],
)
def test_a_huge_backlog_is_refused_by_a_stated_limit(stack, name, start, piece, count, cause):
    (backlog := stack.workspace / name).write_text(start + piece * count)
    done = capped_submit(stack, 2 * GIB, "--batch", name)
    backlog.unlink()
    assert (done.returncode, cause in done.stderr, stack.client.list()) == (2, True, []), done.stderr


def test_a_huge_option_is_not_copied_into_every_job(stack):
    (stack.workspace / "tasks.jsonl").write_text('{"task": "Do it"}\n' * 40_000)
    done = capped_submit(stack, GIB // 2, "--batch", "tasks.jsonl", "--acceptance", "x" * 100_000)
    assert (done.returncode, "over 256 MiB" in done.stderr) == (2, True), done.stderr
