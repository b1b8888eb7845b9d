"""The way to the store, which starts the local stack when it is needed and keeps it up during a wait."""

import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from redis.exceptions import AuthenticationError, BusyLoadingError, ResponseError
from redis.exceptions import TimeoutError as NoReply

from depute.config.home import Home
from depute.events import Event
from depute.operations.stack import ensure_stack, redis_trouble, refuse_if_stopped, renew_stack
from depute.store.fleet import Fleet
from depute.store.jobs import Jobs
from depute.store.link import Link
from depute.store.streams import Listen, Streams

if TYPE_CHECKING:
    from depute.client.connected import Connected

T = TypeVar("T")
#: A wait: it yields a `Listen` where it would block, is sent the events that came, and yields its results.
Steps = Generator[Listen | T, list[Event], None]

SERVER_START_SECONDS = 5
SERVER_LOAD_SECONDS = 300
#: Seeing whether the stack is outdated takes a millisecond, so a rush of submissions does it this often.
RENEW_SECONDS = 1
#: How long any command tries again when an outside Redis drops it, and when it has never answered.
RECONNECT_SECONDS, FIRST_CONNECT_SECONDS = 3, 0.3
#: How long a wait rides out the loss of an outside Redis that was there before.
OUTAGE_SECONDS = 60


class Connection:
    def __init__(self, home: str | Path | None = None, redis: str | None = None) -> None:
        self.home = Home.find(home)
        self.outside_redis = (os.environ.get("DEPUTE_REDIS_URL") if redis is None else redis) or None
        self.link = Link(
            self.outside_redis or self.home.redis_url,
            self._revive,
            None if self.outside_redis else self._advice,
        )
        self._renewed_at = -math.inf
        self.jobs, self.streams = Jobs(self.link, self.home), Streams(self.link, self.home)
        self.fleet = Fleet(self.link)

    def _revive(self, waited: float, error: Exception) -> bool:
        if isinstance(error, BusyLoadingError):
            return waited < SERVER_LOAD_SECONDS
        if isinstance(error, AuthenticationError | ResponseError):
            return False
        if self.outside_redis:
            patience = RECONNECT_SECONDS if self.link.answered else FIRST_CONNECT_SECONDS
            return waited < patience and not isinstance(error, NoReply)
        ensure_stack(self.home, "serve")
        self.home.redis_socket  # noqa: B018  (Mends its link.)
        return waited < SERVER_START_SECONDS

    def _advice(self) -> str:
        with suppress(FileNotFoundError):
            return os.fsdecode(redis_trouble(self.home).read_bytes())
        return f"See that its disk has space, and the logs in {self.home.folder('logs')}."

    def ensure_worker(self) -> None:
        if time.monotonic() - self._renewed_at > RENEW_SECONDS:
            renew_stack(self.home, self.outside_redis)
            self._renewed_at = time.monotonic()
        if not self.outside_redis:
            ensure_stack(self.home, "work")

    def block(self, steps: Steps[T]) -> Iterator[T]:
        """Carry out a wait on this thread."""
        began = time.time()
        results, wish = self.advance(steps, None, began)
        yield from results
        while wish:
            results, wish = self.advance(steps, self.listen(wish, began), began)
            yield from results

    def advance(
        self, steps: Steps[T], events: list[Event] | None, began: float
    ) -> tuple[list[T], Listen | None]:
        """A wait's results up to its next wish to block. Once it is under way, it rides out an outage."""
        results: list[T] = []
        outage = self._riding_out(began) if events is not None else nullcontext()
        with outage, suppress(StopIteration):
            step = next(steps) if events is None else steps.send(events)
            while not isinstance(step, Listen):
                results.append(step)
                step = next(steps)
            return results, step
        return results, None

    def _riding_out(self, began: float) -> AbstractContextManager[None]:
        return self.link.riding_out(OUTAGE_SECONDS, lambda: self.keep_up(began))

    def listen(self, wish: Listen, began: float = math.inf) -> list[Event]:
        """One read of a stream. One that blocks keeps the stack up, and rides out a restart of Redis."""
        if not wish.seconds:
            return self.streams.listen(wish)
        self.keep_up(began)
        with self._riding_out(began):
            return self.streams.listen(wish)

    def keep_up(self, began: float) -> None:
        """For a wait that began at that time."""
        if not self.outside_redis:
            refuse_if_stopped(self.home, began)
            ensure_stack(self.home, "work")


def connection_of(client: "Connected") -> Connection:
    """For the parts of depute that work on the store itself. The faces may not import this."""
    return client._connection
