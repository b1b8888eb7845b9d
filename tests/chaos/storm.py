"""Clients that keep a stack busy with the mix, while faults strike it."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

from tests.chaos.faults import Faults
from tests.chaos.mix import mix

#: How many jobs are unfinished at one time. Each has a client that waits for it.
CLIENTS = 6
RESUBMITTED_SHARE = 0.2
#: A fault waits this long for an actor to stir, so that most land on work rather than on a restart.
LULL_SECONDS = 0.4
JITTER_SECONDS = 0.15


@contextmanager
def traffic(arena, seed):
    """Jobs are submitted for as long as the block lasts, and have had time to end after it."""
    random = Random(f"jobs {seed}")
    parts, in_order, over = mix(random), threading.Lock(), threading.Event()
    given_up = threading.Event()

    def be_a_client():
        while not over.is_set():
            with in_order:  # A job's dependency needs an id first.
                part, again = next(parts), random.random() < RESUBMITTED_SHARE
                job_id = arena.submit(part)
            if again:
                arena.submit(part)
            if part.cancel_in is not None:
                time.sleep(part.cancel_in)
                arena.insist("cancel", job_id, "--json")
            while not given_up.is_set():
                waited = arena.insist("wait", job_id, "--json", "--timeout", 10, codes=(0, 1, 124))
                if (job := json.loads(waited))["finished_at"]:
                    arena.reported[part.name] = job["state"]
                    break

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(be_a_client) for _ in range(CLIENTS)]
        try:
            yield lambda: not any(client.done() for client in clients)
            over.set()
            arena.settle()
        finally:
            over.set()
            given_up.set()
    for client in clients:
        client.result()
    arena.settle()


def await_stir(arena, seconds):
    size, deadline = arena.ledger_size(), time.monotonic() + seconds
    while arena.ledger_size() == size and time.monotonic() < deadline:
        time.sleep(0.01)


def storm(arena, kills, seed):
    """The seed fixes the jobs and the sequence of faults. Where each fault lands is up to the scheduler."""
    random = Random(f"faults {seed}")
    faults = Faults(arena, random)
    with traffic(arena, seed) as flowing:
        try:
            while faults.kills.total() < kills and flowing():
                await_stir(arena, LULL_SECONDS)
                time.sleep(random.uniform(0, JITTER_SECONDS))
                faults.strike()
        finally:
            faults.cease()
    return faults
