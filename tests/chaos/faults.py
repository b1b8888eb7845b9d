"""What can be done to a stack."""

import errno
import os
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psutil

from depute.errors import Unreachable
from depute.operations.connection import connection_of
from depute.store.keys import Key
from tests.chaos.mix import BRANCHES
from tests.chaos.processes import kill_all

#: Whom a signal is for, and how often.
VICTIMS = {
    "worker": 30,
    "redis": 15,
    "supervisor": 12,
    "client": 15,
    "monitor": 25,
    "flow": 10,
    "spawner": 5,
    "warm": 3,
}
AMBUSH_SECONDS = 10
LONGEST_PAUSE_SECONDS = 2.5

_DELIVER_AGAIN = f"""
local lane, rank = unpack(redis.call('HMGET', '{Key.JOB}' .. ARGV[1], '_lane', '_rank'))
if not lane then return end
redis.call('ZADD', '{Key.LANE}' .. lane, rank, ARGV[1])
redis.call('ZADD', '{Key.LANES}', 'LT', rank, lane)
redis.call('PUBLISH', '{Key.DOORBELL}', '')
"""


class Faults:
    def __init__(self, arena, random):
        self._arena, self._random = arena, random
        self.kills, self.pauses, self.repeats = Counter(), Counter(), 0
        self._wakers = []

    def strike(self):
        faults = {
            self._kill: 68,
            self._pause: 10,
            self._repeat: 8,
            self._ambush: 8,
            self._black_out: 2,
            self._kill_monitors_too: 1,
            self.kill_everything: 3,
        }
        [fault] = self._random.choices([*faults], faults.values())
        fault()

    def _choose(self):
        [victim] = self._random.choices([*VICTIMS], VICTIMS.values())
        draw = self._random.random()  # Drawn in any case, so that a seed always gives the same faults.
        found = self._find(victim)
        return victim, found and found[int(draw * len(found))]

    def _find(self, victim):
        processes = self._arena.processes
        match victim:
            case "client":
                return processes.among([client.pid for client in list(self._arena.clients)])
            case "monitor":
                return list(processes.monitors())
            case "spawner":
                with suppress(psutil.Error):
                    children = [child for worker in self._find("worker") for child in worker.children()]
                    return processes.among([child.pid for child in children if "-I" in child.cmdline()])
                return []
        return processes.services(f"{victim}*")

    def _kill(self):
        victim, process = self._choose()
        if process:
            self._end(victim, process)

    def _end(self, victim, process):
        with suppress(psutil.NoSuchProcess):
            run = self._arena.processes.monitors().get(process) if victim == "monitor" else None
            process.kill()
            self._arena.killed_monitors.add(run)
            self.kills[victim] += 1

    def _black_out(self):
        """All at once, but for the monitors and their agents."""
        for victim in ("client", "supervisor", "worker", "redis"):
            for process in self._find(victim):
                self._end(victim, process)

    def _kill_monitors_too(self):
        """Their agents are left for depute to clear away."""
        for process in self._find("monitor"):
            self._end("monitor", process)
        self._black_out()

    def kill_everything(self):
        """As in a power cut: agents, checks, guards and git too. It counts as one kill."""
        frozen = self._arena.processes.freeze()
        self._arena.killed_monitors.update(self._arena.processes.monitors().values())
        kill_all(frozen)
        self.kills["everything"] += 1

    def _ambush(self):
        """Wait for a branch to be moved or the user's files to be written. Chance would rarely hit that."""
        arena, is_total, delay = self._arena, self._random.random() < 0.3, self._random.uniform(0, 0.01)
        signs = [arena.project.folder / f".git/refs/heads/{branch}.lock" for branch in BRANCHES]
        signs.append(arena.home.folder("shadows") / "journal" / "pending")
        workers, deadline = self._find("worker"), time.monotonic() + AMBUSH_SECONDS
        while not any(sign.exists() for sign in signs):
            if time.monotonic() > deadline:
                return
            time.sleep(0.001)
        time.sleep(delay)
        writers = [*workers, *self._find("client"), *self._find("flow")]
        kill_all(writers)
        if is_total:
            self.kill_everything()
        else:
            self.kills["writers"] += 1

    def _pause(self):
        seconds = self._random.uniform(0.05, LONGEST_PAUSE_SECONDS)
        victim, process = self._choose()
        with suppress(psutil.NoSuchProcess):
            if process:
                process.suspend()
                self.pauses[victim] += 1
                self._wakers.append(waker := threading.Timer(seconds, _wake, [process]))
                waker.start()

    def _repeat(self):
        """Queue again the message of a job that is running, or has lately ended."""
        draw = self._random.random()
        if recent := [entry for entry in self._arena.ledger.entries()[-12:] if entry["job"]]:
            job_id = recent[int(draw * len(recent))]["job"]
            with suppress(Unreachable):
                connection_of(self._arena.client).link.send(
                    lambda redis: redis.eval(_DELIVER_AGAIN, 0, job_id)
                )
                self.repeats += 1

    def cease(self):
        for waker in self._wakers:
            waker.join()


def _wake(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


@contextmanager
def full_disk(arena):
    """Take all the space of an arena's small disk."""
    assert arena.home.data.is_mount(), "only a disk that the arena has mounted may be filled"
    arena.disk_was_full = True
    ballast = arena.home.data / "ballast"
    descriptor = os.open(ballast, os.O_WRONLY | os.O_CREAT)
    try:
        while True:
            os.write(descriptor, bytes(2**20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    finally:
        os.close(descriptor)
    try:
        yield
    finally:
        ballast.unlink()
