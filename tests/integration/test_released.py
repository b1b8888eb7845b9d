"""What worked with the released commit still does: its manual, and the jobs that it leaves behind."""

import json
import subprocess
import sys
import time

import pytest

from tests import released
from tests.manual import blocks, run_examples
from tests.stack import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    return folder, released.unpack(folder)


@pytest.mark.parametrize("page", ["README.md", "docs/how-to.md", "docs/reference.md", "docs/workers.md"])
def test_the_released_manuals_examples_run(stack, release, page):
    run_examples(stack, release[0] / page)


def test_the_released_manuals_driver_and_workflow_run(stack, release):
    docs = release[0] / "docs"
    [(_, driver)] = blocks(docs / "drivers.md", "python")
    named = "import depute.errors, depute.flow, depute.report; depute.report.report, depute.flow.FlowFailed"
    subprocess.run([sys.executable, "-c", f"{driver}\nassert not AcmeDriver.can_resume\n{named}"], check=True)

    [(_, workflow)] = blocks(docs / "workflows.md", "python")
    (stack.workspace / "risks.py").write_text(workflow)
    stack.configure(chain=[stack.agent("a", "ok('Few.')")])
    assert stack.cli("flow", "run", "risks.py", "--input", '{"files": ["a", "b"]}').stdout == "Few.\n"


def test_jobs_that_the_release_left_running_and_parked_are_taken_up(new_stack, release):
    stack, old = new_stack(), release[1]
    stack.agent("limited", f"usage_limit({time.time() + 3600}) if launch == 1 else ok('At last.')")
    stack.agent("slow", f"write('a.txt', 'a'); wait_for({str(stack.gate())!r}); ok('Whole.')")

    def status(job_id):
        return json.loads(stack.cli("status", job_id, "--json", env=old).stdout)

    parked = stack.cli("submit", "Wait", "-m", "limited", "--mode", "ask", env=old).stdout.strip()
    running = stack.cli("submit", "Go", "-m", "slow", "--check", "test -f a.txt", env=old).stdout.strip()
    until(lambda: status(running)["last_action"])
    assert "round_start" in status(parked)  # Only the release prints this.
    stack.cli("down", env=old)

    stack.cli("up")
    until(lambda: stack.client.get(running).alerts)
    stack.gate().touch()
    job = stack.client.wait(running, 40)
    assert (job.state, job.answer, [change.path for change in job.changes]) == (
        "succeeded",
        "Whole.",
        ["a.txt"],
    )
    assert [alert.type for alert in job.alerts] == ["reattached"]
    assert len(stack.launches("slow")) == 1

    assert stack.client.get(parked).waiting.reason == "parked"
    stack.client.clear_cooldowns()
    assert stack.client.wait(parked, 40).answer == "At last."
    # Its workers know of no sandbox and no pending result, so it must not serve this data again.
    assert "Upgrade depute" in stack.cli("list", env=old, code=1).stderr
