"""Which queue a job goes to, and which targets it may name there."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from depute.config.settings import Settings
from depute.errors import BadInput
from depute.operations.connection import Connection
from depute.overview import Worker
from depute.request import split_target

DEFAULT_QUEUE = "default"


class ChosenQueue(NamedTuple):
    queue: str
    #: Whether this machine may be the one to run the job.
    local: bool


class Router:
    """For one submission, so that it asks about the workers once."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._home, self._fleet, self._settings = connection.home, connection.fleet, settings
        self._shared_redis = bool(connection.outside_redis)

    def route(self, queue: str | None) -> ChosenQueue:
        if not self._shared_redis:
            return ChosenQueue(queue or self._home.queue, local=True)
        default = self._settings.queue
        if queue is None and default:
            # People set a default queue once their own worker has gone, so only live workers count here.
            return ChosenQueue(default, local=default in self._queues_of(self._live_workers))
        served = self._queues_of(self._workers)
        if queue is not None:
            return ChosenQueue(queue, local=queue in served)
        if served:
            return ChosenQueue(self._home.queue, local=True)
        return ChosenQueue(DEFAULT_QUEUE, local=not self._workers)

    def chain(self, given: list[str], queue: str | None, local: bool) -> list[str]:
        """An empty chain leaves the choice to a worker on another machine."""
        if not given:
            return self._default_chain if local else []
        chain = self._settings.expand(given)
        unknown = chain
        if not local:
            theirs = {name for worker in self._workers if queue in worker.queues for name in worker.backends}
            unknown = [target for target in chain if theirs and split_target(target)[0] not in theirs]
        if problem := self._settings.chain_problem(unknown):
            raise BadInput(f"chain: {problem}", code="bad_target", known=self._settings.backend_names)
        return chain

    @cached_property
    def _default_chain(self) -> list[str]:
        return self._settings.default_chain(os.environ)

    @cached_property
    def _workers(self) -> list[Worker]:
        return self._fleet.workers(gone_too=True)

    @cached_property
    def _live_workers(self) -> list[Worker]:
        return self._fleet.workers()

    def _queues_of(self, workers: Sequence[Worker]) -> set[str]:
        """Those that this machine serves."""
        return {name for worker in workers if worker.machine == self._home.machine for name in worker.queues}
