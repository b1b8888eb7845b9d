"""Dramatiq over depute's queue. The only module that knows Dramatiq.

The stock Redis broker polls, prefetches a second job and is slow to return a killed worker's message.
Here a message is made from a claim, only when the last one is done with, and the claim stays in Redis.
"""

import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import dramatiq

from depute.store.slot import Claim

QUEUE = "jobs"
#: An idle worker looks this often though nothing rang: for orphans, and for the time after a sleep.
IDLE_SECONDS = 5


class _Consumer(dramatiq.Consumer):
    def __init__(self, claim: Callable[[], Claim | datetime | None], doorbell: threading.Event) -> None:
        self._claim, self._doorbell = claim, doorbell
        self._free = threading.Semaphore()

    def __next__(self) -> dramatiq.MessageProxy | None:
        self._free.acquire()
        self._doorbell.clear()
        found = self._claim()
        if isinstance(found, Claim):
            message: dramatiq.Message[Any] = dramatiq.Message(QUEUE, QUEUE, (found,), {}, {})
            return dramatiq.MessageProxy(message)
        self._free.release()
        self._doorbell.wait(
            min((found - datetime.now(UTC)).total_seconds(), IDLE_SECONDS) if found else IDLE_SECONDS
        )
        return None

    def ack(self, message: dramatiq.MessageProxy) -> None:
        """The job has left its slot already, in the same step as its last change."""
        self._free.release()

    def nack(self, message: dramatiq.MessageProxy) -> None:
        """The job is still in its slot, so the next claim returns it."""
        self._free.release()

    def requeue(self, messages: Iterable[dramatiq.MessageProxy]) -> None:
        """Likewise."""


class _Broker(dramatiq.Broker):
    def __init__(self, consumer: _Consumer) -> None:
        # The default middleware's time limit and retries would launch a live agent again.
        super().__init__(middleware=[])
        self._consumer = consumer

    def declare_queue(self, queue_name: str) -> None:
        self.queues[queue_name] = None

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 30000) -> dramatiq.Consumer:
        return self._consumer


def start_consuming(
    claim: Callable[[], Claim | datetime | None], doorbell: threading.Event, handle: Callable[[Claim], None]
) -> None:
    """Hand each claim to `handle`, one at a time, on Dramatiq's threads."""
    broker = _Broker(_Consumer(claim, doorbell))
    dramatiq.actor(actor_name=QUEUE, queue_name=QUEUE, broker=broker)(handle)
    dramatiq.Worker(broker, worker_threads=1, worker_timeout=60_000).start()
