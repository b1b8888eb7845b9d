"""A kill at each durable step of a job's life."""

import itertools
import signal

import pytest

from tests.chaos.judge import assert_no_violation
from tests.chaos.mix import UNATTENDED, Part
from tests.stack import kinds

pytestmark = pytest.mark.timeout(600)


def submit_next(arena, kind):
    """In a folder of its own, so that each job takes the same steps, the first snapshot's among them."""
    name = f"job{len(arena.parts)}"
    arena.add_folder(name)
    return arena.submit(Part(name, kind, folder=name))


@pytest.mark.parametrize(
    ("kind", "landmarks"),
    [
        ("repair", ["git in", "fsync in launch.save", "in verify._check", "in run.stop", "in decide.finish"]),
        ("acp", ["input in", "journal in"]),
        ("exclusive", ["in pool.", "in checkout.check_out"]),
    ],
)
def test_a_job_survives_the_death_of_its_worker_at_each_step(arena, work, kind, landmarks):
    submit_next(arena, kind)
    _, steps = work()

    fatal = []
    for step in steps:
        submit_next(arena, kind)
        if work(die=step)[0] == -signal.SIGKILL:  # Output comes in more or fewer pieces, so steps vary.
            fatal.append(step[0])
            assert work()[0] == 0

    print(f"{kind}: killed at {len(fatal)} of {len(steps)} steps")  # Shown by `pytest -rP`.
    assert_no_violation(arena)
    assert set(fatal) == {label for label, _ in steps}
    assert [mark for mark in landmarks if not any(mark in label for label in fatal)] == []


def test_a_job_succeeds_when_its_monitor_dies_at_each_step(arena, work):
    outcomes = set()
    for step in itertools.count(1):
        job_id = submit_next(arena, "write")
        work(monitor=step)
        if not (arena.home.run_folder(job_id, 1) / "killed").exists():
            break
        arena.killed_monitors.add((job_id, "1"))
        outcomes.add(tuple(kinds(arena.client.get(job_id))))

    assert_no_violation(arena)
    assert outcomes == {("lost", None), (None,)}


def test_a_job_is_whole_or_absent_when_its_client_dies_at_each_step(arena, work):
    submit_next(arena, "write")
    _, steps = work(client=arena.submission(arena.parts["job0"]))

    ran = set()
    for number, step in enumerate(steps):
        part = Part(f"cut{number}", "write")
        assert work(client=arena.submission(part), die=step)[0] == -signal.SIGKILL
        work()
        ran.add(any(entry["name"] == part.name for entry in arena.ledger.entries()))
        arena.submit(part)
    work()

    assert_no_violation(arena)
    assert ran == {False, True}


def test_sending_every_redis_write_twice_changes_nothing(arena, work):
    for kind in UNATTENDED:
        submit_next(arena, kind)

    assert work(stutter=True)[0] == 0
    assert_no_violation(arena)
