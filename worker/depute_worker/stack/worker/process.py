"""The worker process: a name, a slot, and the threads that serve beside its one job.

It keeps nothing that matters in memory, so it needs no shutdown: to stop it is to kill it.
"""

import math
import os
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import BinaryIO, NoReturn

import structlog

from depute.client import Client
from depute.formats.locks import try_lock
from depute.operations.connection import Connection, connection_of
from depute.operations.origin import Origin
from depute.operations.routing import DEFAULT_QUEUE
from depute.operations.stack import redis_identity
from depute.overview import Worker
from depute.store.archiving import Archiver
from depute.store.slot import Claim, Replaced, Slot
from depute_worker.job.assignment import Wakeup
from depute_worker.process.awake import KeepAwake
from depute_worker.process.run import stop_all
from depute_worker.process.spawner import Spawner
from depute_worker.process.standby.pool import StandbyPool
from depute_worker.stack.collector import collect_apart
from depute_worker.stack.migration import migrate
from depute_worker.stack.notify.notifier import notify_for_ever
from depute_worker.stack.worker.config import WorkerConfig
from depute_worker.stack.worker.logs import start_logging

log = structlog.get_logger()

FIRST_COLLECTION_SECONDS, COLLECTION_SECONDS = 120, 3600


@contextmanager
def vital(connection: Connection) -> Iterator[None]:
    """A worker outwaits any outage of Redis. Any other failure ends it, for a fresh one to take over."""
    try:
        with connection.link.riding_out(math.inf):
            yield
    except Replaced:
        log.error("another worker has taken this name")
        os._exit(1)
    except BaseException:
        log.exception("worker failed")
        os._exit(1)


class WorkerProcess:
    def __init__(self, *, echo: bool) -> None:
        """With `echo`, its log also goes to stderr."""
        self.client = Client()
        self.connection, self._home = connection_of(self.client), self.client.home
        self._redis = redis_identity(self.connection.outside_redis).hex()
        self._number, self._name_lock = self._take_name()
        start_logging(self._home.folder("logs") / f"worker-{self._number}.log", echo=echo)
        # The TMPDIR of the shell that started the stack may be gone long before the stack is.
        tempfile.tempdir = str(self._home.folder("tmp"))
        self.config = WorkerConfig(self._home)
        description = Worker(
            name=self._name(self._number),
            host=socket.gethostname(),
            pid=os.getpid(),
            machine=self._home.machine,
            queues=[],
        )
        self.archiver = Archiver(
            self.connection.link, self._home, lambda: self.config.current().retention.memory
        )
        self.slot = Slot(self.connection.link, description, self.archiver)
        #: Set when there may be work.
        self.doorbell = threading.Event()
        self.wakeup, self.spawner = Wakeup(), Spawner()
        self._awake, self._origin = KeepAwake(), Origin.here(managed=False)
        #: How often each job has crashed the worker's own code.
        self.faults: Counter[str] = Counter()

    def _take_name(self) -> tuple[int, BinaryIO]:
        number = 1
        while not (lock := try_lock(self._home.folder("workers") / str(number))):
            number += 1
        return number, lock

    def _name(self, number: int | str) -> str:
        return f"{self._home.machine}-{number}"

    def join(self, queues: Sequence[str]) -> None:
        """Returns once the worker shows as alive."""
        self._describe([self._home.queue, *(queues or [DEFAULT_QUEUE])])
        self._stop_forgotten_jobs()
        self.archiver.recover()
        log.info("worker started", name=self.slot.worker.name, queues=self.slot.worker.queues)
        beat = bool(self.connection.outside_redis)
        self._in_background(lambda: self.slot.listen(self.doorbell.set, self.wakeup.ring, beat))
        self._in_background(
            lambda: notify_for_ever(self.connection, self.config.current, self._in_background)
        )
        self._in_background(self._collect_for_ever)
        self.doorbell.wait()  # The subscription rings it.

    def note_job(self, job_id: str) -> None:
        """On the disk too, in case Redis forgets it."""
        with suppress(OSError):
            self._name_lock.truncate(0)
            os.write(self._name_lock.fileno(), f"{self._redis} {job_id}".encode())

    def _stop_forgotten_jobs(self) -> None:
        """If Redis has been emptied, every worker starts afresh, and nothing else holds back their agents."""
        for path in self._home.folder("workers").iterdir():
            redis, _, job_id = path.read_text().partition(" ")
            if redis == self._redis and not self.connection.jobs.ended([job_id]):
                stop_all(self._home.job_folder(job_id))

    def _describe(self, queues: list[str]) -> None:
        """Tell producers what this worker serves, if that is news."""
        worker, settings = self.slot.worker, self.config.current()
        # Only other machines ask, and a look along PATH for each backend would slow every claim.
        installed = settings.installed(os.environ) if self.connection.outside_redis else []
        described = worker.model_copy(
            update={"queues": queues, "backends": settings.backend_names, "installed": installed}
        )
        if described != worker:
            self.slot.worker = described
            self.slot.join()

    def _in_background(self, task: Callable[[], object]) -> None:
        threading.Thread(target=vital(self.connection)(task), daemon=True).start()

    def claim(self, acked: str | None) -> Claim | datetime | None:
        if self._origin.removed:  # With its installation gone, this worker would fail every job in the queue.
            log.error("the installation of this worker has been removed")
            os._exit(1)
        self._describe(self.slot.worker.queues)
        # Held over the claim, so that no worker starts under those names meanwhile.
        with ExitStack() as locks:
            orphans = []
            for path in self._home.folder("workers").iterdir():
                if lock := try_lock(path):
                    locks.enter_context(lock)
                    orphans.append(self._name(path.name))
            found = self.slot.claim(orphans, acked)
        self._awake.set(found is not None and self.config.current().worker.keep_awake)
        return found

    def _collect_for_ever(self) -> NoReturn:
        migrate(self.connection)
        time.sleep(FIRST_COLLECTION_SECONDS)
        while True:
            try:
                StandbyPool(self._home).tidy()
                log.info("collected", **dict(collect_apart(self.config.current().retention)))
            except Exception:
                log.exception("collecting failed")
            time.sleep(COLLECTION_SECONDS)
