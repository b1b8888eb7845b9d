"""An outside Redis that drops connections, or is set up wrongly."""

import json
import threading

import pytest

from depute.errors import Unreachable
from tests.network import Cable, outside_redis, url_of


@pytest.fixture
def port(tmp_path):
    with outside_redis(tmp_path) as port:
        yield port


def command(stack, *words):
    return stack.store.link.send(lambda redis: redis.execute_command(*words))


def as_user(new_stack, port, *rules):
    command(new_stack(url_of(port)), "ACL", "SETUSER", "limited", "on", ">dummy-password", *rules)
    return new_stack(url_of(port).replace("//:", "//limited:"))


def test_a_user_without_channels_queues_nothing_and_is_told_why(new_stack, port):
    stack = as_user(new_stack, port, "~*", "+@all", "resetchannels")
    with pytest.raises(Unreachable, match=r"&depute:\*"):
        stack.client.submit("x", workspace=stack.workspace)
    assert "&depute:*" in stack.cli("up", code=3, timeout=10).stderr
    assert command(new_stack(url_of(port)), "DBSIZE") == 0


@pytest.mark.slow
def test_doctor_says_what_to_mend(new_stack, port):
    def fixes(stack):
        return json.dumps(json.loads(stack.cli("doctor", "--json", code=1).stdout))

    stack = as_user(new_stack, port, "~depute:*", "&depute:*", "+@all", "-info")
    command(stack, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    said = fixes(stack)
    assert "maxmemory-policy noeviction" in said
    assert "+info" in said


@pytest.mark.slow
def test_a_wait_for_a_hundred_jobs_rides_out_dropped_connections(new_stack, port):
    direct = new_stack(url_of(port))
    direct.configure(chain=[direct.agent("a")])
    jobs = direct.client.submit_batch([{"task": "x", "workspace": direct.workspace}] * 100)
    with Cable(port) as cable:
        far, done = new_stack(url_of(cable.port)), threading.Event()

        def keep_dropping():
            while not done.wait(0.03):
                cable.cut(), cable.mend()

        dropper = threading.Thread(target=keep_dropping)
        dropper.start()
        try:
            with far.spawn("wait", *(job.id for job in jobs)) as waiter:
                for job in jobs:
                    direct.client.cancel(job.id), done.wait(0.02)
                printed, complaints = waiter.communicate(timeout=60)
        finally:
            done.set(), dropper.join()
    assert waiter.returncode == 1, complaints
    assert all(job.id in printed for job in jobs)
