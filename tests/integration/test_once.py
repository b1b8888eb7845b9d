"""`run --once` leaves no process behind, and disturbs no stack that is up."""

import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.stack import PATIENCE_SECONDS, until

pytestmark = pytest.mark.slow
#: It starts a process that outlives it, and then stays.
STAYS = "subprocess.Popen(['sleep', '300'], start_new_session=True); say('Working'); hang()"


def processes(stack):
    """All that have this stack's home in their environment, or work in it: Redis overwrites its own."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.environ().get("DEPUTE_HOME") == str(stack.home)
            if ours or process.cwd().startswith(str(stack.folder)):
                found.append(process.cmdline())
    return found


def once(stack, backend, *args):
    return stack.spawn("run", "Do it", "--once", "-m", backend, *args)


def finish(command):
    command.communicate(timeout=PATIENCE_SECONDS)
    return command.returncode


@pytest.mark.parametrize(
    ("script", "args", "code"),
    [("ok()", [], 0), ("sys.exit(1)", [], 1), ("ok()", ["--after", "nosuch"], 2)],
    ids=["success", "failure", "bad input"],
)
def test_nothing_is_left(new_stack, script, args, code):
    stack = new_stack()
    assert finish(once(stack, stack.agent("a", script), *args)) == code
    assert processes(stack) == []


@pytest.mark.parametrize(("name", "count"), [("SIGTERM", 1), ("SIGHUP", 1), ("SIGQUIT", 1), ("SIGINT", 10)])
def test_a_signal_cancels_the_job_and_nothing_is_left(new_stack, name, count):
    stack = new_stack()
    command = once(stack, stack.agent("a", STAYS))
    until(lambda: ["sleep", "300"] in processes(stack))
    for _ in range(count):
        command.send_signal(signal.Signals[name])
        time.sleep(0.01)  # Or the signals would merge.
    assert finish(command) != 0
    assert processes(stack) == []
    assert [job.state for job in stack.client.list()] == ["cancelled"]


def test_a_signal_while_the_stack_starts_leaves_no_job_to_run_later(new_stack):
    stack = new_stack()
    command = once(stack, stack.agent("a", STAYS))
    until((stack.home / "logs/supervisor.log").exists)
    command.terminate()
    assert finish(command) != 0
    assert processes(stack) == []
    assert [job.state for job in stack.client.list()] == ["cancelled"]


def test_runs_side_by_side_share_a_stack_that_goes_with_the_last(new_stack):
    stack = new_stack()
    gates = [stack.gate("first"), stack.gate("second")]
    stack.agent("a", f"wait_for({list(map(str, gates))}[launch - 1]); ok()")
    first = once(stack, "a")
    until(stack.launches)
    second = once(stack, "a")
    until(stack.client.queued_ids)
    gates[0].touch()
    assert finish(first) == 0
    gates[1].touch()
    assert (finish(second), processes(stack)) == (0, [])


@pytest.mark.parametrize("meanwhile", [["up"], ["submit", "Later", "--at", "+1h"]], ids=["up", "submit"])
def test_a_stack_that_someone_else_has_come_to_want_stays(new_stack, meanwhile):
    stack = new_stack()
    command = once(stack, stack.agent("a", f"wait_for({str(stack.gate())!r}); ok()"))
    until(stack.launches)
    stack.cli(*meanwhile)
    worker = stack.pid()
    stack.gate().touch()
    assert "The stack stays up" in command.communicate(timeout=PATIENCE_SECONDS)[1]
    assert finish(once(stack, "a")) == 0
    assert stack.pid() == worker


def test_the_last_alert_is_sent_before_the_stack_goes(new_stack):
    stack = new_stack()
    stack.configure(notify={"command": ["sh", "-c", f"sleep 0.5; cat >> {stack.log()}"]})
    assert finish(once(stack, stack.agent("a"))) == 0
    assert '"finished"' in stack.log().read_text()
    assert processes(stack) == []


def test_a_stack_that_was_up_stays_as_it_was(stack):
    stack.agent("a")
    stack.run()
    before = [stack.pid(service) for service in ("supervisor", "redis", "worker-1")]
    command = once(stack, stack.agent("b", "say('Working'); hang()"))
    until(lambda: stack.launches("b"))
    command.send_signal(signal.SIGHUP)
    assert finish(command) == 1
    assert stack.client.list()[0].state == "cancelled"
    assert [stack.pid(service) for service in ("supervisor", "redis", "worker-1")] == before
