import time
from random import Random

import pytest

from tests.chaos.faults import full_disk
from tests.chaos.judge import assert_no_violation
from tests.chaos.storm import await_stir, storm, traffic
from tests.stack import PATIENCE_SECONDS

pytestmark = pytest.mark.timeout(600)


def test_a_hundred_kills_break_no_guarantee(new_arena):
    arena = new_arena(3)

    faults = storm(arena, kills=100, seed=1)

    assert_no_violation(arena)
    assert faults.kills.total() >= 100
    assert faults.kills.keys() >= {"worker", "supervisor", "redis", "client"}
    assert "succeeded" in arena.reported.values()


def test_a_disk_that_keeps_filling_up_breaks_no_guarantee(new_arena):
    try:
        arena = new_arena(3, home_bytes=64 * 2**20)
    except (PermissionError, FileNotFoundError) as error:
        pytest.skip(f"a tmpfs cannot be mounted here: {error}")
    random = Random(1)

    with traffic(arena, seed=1):
        for _ in range(12):
            for _ in range(random.randint(2, 6)):
                await_stir(arena, PATIENCE_SECONDS)
            with full_disk(arena):
                time.sleep(random.uniform(0.1, 2))

    assert_no_violation(arena)
    assert "succeeded" in arena.reported.values()
