"""Actions beside workers and each other, and from asyncio and workflows."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest

from depute import AsyncClient, Conflict
from depute.store.lease import Lease, Taken
from depute.store.slot import Claim, Replaced, Slot
from tests.integration.results.moves import pending
from tests.stack import until

STOP_IN_MID_APPLY = """
import os, signal, sys
from depute import Client
from depute_worker.workspace.files import Files
write = Files.write
Files.write = lambda *arguments: (write(*arguments), os.kill(os.getpid(), signal.SIGSTOP))
Client().apply(sys.argv[1])
"""


@pytest.mark.slow
def test_an_apply_holds_the_workspace_and_a_killed_one_lets_go(stack, repo, run):
    job = run("write('a', ''); write('b', '')", worktree=True)
    with subprocess.Popen([sys.executable, "-c", STOP_IN_MID_APPLY, job.id]) as applying:
        try:
            until((repo / "a").exists)
            stack.agent("a", "ok(' '.join(sorted(os.listdir())))")
            next_job = stack.until_job(
                stack.submit(), lambda job: job.waiting and job.waiting.reason == "review"
            )
        finally:
            applying.send_signal(signal.SIGKILL)
    assert stack.wait(next_job).answer == ".git .gitignore app.py"
    assert stack.client.apply(job.id).changed == ["a", "b"]


def test_only_the_worker_that_has_a_job_can_save_its_patch(stack, repo, run):
    job = stack.store.jobs.record(run("write('a', '')").id)
    patch, description = stack.store.jobs.patch(job.id), stack.client.workers()[0]
    stale = Slot(stack.store.link, description)
    claim = Claim(job.id, 0, None, job.created_at)
    with pytest.raises(Replaced):
        Lease(stale, claim, job).save_patch(b"stale")
    other = Slot(stack.store.link, description.model_copy(update={"name": "other", "queues": []}))
    other.join()
    with pytest.raises(Taken):
        Lease(other, claim, job).save_patch(b"stale")
    stack.store.link.send(lambda redis: redis.hdel("depute:workers", "other"))
    assert stack.store.jobs.patch(job.id) == patch != b""


def test_several_jobs_go_in_together_from_asyncio_too(stack, repo, run):
    one, two, rival = (run(f"write({name!r}, {text!r})", worktree=True) for name, text in ("a1", "b1", "a2"))

    async def main():
        async with AsyncClient(stack.client) as client:
            with pytest.raises(Conflict, match="conflict in a"):
                await client.apply(one.id, two.id, rival.id)
            assert not (repo / "b").exists()
            await client.discard(rival.id)
            assert (await client.apply(one.id, two.id)).changed == ["a", "b"]
            assert (await client.undo(one.id, two.id)).changed == ["a", "b"]

    asyncio.run(main())
    assert pending(stack) == [two.id, one.id]


WORKFLOW = """
async def main(flow, args):
    good, bad = [await flow.agent(task, mode="agent", worktree=True) for task in ("good", "bad")]
    await flow.discard(bad)
    applied = await flow.apply(good)
    reverted = await flow.revert(good, paths=["other"])
    return [applied.changed, reverted.changed]
"""


@pytest.mark.slow
def test_a_workflow_applies_reverts_and_discards(stack, repo):
    stack.configure(chain=[stack.agent("a", "write(f'file{launch}', ''); write('other', ''); ok()")])
    (stack.scratch / "choose.py").write_text(WORKFLOW)
    done = stack.cli("flow", "run", stack.scratch / "choose.py", "--allow-write")
    assert json.loads(done.stdout) == [["file1", "other"], ["other"]]
    assert ((repo / "file1").exists(), pending(stack)) == (True, [])
