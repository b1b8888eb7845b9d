"""The broker as a worker has it: it also consumes, and its `delegate` actor carries jobs out."""

import os
import signal
from collections.abc import Sequence
from typing import Any, NoReturn

import dramatiq

from depute.broker import DeputeBroker
from depute.errors import BadInput
from depute.operations.messages import ACTOR, QUEUE, JobJSON
from depute_worker.stack.worker.consumer import SlotConsumer
from depute_worker.stack.worker.memory import give_back_freed_memory
from depute_worker.stack.worker.middleware import load_middleware
from depute_worker.stack.worker.process import WorkerProcess, vital

#: How often Dramatiq's idle thread looks whether it should stop. Under `serve`, it never should.
QUIET_MILLISECONDS = 60_000


class WorkerBroker(DeputeBroker):
    def __init__(self, process: WorkerProcess) -> None:
        super().__init__()
        self._process = process
        self._worker: dramatiq.Worker | None = None
        #: The config's middleware: its names, what they were loaded as, and why they could not be.
        self._named: list[str] = []
        self._loaded: list[dramatiq.Middleware] = []
        self._problem: str | None = None
        self._consumer = SlotConsumer(process, self._follow_config)
        self.add_middleware(_Boot())
        self._follow_config()
        dramatiq.actor(broker=self, actor_name=ACTOR, queue_name=QUEUE, store_results=True)(self._delegate)

    def boot(self, worker: dramatiq.Worker) -> None:
        """Dramatiq's `--queues` names depute's queues, all of which arrive through the one consumer."""
        queues, worker.consumer_whitelist = sorted(worker.consumer_whitelist or ()), None
        self._worker = worker
        with vital(self._process.connection):
            self._process.join(queues)

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 30000) -> dramatiq.Consumer:
        return self._consumer if queue_name == QUEUE else super().consume(queue_name, prefetch, timeout)

    def _delegate(self, task: str, **options: object) -> JobJSON:
        """The arguments are for middleware to read. The job's record decides."""
        with vital(self._process.connection):
            job = self._consumer.delivery.carry_out(refusal=self._problem)
        if not job.ended:
            raise dramatiq.Retry(f"Job {job.id} has not ended, and its message will come again.")
        return job.public().model_dump(mode="json")

    def _follow_config(self) -> None:
        """Called between jobs, so that a change of the config applies from the next one."""
        names = self._process.config.current().worker.middleware
        if names == self._named and not self._problem:
            return
        try:
            fresh = load_middleware(names)
        except BadInput as error:
            self._problem = str(error)
            return
        stale, self._named, self._loaded, self._problem = self._loaded, names, fresh, None
        self.middleware = [middleware for middleware in self.middleware if middleware not in stale]
        for middleware in fresh:
            self.add_middleware(middleware)
        if self._worker:  # Dramatiq tells middleware of a worker's start and end only when those happen.
            self._tell(stale, "before_worker_shutdown", self._worker)
            self._tell(stale, "after_worker_shutdown", self._worker)
            self._tell(fresh, "after_process_boot")
            self._tell(fresh, "before_worker_boot", self._worker)
            self._tell(fresh, "after_worker_boot", self._worker)

    def emit_before(self, signal: str, *args: Any, **kwargs: Any) -> None:
        """No hook may keep a message from being acknowledged, or the worker would take no other."""
        if signal in ("ack", "nack"):
            self._tell(self.middleware, f"before_{signal}", *args, **kwargs)
        else:
            super().emit_before(signal, *args, **kwargs)

    def emit_after(self, signal: str, *args: Any, **kwargs: Any) -> None:
        self._tell(self.middleware[::-1], f"after_{signal}", *args, **kwargs)

    def _tell(self, some: list[dramatiq.Middleware], hook: str, *args: object, **kwargs: object) -> None:
        for middleware in some:
            try:
                getattr(middleware, hook)(self, *args, **kwargs)
            except BaseException:  # Even `sys.exit`, which would end the one thread that runs jobs.
                self.logger.exception("Unexpected failure in %s of %r.", hook, middleware)


class _Boot(dramatiq.Middleware):
    def before_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        if isinstance(broker, WorkerBroker):
            broker.boot(worker)


def serve(queues: Sequence[str], *, echo: bool) -> NoReturn:
    """Be a worker, as under Dramatiq's own command but with no parent process and no wait at the end."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    give_back_freed_memory()
    broker = WorkerBroker(WorkerProcess(echo=echo))
    dramatiq.set_broker(broker)
    broker.emit_after("process_boot")
    dramatiq.Worker(broker, queues=set(queues), worker_threads=1, worker_timeout=QUIET_MILLISECONDS).start()
    while True:
        signal.pause()
