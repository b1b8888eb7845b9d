"""What `gc` removes, and all that it must not."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from depute.config.settings import Retention
from depute.formats.locks import try_lock
from depute_worker.stack.collector import collect_apart
from depute_worker.stack.retention import collect
from tests.stack import Stack
from tests.unit.workspace.scene import git, write

DAY = 86400
GIB = 2**30


def collect_after(stack, days, **limits):
    return collect(stack.client, Retention(**limits), now=time.time() + days * DAY)


def remaining(stack):
    return {job.id for job in stack.client.list()}


def checkouts(stack):
    return [path.name for path in (stack.home / "checkouts").glob("[!.]*")]


@pytest.fixture
def stack(stack):
    """With nothing left on disk by the tests before."""
    for name in ("checkouts", "runs", "shadows", "flows", "saved"):
        shutil.rmtree(stack.home / name, ignore_errors=True)
    stack.agent("a", "write(f'file{launch}', 'x'); ok()")
    return stack


def test_a_running_jobs_large_build_costs_no_finished_job(stack):
    write(stack.workspace, {".gitignore": "target/\n"})
    done = stack.run()
    stack.client.revert(done.id)
    script = f"os.mkdir('target'); open('target/big', 'w').truncate({11 * GIB}); say('Built.'); hang()"
    building = stack.submit(chain=[stack.agent("b", script)], worktree=True)
    stack.until_job(building, lambda job: "Built" in (job.last_action or ""))
    assert collect_after(stack, 2).freed_bytes == 0
    assert stack.client.undo(done.id).changed == ["file1"]
    assert stack.cli("logs", done.id, "--raw").stdout


def test_a_large_history_that_a_checkout_shares_is_not_counted(stack):
    git(stack.workspace, "init"), git(stack.workspace, "commit", "--allow-empty", "-m", "Start")
    with (stack.workspace / ".git/objects/pack/ballast").open("w") as ballast:
        ballast.truncate(11 * GIB)
    job = stack.run(worktree=True)
    assert collect_after(stack, 2).freed_bytes == 0
    assert (remaining(stack), checkouts(stack)) == ({job.id}, [job.id])


@pytest.mark.slow
def test_the_disk_limit_takes_only_what_can_be_made_again(stack):
    waiting, *applied = (stack.run(worktree=True) for _ in range(4))
    in_place = stack.run()
    stack.client.apply(*(job.id for job in applied))
    assert collect_after(stack, 0, disk=1).removed == 0
    assert (checkouts(stack), bool(stack.cli("logs", waiting.id, "--raw").stdout)) == ([], True)
    assert collect_after(stack, 2, disk=1).removed == 0
    assert "removed to free the disk" in stack.cli("logs", waiting.id, "--raw", code=2).stderr
    assert stack.client.apply(waiting.id).changed == ["file1"]
    assert stack.client.revert(in_place.id, everything=True).changed == ["file5"]


@pytest.mark.slow
def test_age_and_number_spare_what_is_young_pending_or_built_on(stack):
    foundation = stack.run(worktree=True)
    waiting = stack.run(worktree=True, after=[foundation.id])
    follow_up = stack.run(from_=waiting.id)
    stack.client.apply(foundation.id)
    rejected, plain = stack.run(worktree=True), stack.run()
    stack.client.discard(rejected.id)
    assert collect_after(stack, 0.9, age=1, jobs=1).removed == 0
    assert collect_after(stack, 1.1, jobs=4).removed == 1
    assert remaining(stack) == {foundation.id, waiting.id, follow_up.id, plain.id}
    assert collect_after(stack, 400).removed == 1

    assert "builds on it" in stack.cli("gc", foundation.id, code=1).stderr
    assert "Removed 3 jobs" in stack.cli("gc", foundation.id, waiting.id).stdout
    assert [list((stack.home / name).glob("[!.j]*")) for name in ("runs", "checkouts")] == [[], []]
    assert not list(stack.home.glob("shadows/*.git"))
    assert stack.client.list(pending=True) == []


def test_a_backup_counts_from_the_day_that_it_was_made(stack):
    job = stack.run()
    stack.client.revert(job.id)
    later = time.time() + 29 * DAY
    os.utime(stack.client.home.job_folder(job.id) / "backup", (later, later))
    assert [collect_after(stack, days).removed for days in (31, 60)] == [0, 1]


def test_a_result_whose_job_was_lost_from_redis_is_saved(stack):
    job = stack.run(worktree=True)
    stack.store.jobs.remove([job.id])
    [saved] = collect_after(stack, 31).saved
    git(stack.workspace, "apply", f"{saved}/changes.patch")
    assert (stack.workspace / "file1").exists()


def test_old_workflow_runs_go_unless_they_are_running(stack):
    (stack.scratch / "nothing.py").write_text("async def main(flow, args):\n    return 1\n")
    for _ in range(2):
        stack.cli("flow", "run", stack.scratch / "nothing.py")
    running, _ = (stack.home / "flows").iterdir()
    with try_lock(running / "lock"):
        assert [collect_after(stack, days).removed_runs for days in (29, 31)] == [0, 1]
    assert list((stack.home / "flows").iterdir()) == [running]


#: Root may enter any folder, so it becomes a user who may not. Python's own files may be only root's to read,
#: which is why a first round loads all that the second needs.
COLLECT_AS_A_USER = """
import os, subprocess, sys
from depute import Client
from depute.config.settings import Retention
from depute_worker.stack.collector import collect_apart
from depute_worker.stack.retention import collect
client = Client()
collect(client, Retention())
if os.getuid() == 0:
    subprocess.run(["chown", "-R", "65534", sys.argv[1]], check=True)
    os.setuid(65534)
print(collect(client, Retention(), older_than=0).model_dump_json())
"""


@pytest.mark.slow
def test_bad_folders_do_not_stop_it():
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder)
        try:
            stack.agent("a", "os.makedirs('deep/er'); write('deep/er/file', ''); ok()")
            jobs = [stack.cli_job("run", "Go", "-m", "a", "--worktree")]
            stack.cli("open", jobs[0].id)  # So that the next job does not take its checkout over.
            jobs += [stack.cli_job("run", "Go", "-m", "a", *where) for where in (["--worktree"], [])]
            stack.client.discard(jobs[0].id, jobs[1].id)
            for place in (f"{jobs[0].checkout}/deep", jobs[0].checkout, f"{jobs[1].checkout}/deep"):
                os.chmod(place, 0o600)
            stack.client.home.run_folder(jobs[2].id, 1).chmod(0o500)
            write(stack.home, {"shadows/broken.git/jobs/pin.x.baseline": "{"})
            command = [sys.executable, "-c", COLLECT_AS_A_USER, folder]
            done = json.loads(
                subprocess.run(command, env=stack.env, stdout=subprocess.PIPE, check=True).stdout
            )
            assert (done["removed"], checkouts(stack), os.listdir(stack.home / "runs")) == (3, [], [])
            [problem] = done["problems"]
            assert "broken.git" in problem
        finally:
            stack.close()


@pytest.mark.slow
def test_a_workers_own_collection_runs_in_another_process_by_its_settings(stack):
    stack.agent("a")
    stack.run()
    (stray := stack.client.home.job_folder("stray")).mkdir()
    os.utime(stray, (0, 0))

    assert collect_apart(Retention()).problems == []
    assert not stray.exists()
