"""Every process dies at once while a real CLI runs a command. Only the model server is left."""

from contextlib import suppress

import psutil
import pytest

from tests.real_cli.script import Say, Shell, Write
from tests.stack import gone, kinds, until

#: Seconds. Qwen Code, killed while it saves its conversation, waits a minute for its own lock to go stale.
PATIENCE = 120


def cut_the_power(real, job):
    """All are stopped first, so that none lives to see another's death."""
    roots = map(psutil.Process, [*map(real.pid, ("supervisor", "worker-1", "redis")), real.monitor_pid(job)])
    processes = {each for root in roots for each in (root, *root.children(recursive=True))}
    for signal in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                signal(process)
    until(lambda: all(gone(process.pid) for process in processes))


@pytest.mark.timeout(300)
def test_a_job_goes_on_in_its_conversation_once_the_service_is_back(real, cli, server):
    half, began = real.workspace / "half.txt", real.workspace / "began.txt"
    server.script("first", Write(half, "half\n"), Shell(f"echo > {began}; sleep 300"), Say("Through."))
    job = real.client.get(real.cli("submit", "Mind the herons", "-m", cli.target("first")).stdout.strip())
    until(began.exists)

    cut_the_power(real, job)
    with real.spawn("up", "--foreground") as service:
        try:
            until(lambda: len(server.requests()) == 3, PATIENCE)  # With no other command to wake the stack.
            job = real.client.wait(job.id, timeout=PATIENCE)
        finally:
            service.terminate()

    lost, again = job.attempts
    assert (kinds(job), job.answer) == (["lost", None], "Through.")
    assert again.conversation_id == lost.conversation_id is not None
    assert all(map(server.requests()[-1].mentions, ("Mind the herons", "cut off by a crash")))
    assert [change.path for change in job.changes] == ["began.txt", "half.txt"]
