"""`Client` for asyncio programs. Waiting costs no thread; everything else borrows one briefly."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from typing import ParamSpec, Self, TypeVar

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from depute.client import Client, ended_job
from depute.events import Event, EventType
from depute.job import Job
from depute.operations.waiting import Steps, Waited
from depute.store.link import CONNECTION_OPTIONS
from depute.store.streams import START, Listen, heard

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient:
    """`await client.call(client.sync.submit, "Add CSV export")`, then `await client.wait(job.id)`."""

    def __init__(self, client: Client | None = None) -> None:
        self.sync = client or Client()
        self._redis = redis.asyncio.Redis.from_url(
            self.sync.link.url, retry=Retry(NoBackoff(), 0), **CONNECTION_OPTIONS
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._redis.aclose()

    @staticmethod
    async def call(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Await any method of `sync` that does not wait."""
        return await asyncio.to_thread(method, *args, **kwargs)

    async def wait(self, job_id: str, timeout: float | None = None) -> Job:
        return ended_job(await self.wait_many([job_id], timeout=timeout))

    async def wait_many(
        self,
        job_ids: Sequence[str],
        *,
        first: bool = False,
        alerts: Collection[EventType] = (),
        timeout: float | None = None,
    ) -> Waited:
        async with aclosing(self._block(self.sync.wait_steps(job_ids, first, alerts, timeout))) as results:
            return await anext(results)

    def events(
        self, job_id: str, *, after: str = START, follow: bool = False, tick: float | None = None
    ) -> AsyncGenerator[Event]:
        return self._block(self.sync.event_steps(job_id, after, follow, tick))

    async def _block(self, steps: Steps[T]) -> AsyncGenerator[T]:
        def advance(events: list[Event] | None) -> tuple[list[T], Listen | None]:
            """All results up to the next wish to block."""
            results = []
            try:
                step = next(steps) if events is None else steps.send(events)
                while not isinstance(step, Listen):
                    results.append(step)
                    step = next(steps)
            except StopIteration:
                return results, None
            if step.seconds and not events:
                self.sync.keep_up(began)
            return results, step

        events, began = None, time.time()
        while True:
            results, wish = await asyncio.to_thread(advance, events)
            for result in results:
                yield result
            if wish is None:
                return
            try:
                events = heard(await wish.command(self._redis))
            except redis.RedisError:  # The plain client knows how to bring the server back, or give up.
                events = await asyncio.to_thread(
                    self.sync.listen, Listen(wish.stream, wish.cursor, 0.001), began
                )
