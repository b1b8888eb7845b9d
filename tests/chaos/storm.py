"""Clients that keep a stack busy with the mix, and a user at work, while faults strike it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from random import Random

from tests.chaos.arena import SETTLE_SECONDS
from tests.chaos.errands import Errands
from tests.chaos.faults import Faults
from tests.chaos.mix import mix
from tests.chaos.user import User

#: How many jobs are unfinished at one time. Each has a client that waits for it.
CLIENTS = 6
RESUBMITTED_SHARE = 0.2
#: A fault waits up to this long for an actor to stir, so that most land on work rather than on a restart.
LULL_SECONDS = 5
JITTER_SECONDS = 0.3
#: The longest pause between two deeds of the user, and between two runs of `gc`.
USER_SECONDS = 1
GC_SECONDS = 8


@contextmanager
def traffic(arena, seed):
    """Jobs are submitted for as long as the block lasts, and have had time to end after it."""
    arena.add_project()
    random = Random(f"jobs {seed}")
    parts, in_order, over = mix(random), threading.Lock(), threading.Event()
    given_up = threading.Event()
    errands, user = Errands(arena, given_up), User(arena)

    def be_a_client():
        while not over.is_set():
            with in_order:  # A job's dependency needs an id first.
                part, again = next(parts), random.random() < RESUBMITTED_SHARE
                if part.kind != "workflow":
                    arena.submit(part)
            if part.kind == "workflow":
                errands.run_workflow(part)
                continue
            if again:
                arena.submit(part)
            errands.see_through(part)

    def keep_doing(name, deed, seconds):
        own = Random(f"{name} {seed}")
        while not over.wait(own.uniform(0, seconds)):
            deed(own)

    with ThreadPoolExecutor(CLIENTS + 2) as pool:
        threads = [pool.submit(be_a_client) for _ in range(CLIENTS)]
        threads.append(pool.submit(keep_doing, "user", user.act, USER_SECONDS))
        threads.append(pool.submit(keep_doing, "gc", lambda _: errands.collect(), GC_SECONDS))
        try:
            yield lambda: not any(thread.done() for thread in threads)
            over.set()
            wait(threads, SETTLE_SECONDS)
        finally:
            over.set()
            given_up.set()
    for thread in threads:
        thread.result()
    arena.settle()


def await_stir(arena, seconds):
    size, deadline = arena.ledger.size, time.monotonic() + seconds
    while arena.ledger.size == size and time.monotonic() < deadline:
        time.sleep(0.01)


def storm(arena, kills, seed):
    """The seed fixes the jobs and the sequence of faults. Where each fault lands is up to the scheduler."""
    random = Random(f"faults {seed}")
    faults = Faults(arena, random)
    with traffic(arena, seed) as flowing:
        try:
            while faults.kills.total() < kills and flowing():
                await_stir(arena, random.uniform(0, LULL_SECONDS))
                time.sleep(random.uniform(0, JITTER_SECONDS))
                faults.strike()
        finally:
            faults.cease()
    return faults
