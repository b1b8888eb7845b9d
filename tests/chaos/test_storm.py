import time
from random import Random

import pytest

from depute_worker.policy.verdict import CANCELLED
from depute_worker.process.run import Run, Stop
from tests.chaos.faults import full_disk
from tests.chaos.judge import assert_no_violation
from tests.chaos.mix import Part
from tests.chaos.storm import await_stir, storm, traffic
from tests.stack import PATIENCE_SECONDS, until

pytestmark = pytest.mark.timeout(600)


def test_a_hundred_kills_break_no_guarantee(guarded_folder, new_arena):
    arena = new_arena(3, folder=guarded_folder)

    faults = storm(arena, kills=100, seed=1)

    assert_no_violation(arena)
    assert faults.kills.total() >= 100
    assert faults.kills.keys() >= {"worker", "supervisor", "redis", "client", "everything"}
    assert "succeeded" in arena.reported.values()


@pytest.fixture
def small_arena(guarded_folder, new_arena):
    try:
        return new_arena(3, folder=guarded_folder, home_bytes=64 * 2**20)
    except (PermissionError, FileNotFoundError) as error:
        pytest.skip(f"a tmpfs cannot be mounted here: {error}")


def test_a_disk_that_keeps_filling_up_breaks_no_guarantee(small_arena):
    arena, random = small_arena, Random(1)

    with traffic(arena, seed=1):
        for _ in range(12):
            for _ in range(random.randint(2, 6)):
                await_stir(arena, PATIENCE_SECONDS)
            with full_disk(arena):
                time.sleep(random.uniform(0.1, 2))

    assert_no_violation(arena)
    assert "succeeded" in arena.reported.values()


def test_an_agent_is_stopped_on_a_full_disk_and_the_reason_is_kept(small_arena):
    job_id = small_arena.submit(Part("job", "hang"))
    until(small_arena.ledger.entries)
    run = Run(small_arena.home.run_folder(job_id, 1))

    with full_disk(small_arena):  # Redis can store no cancellation now, so this is the worker's half of one.
        run.stop(Stop(failure=CANCELLED))
        until(lambda: not small_arena.processes.actors())
    job = small_arena.client.wait(job_id, PATIENCE_SECONDS)

    assert job.attempts[0].failure.kind == "cancelled"
