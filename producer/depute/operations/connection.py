"""The way to the store, which starts the local stack when it is needed and keeps it up during a wait."""

import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from redis.exceptions import AuthenticationError, BusyLoadingError, ResponseError

from depute.config.home import Home
from depute.events import Event
from depute.operations.stack import ensure_stack, refuse_if_stopped
from depute.store.fleet import Fleet
from depute.store.jobs import Jobs
from depute.store.link import Link
from depute.store.streams import Listen, Streams

if TYPE_CHECKING:
    from depute.client.connected import Connected

T = TypeVar("T")
#: A wait: it yields a `Listen` where it would block, is sent the events that came, and yields its results.
Steps = Generator[Listen | T, list[Event], None]

SERVER_START_SECONDS = 4
SERVER_LOAD_SECONDS = 300
#: How long a wait rides out the loss of an outside Redis that was there before.
OUTAGE_SECONDS = 60


class Connection:
    def __init__(self, home: str | Path | None = None, redis: str | None = None) -> None:
        self.home = Home.find(home)
        self.outside_redis = (os.environ.get("DEPUTE_REDIS_URL") if redis is None else redis) or None
        self.link = Link(self.outside_redis or self.home.redis_url, self._revive)
        self.jobs, self.fleet, self.streams = Jobs(self.link), Fleet(self.link), Streams(self.link)

    def _revive(self, waited: float, error: Exception) -> bool:
        if isinstance(error, BusyLoadingError):
            return waited < SERVER_LOAD_SECONDS
        if isinstance(error, AuthenticationError | ResponseError) or self.outside_redis:
            return False
        ensure_stack(self.home, "serve")
        self.home.redis_socket  # noqa: B018  (Mends its link.)
        return waited < SERVER_START_SECONDS

    def ensure_worker(self) -> None:
        if not self.outside_redis:
            ensure_stack(self.home, "work")

    def block(self, steps: Steps[T]) -> Iterator[T]:
        """Carry out a wait on this thread."""
        began = time.time()
        with suppress(StopIteration):
            step = next(steps)
            while True:
                if isinstance(step, Listen):
                    step = steps.send(self.listen(step, began))
                else:
                    yield step
                    step = next(steps)

    def listen(self, wish: Listen, began: float = math.inf) -> list[Event]:
        """One read of a stream. One that blocks keeps the stack up, and rides out a restart of Redis."""
        if not wish.seconds:
            return self.streams.listen(wish)
        self.keep_up(began)
        with self.link.riding_out(OUTAGE_SECONDS, lambda: self.keep_up(began)):
            return self.streams.listen(wish)

    def keep_up(self, began: float) -> None:
        """For a wait that began at that time."""
        if not self.outside_redis:
            refuse_if_stopped(self.home, began)
            self.ensure_worker()


def connection_of(client: "Connected") -> Connection:
    """For the parts of depute that work on the store itself. The faces may not import this."""
    return client._connection
