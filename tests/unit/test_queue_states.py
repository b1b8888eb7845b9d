"""The queue's scripts under any order of operations, on fakeredis."""

import itertools
from datetime import UTC, datetime
from pathlib import PurePath
from unittest import mock

import fakeredis
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from depute.config.home import Home
from depute.errors import DeputeError
from depute.job import Message, State
from depute.outcome import Failure
from depute.overview import Worker
from depute.store.archiving import Archiver
from depute.store.jobs import Jobs
from depute.store.lease import Lease
from depute.store.link import Link
from depute.store.needs import job_needs
from depute.store.slot import Claim, Replaced, Slot
from depute.store.streams import Streams
from depute.store.transitions import Closing, Ended, Parked, Stalled
from depute.waits import Waiting
from tests.unit.records import job

SUCCESS = Ended(state=State.SUCCEEDED, failure=None)
WORKERS = st.sampled_from("123")


def fake_link():
    with mock.patch("redis.Redis.from_url", return_value=fakeredis.FakeRedis()):
        return Link("unix:///fake", lambda *_: False, advice=str)


def slot(link, name):
    joined = Slot(link, Worker(name=name, host="h", pid=1, machine="m", queues=["q"]))
    joined.join()
    return joined


def draft(job_id, **fields):
    return job(id=job_id, state="queued", queue="q", conversation=job_id, **fields)


class Queue(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.link = fake_link()
        self.jobs, self.ids, self.leases = Jobs(self.link), [], {}
        self.acked = {}
        self.slots = {name: slot(self.link, name) for name in "123"}

    @rule(
        workspace=st.sampled_from(["/a", "/a/b", "/a/c", "/ab"]),
        mode=st.sampled_from(["agent", "agent", "ask"]),
        priority=st.integers(-1, 1),
        depends=st.booleans(),
    )
    def submit(self, workspace, mode, priority, depends):
        new = draft(
            f"job{len(self.ids):03}",
            workspace=workspace,
            mode=mode,
            priority=priority,
            after=self.ids[-1:] * depends,
        )
        assert self.jobs.submit([new]) == self.jobs.submit([new])  # As when the first reply is lost.
        self.ids.append(new.id)

    @rule(name=WORKERS)
    def claim(self, name):
        claim = self.slots[name].claim(
            [], self.acked.get(name)
        )  # It may be sent again, and must then do nothing.
        if name in self.leases:
            assert (claim.job_id, claim.inherited) == (self.leases[name].job.id, True)
        if isinstance(claim, Claim):
            self.leases[name] = Lease(self.slots[name], claim, claimed := self.jobs.record(claim.job_id))
            assert all(self.jobs.ended(claimed.after).values())

    @rule(name=WORKERS)
    def restart(self, name):
        self.slots[name] = slot(self.link, name)
        if name in self.leases:
            with pytest.raises(Replaced):
                self.leases[name].save(Stalled())
            self.claim(name)

    @rule(name=WORKERS, how=st.sampled_from(["succeed", "park", "park with edits"]))
    def release(self, name, how):
        if lease := self.leases.pop(name, None):
            lease.hear()
            needs = job_needs(lease.job)
            if how == "succeed":
                lease.finish(SUCCESS)
                self.acked[name] = lease.job.id
            else:
                now = datetime.now(UTC)
                parked = Parked(parked_since=now, parked_until=now, waiting=Waiting(reason="parked"))
                lease.requeue("q", parked, needs=needs, keep=needs * (how != "park"), until=now)
            assert not lease.held

    @precondition(lambda self: self.ids)
    @rule(data=st.data(), action=st.sampled_from(["cancel", "front", "back"]))
    def meddle(self, data, action):
        job_id = data.draw(st.sampled_from(self.ids))
        if action == "cancel":
            self.jobs.tell(
                job_id, Message(id="cancel-it", kind="cancel"), [], Failure(kind="cancelled", message="")
            )
        else:
            self.jobs.move(job_id, action, None)

    @invariant()
    def no_two_writers_share_a_folder(self):
        assert sorted(self.jobs.running()) == sorted(lease.job.id for lease in self.leases.values())
        folders = [PurePath(lease.job.workspace) for lease in self.leases.values() if lease.job.mode.writes]
        assert not any(one.is_relative_to(other) for one, other in itertools.permutations(folders, 2))

    def teardown(self):
        """Whatever has happened, every job can still end, exactly once, and nothing stays held."""
        for _ in self.ids:
            for name in "123":
                self.release(name, "succeed")
            self.claim("1")
        self.release("1", "succeed")
        for name in "123":
            self.claim(name)
        for job_id in self.ids:
            assert [event.type for event in Streams(self.link).latest(job_id, 9)] == ["finished"]
        leftovers = (
            "holds",
            "lane*",
            "order",
            "slots",
            "shelf*",
            "blocked",
            "parked*",
            "awaits*",
            "dependents*",
        )
        assert not self.link.send(
            lambda redis: [key for name in leftovers for key in redis.keys(f"depute:{name}")]
        )


TestQueue = Queue.TestCase
TestQueue.settings = settings(derandomize=True, max_examples=25, stateful_step_count=30, deadline=None)


@pytest.mark.parametrize("way_out", ["cancel", "move"])
def test_jobs_behind_a_reservation_need_no_look_until_it_has_gone(way_out):
    link = fake_link()
    jobs, first, second = Jobs(link), slot(link, "1"), slot(link, "2")
    folders = {"running": "/a/b", "reserver": "/a", "behind": "/a/c"}
    jobs.submit([draft(job_id, workspace=folder) for job_id, folder in folders.items()])

    assert (first.claim([]).job_id, isinstance(second.claim([]), Claim)) == ("running", False)
    assert link.send(lambda redis: redis.zcard("depute:lanes")) == 1

    if way_out == "move":
        jobs.move("reserver", "back", None)
    else:
        jobs.tell("reserver", Message(id="stop", kind="cancel"), [], Failure(kind="cancelled", message=""))
    assert second.claim([]).job_id == "behind"


def test_a_job_cannot_end_before_it_has_heard_its_last_message():
    link = fake_link()
    jobs, worker = Jobs(link), slot(link, "1")
    jobs.submit([draft("job1")])
    lease = Lease(worker, worker.claim([]), jobs.record("job1"))
    jobs.tell("job1", Message(id="one-more", kind="later", text="And this"), [])
    lease.finish(SUCCESS)
    assert (lease.held, jobs.get("job1").state) == (True, "running")
    lease.hear()
    lease.finish(SUCCESS)
    assert (lease.held, jobs.get("job1").state) == (False, "succeeded")


def test_what_is_no_job_is_not_archived(tmp_path):
    link = fake_link()
    jobs, worker = Jobs(link), slot(link, "1")
    jobs.submit([draft("job1")])
    lane = link.send(lambda redis: redis.hget("depute:job:job1", "_lane"))
    link.send(lambda redis: redis.zadd(b"depute:lane:" + lane, {b"\xff no id": 0}))
    worker.claim([])
    worker.discard("", Failure(kind="internal", message="It cannot be read."))
    assert link.send(lambda redis: redis.zcard("depute:unarchived:any")) == 1

    Archiver(link, Home(tmp_path, tmp_path), lambda: 1).make_room()
    assert link.send(lambda redis: redis.zcard("depute:unarchived:any")) == 0


def test_data_of_a_later_format_is_refused():
    link = fake_link()
    link.send(lambda redis: redis.set("depute:format", 99))
    with pytest.raises(DeputeError, match="format 99"):
        Jobs(link).submit([draft("job1")])


def test_a_job_whose_work_is_being_applied_takes_no_more_messages():
    link = fake_link()
    jobs, worker = Jobs(link), slot(link, "1")
    jobs.submit([draft("job1")])
    Lease(worker, worker.claim([]), jobs.record("job1")).save_unless_told(Closing())
    assert not jobs.tell("job1", Message(id="late", kind="later", text="And this"), [])
