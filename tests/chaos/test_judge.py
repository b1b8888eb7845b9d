"""The judge can fail: each test breaks one guarantee on purpose."""

import shutil

from depute.flow.runs import Runs
from depute.operations.connection import connection_of
from depute.store.keys import Key
from depute.store.transitions import Ended
from depute_worker.stack.services import stop_stack
from tests.chaos.cast.craft import steering_of
from tests.chaos.errands import WORKFLOW
from tests.chaos.judge import judge
from tests.chaos.mix import Part
from tests.stack import kill, until


def rules(arena):
    return {violation.rule for violation in judge(arena)}


def launched(arena, name):
    return until(lambda: any(entry["name"] == name for entry in arena.ledger.entries()))


def test_it_finds_a_worker_that_launches_again_instead_of_re_attaching(arena, work):
    arena.submit(Part("job", "write"))
    work(die=["launch in run._launch", 1])
    launched(arena, "job")
    until(lambda: not arena.processes.monitors())

    work(amnesia=True)

    assert "launched twice" in rules(arena)


def test_it_finds_a_job_that_was_not_stored_durably(arena):
    arena.submit(Part("job", "write"))

    stop_stack(arena.home)
    shutil.rmtree(arena.home.folder("redis") / "appendonlydir")

    assert rules(arena) == {"job lost"}


def test_it_finds_two_writers_in_nested_folders_and_their_processes(new_arena):
    arena = new_arena(2)
    arena.submit(Part("outer", "hang", folder="a"))
    launched(arena, "outer")

    connection_of(arena.client).link.send(lambda redis: redis.delete(Key.HOLDS))
    arena.submit(Part("inner", "write", folder="a/inner"))

    until(lambda: "overlap" in rules(arena))
    assert "process left" in rules(arena)


def test_it_finds_a_failure_passed_off_as_a_success_and_a_repeated_alert(arena, work):
    job_id = arena.submit(Part("job", "hopeless"))
    work()
    assert rules(arena) == set()

    connection_of(arena.client).jobs.annotate(job_id, Ended(state="succeeded", failure=None))
    assert rules(arena) == {"wrong verdict"}

    connection_of(arena.client).link.send(
        lambda redis: redis.xadd(Key.ALERTS, redis.xrange(Key.ALERTS)[0][1])
    )
    assert rules(arena) == {"wrong verdict", "alert not recorded once"}


def test_it_accepts_lost_only_where_it_knows_of_a_killed_monitor(arena, work):
    job_id = arena.submit(Part("job", "write"))
    work(monitor=4)  # It has recorded its start, and has not spawned the agent yet.

    assert rules(arena) == {"wrong verdict"}
    arena.killed_monitors.add((job_id, "1"))
    assert rules(arena) == set()


def test_it_finds_a_job_that_ends_lost_within_its_allowance(arena, work):
    job_id = arena.submit(Part("job", "write"))
    work(monitor=4, fatalist=True)
    arena.killed_monitors.add((job_id, "1"))

    assert rules(arena) == {"wrong recovery"}


def test_it_finds_a_job_that_goes_on_beside_its_lost_attempt(arena, work):
    job_id = arena.submit(Part("job", "steer"))
    work(die=["launch in run._launch", 1])
    until(lambda: arena.ledger.entries(event="awaiting"))
    kill(arena.stack.monitor_pid(arena.client.get(job_id)))
    arena.killed_monitors.add((job_id, "1"))
    arena.client.steer(job_id, steering_of("job"))

    work(careless=True)

    assert "overlap" in rules(arena)


def test_it_finds_a_message_that_is_delivered_twice(arena, work):
    job_id = arena.submit(Part("job", "steer"))
    for _ in range(2):
        arena.client.steer(job_id, steering_of("job"))

    work()

    assert "message not delivered once" in rules(arena)


def test_it_finds_an_approval_that_the_user_never_gave(new_arena):
    arena = new_arena(1)
    job_id = arena.submit(Part("job", "approvals"))

    for _ in range(2):
        until(lambda: arena.client.get(job_id).open_questions)
        arena.client.respond(job_id, "approve")
    arena.settle()

    assert rules(arena) == {"message not delivered once"}


def test_it_finds_a_workflow_that_never_ends(arena):
    run = Runs(arena.client).create(str(WORKFLOW), {}, arena.stack.workspace, {})
    arena.workflows[run.path.name] = []

    assert rules(arena) == {"job lost"}
