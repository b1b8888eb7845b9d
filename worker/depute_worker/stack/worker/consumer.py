"""Dramatiq's consumer, over the worker's slot.

The stock Redis broker polls, prefetches a second job and is slow to return a killed worker's message. Here a
job is claimed only when the last one is done with, and it stays in the slot until it is acknowledged.
"""

import threading
from collections.abc import Callable
from datetime import UTC, datetime

import dramatiq

from depute.operations.messages import message_of
from depute.store.slot import Claim
from depute_worker.stack.worker.delivery import Delivery
from depute_worker.stack.worker.process import WorkerProcess, vital

#: An idle worker looks this often though nothing rang: for orphans, and for the time after a sleep.
IDLE_SECONDS = 5


class SlotConsumer(dramatiq.Consumer):
    #: The job whose message was handed out last.
    delivery: Delivery

    def __init__(self, process: WorkerProcess, before_each: Callable[[], None]) -> None:
        self._process, self._before_each = process, before_each
        self._free = threading.Semaphore()
        self._acked: str | None = None

    def __next__(self) -> dramatiq.MessageProxy | None:
        if not self._free.acquire(timeout=IDLE_SECONDS):
            return None  # Dramatiq looks whether it should stop, and asks again.
        with vital(self._process.connection):
            delivery = self._next_delivery()
            if not delivery:
                self._free.release()
                return None
            self._before_each()
        self.delivery = delivery
        self._process.note_job(delivery.job.id)
        return dramatiq.MessageProxy(message_of(delivery.job))

    def _next_delivery(self) -> Delivery | None:
        self._process.doorbell.clear()
        if self._acked:  # A queue may never run empty.
            self._process.archiver.make_room()
        found = self._process.claim(self._acked)
        self._acked = None
        if isinstance(found, Claim):
            return Delivery.open(self._process, found)
        if self._process.archiver.make_room():
            return None
        until_parked_wakes = (found - datetime.now(UTC)).total_seconds() if found else IDLE_SECONDS
        self._process.doorbell.wait(min(until_parked_wakes, IDLE_SECONDS))
        return None

    def ack(self, message: dramatiq.MessageProxy) -> None:
        with vital(self._process.connection):
            self.delivery.close()
        self._acked = self.delivery.job.id if self.delivery.job.ended else None
        self._free.release()

    def nack(self, message: dramatiq.MessageProxy) -> None:
        """There is no dead-letter queue: the job's record says how it ended."""
        self.ack(message)

    def close(self) -> None:
        if self._acked:
            self._process.slot.discard(self._acked)
