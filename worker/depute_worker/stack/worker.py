"""The worker process: a name, a slot, one job at a time, and the threads around it.

It keeps nothing that matters in memory, so it has no shutdown: to stop it is to kill it.
"""

import errno
import math
import os
import signal
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import BinaryIO, NoReturn, TypeVar

import structlog

from depute.client import Client
from depute.errors import NotFound, Unreadable
from depute.job import State
from depute.operations.submission import DEFAULT_QUEUE
from depute.outcome import Failure, FailureKind
from depute.overview import Worker
from depute.store.slot import Claim, Lease, Replaced, Slot, Taken
from depute_worker.job.assignment import Assignment, Wakeup
from depute_worker.job.lifecycle import announce_reattachment, finish, run_job
from depute_worker.policy.failover import Finish
from depute_worker.process.locks import try_lock
from depute_worker.process.run import stop_all
from depute_worker.process.spawner import Spawner
from depute_worker.stack.config import WorkerConfig
from depute_worker.stack.consumer import start_consuming
from depute_worker.stack.logs import start_logging
from depute_worker.stack.notifier import notify_for_ever
from depute_worker.stack.retention import collect

T = TypeVar("T")
log = structlog.get_logger()

#: How often a job may crash the worker's own code before it is failed.
MAX_FAULTS = 3
FAULT_PAUSE_SECONDS = 0.5
FIRST_COLLECTION_SECONDS, COLLECTION_SECONDS = 120, 3600


class WorkerProcess:
    def __init__(self, client: Client, queues: Sequence[str]) -> None:
        self._client, self._home = client, client.home
        self._config = WorkerConfig(self._home)
        self._number, self._name_lock = self._take_name()
        description = Worker(
            name=self._name(self._number),
            host=socket.gethostname(),
            pid=os.getpid(),
            machine=self._home.machine,
            queues=[self._home.queue, *(queues or [DEFAULT_QUEUE])],
            backends=self._config.current().backend_names,
        )
        self._slot = Slot(client.link, description)
        self._doorbell, self._wakeup = threading.Event(), Wakeup()
        self._spawner = Spawner()
        self._faults: Counter[str] = Counter()

    def _take_name(self) -> tuple[int, BinaryIO]:
        number = 1
        while not (lock := try_lock(self._home.folder("workers") / str(number))):
            number += 1
        return number, lock

    def _name(self, number: int | str) -> str:
        return f"{self._home.machine}-{number}"

    def serve(self, *, echo: bool) -> NoReturn:
        start_logging(self._home.folder("logs") / f"worker-{self._number}.log", echo=echo)
        self._slot.join()
        log.info("worker started", name=self._slot.worker.name, queues=self._slot.worker.queues)
        beat = bool(self._client.outside_redis)
        self._in_background(lambda: self._slot.listen(self._doorbell.set, self._wakeup.ring, beat))
        self._in_background(lambda: notify_for_ever(self._client, self._config.current))
        self._in_background(self._collect_for_ever)
        self._doorbell.wait()  # Rung by the subscription, from which on this worker shows as alive.
        start_consuming(
            lambda: self._vital(self._claim), self._doorbell, lambda c: self._vital(lambda: self._handle(c))
        )
        while True:
            signal.pause()

    def _in_background(self, task: Callable[[], object]) -> None:
        threading.Thread(target=self._vital, args=[task], daemon=True).start()

    def _vital(self, task: Callable[[], T]) -> T:
        """A worker outwaits any outage of Redis. Any other failure ends it, for a fresh one to take over."""
        try:
            with self._client.link.riding_out(math.inf):
                return task()
        except Replaced:
            log.error("another worker has taken this name")
        except BaseException:
            log.exception("worker failed")
        os._exit(1)

    def _claim(self) -> Claim | datetime | None:
        if (backends := self._config.current().backend_names) != self._slot.worker.backends:
            self._slot.worker = self._slot.worker.model_copy(update={"backends": backends})
            self._slot.join()
        # Held over the claim, so that no worker starts under those names meanwhile.
        with ExitStack() as locks:
            orphans = []
            for path in self._home.folder("workers").iterdir():
                if lock := try_lock(path):
                    locks.enter_context(lock)
                    orphans.append(self._name(path.name))
            return self._slot.claim(orphans)

    def _handle(self, claim: Claim) -> None:
        with structlog.contextvars.bound_contextvars(job=claim.job_id):
            try:
                job = self._client.jobs.get(claim.job_id)
            except (NotFound, Unreadable) as error:
                log.error("set aside", reason=str(error))
                return self._abandon(claim, str(error))
            if job.ended:
                return self._abandon(claim)
            work = Assignment(
                lease=Lease(self._slot, claim, job),
                client=self._client,
                settings=self._config.current(),
                spawner=self._spawner,
                wakeup=self._wakeup,
            )
            try:
                return self._work_on(work, claim)
            except Taken:
                log.warning("given up while this worker was away")
                return self._abandon(claim)

    def _abandon(self, claim: Claim, reason: str | None = None) -> None:
        if (
            self._slot.is_empty()
        ):  # Only the reply was lost: the job went back, and may be another worker's now.
            return
        if claim.job_id.isalnum():  # A message that is no id at all must not become a path.
            stop_all(self._home.job_folder(claim.job_id))
        self._slot.discard(claim.job_id, reason)

    def _work_on(self, work: Assignment, claim: Claim) -> None:
        log.info("job taken", inherited=claim.inherited)
        try:
            if claim.inherited and work.job.id not in self._faults:
                announce_reattachment(work, claim.revision)
            run_job(work, claim.at)
        except (Taken, Replaced):
            raise
        except Exception as error:
            log.exception("job faulted")
            self._faulted(work, error)
        else:
            self._faults.clear()
            log.info("job released", attempts=len(work.job.attempts))

    def _faulted(self, work: Assignment, error: Exception) -> None:
        """The job stays in the slot and is taken up again. A full disk is waited out; a bug is not."""
        disk_is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        self._faults[work.job.id] += 0 if disk_is_full else 1
        if self._faults[work.job.id] < MAX_FAULTS:
            time.sleep(FAULT_PAUSE_SECONDS)
            return
        stop_all(self._home.job_folder(work.job.id))
        message = f"depute itself failed ({type(error).__name__}: {error}). See {self._home.folder('logs')}."
        failure = work.mask.failure(Failure(kind=FailureKind.INTERNAL, message=message))
        closed = {"failure": failure, "judged": True}
        work.lease.stage(attempts=[a if a.judged else a.model_copy(update=closed) for a in work.job.attempts])
        work.lease.hear()
        finish(work, Finish(State.FAILED, failure))

    def _collect_for_ever(self) -> NoReturn:
        time.sleep(FIRST_COLLECTION_SECONDS)
        while True:
            try:
                log.info("collected", **dict(collect(self._client, self._config.current().retention)))
            except Exception:
                log.exception("collecting failed")
            time.sleep(COLLECTION_SECONDS)


def serve(queues: Sequence[str], *, echo: bool) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    WorkerProcess(Client(), queues).serve(echo=echo)
