"""`Client` for asyncio programs. Waiting costs no thread; everything else borrows one briefly."""

import asyncio
import functools
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Coroutine, Sequence
from contextlib import aclosing, suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from depute.client import Client
from depute.errors import Unreachable
from depute.events import START, Event, EventType
from depute.job import Job, Waited
from depute.operations.connection import Steps, connection_of
from depute.operations.waiting import ended_job, read_alerts, read_events, wait_for_jobs
from depute.store.keys import Key
from depute.store.link import CONNECTION_OPTIONS, REPLY_SECONDS
from depute.store.streams import Listen, heard

P = ParamSpec("P")
T = TypeVar("T")


def _awaitable(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def on_a_thread(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return on_a_thread


async def _reply(command: Awaitable[T]) -> T:
    """In place of `socket_timeout`, whose `asyncio.wait_for` can swallow a cancellation on Python 3.11."""
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            return await command
    except TimeoutError:
        raise redis.TimeoutError(f"no reply in {REPLY_SECONDS} s") from None


class AsyncClient:
    """Every operation of `Client`, to be awaited: `job = await client.submit("Add CSV export")`."""

    def __init__(self, client: Client | None = None) -> None:
        self.sync = client or Client()
        self._connection = connection_of(self.sync)
        options: dict[str, Any] = CONNECTION_OPTIONS | {
            "socket_timeout": None,
            "retry": Retry(NoBackoff(), 0),
        }
        self._redis = redis.asyncio.Redis.from_url(self._connection.link.url, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._redis.aclose()

    @staticmethod
    async def call(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Await any plain function that does not wait for a job, such as a method of `sync`."""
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
        steps = wait_for_jobs(self._connection, job_ids, first=first, alerts=alerts, timeout=timeout)
        async with aclosing(self._block(steps)) as results:
            return await anext(results)

    def events(
        self, job_id: str, *, after: str = START, follow: bool = False, tick: float | None = None
    ) -> AsyncGenerator[Event]:
        return self._block(read_events(self._connection, job_id, after, follow=follow, tick=tick))

    def alerts(self, *, after: str | None = None, tick: float | None = None) -> AsyncGenerator[Event]:
        return self._block(read_alerts(self._connection.streams, after, tick))

    async def news(self, *, tick: float) -> AsyncGenerator[set[str]]:
        """What has happened since it was last asked: a "job" has changed, or one has made "progress".

        The set is empty once it listens, and after every `tick` quiet seconds.
        """
        await self.paused()  # The plain client knows how to bring the server up, or say why it cannot.
        try:
            async with self._redis.pubsub() as line:
                await _reply(line.subscribe(Key.NEWS))
                while True:
                    messages = [await line.get_message(timeout=tick)]
                    while messages[-1]:
                        messages.append(await line.get_message(timeout=0))
                    yield {each["data"].decode() for each in messages if each and each["type"] == "message"}
        except redis.RedisError as error:
            raise Unreachable(f"The connection to Redis was lost: {error}. Listen again.") from None

    async def announce(self, news: str) -> None:
        """To all who listen for `news`. While Redis is away there are none."""
        with suppress(redis.RedisError):
            await _reply(self._redis.publish(Key.NEWS, news))

    async def _block(self, steps: Steps[T]) -> AsyncGenerator[T]:
        def advance(events: list[Event] | None) -> tuple[list[T], Listen | None]:
            results, wish = self._connection.advance(steps, events, began)
            if wish and wish.seconds and not events:
                self._connection.keep_up(began)
            return results, wish

        events, began = None, time.time()
        while True:
            results, wish = await asyncio.to_thread(advance, events)
            for result in results:
                yield result
            if wish is None:
                return
            try:
                events = heard(await _reply(wish.command(self._redis)))
            except redis.RedisError:  # The plain client knows how to bring the server back, or give up.
                events = await asyncio.to_thread(
                    self._connection.listen, Listen(wish.stream, wish.cursor, 0.001), began
                )

    # The operations that wait for no job. They stand last, since one of them hides the built-in `list`.
    ensure_worker = _awaitable(Client.ensure_worker)
    trust = _awaitable(Client.trust)
    trusted = _awaitable(Client.trusted)
    submit = _awaitable(Client.submit)
    submit_batch = _awaitable(Client.submit_batch)
    submit_backlog = _awaitable(Client.submit_backlog)
    retry = _awaitable(Client.retry)
    retry_many = _awaitable(Client.retry_many)
    failed_since = _awaitable(Client.failed_since)
    import_conversation = _awaitable(Client.import_conversation)
    get = _awaitable(Client.get)
    list = _awaitable(Client.list)
    batch = _awaitable(Client.batch)
    last = _awaitable(Client.last)
    night = _awaitable(Client.night)
    status = _awaitable(Client.status)
    workers = _awaitable(Client.workers)
    paused = _awaitable(Client.paused)
    queued_ids = _awaitable(Client.queued_ids)
    unseen = _awaitable(Client.unseen)
    mark_seen = _awaitable(Client.mark_seen)
    timeline = _awaitable(Client.timeline)
    diff = _awaitable(Client.diff)
    changes = _awaitable(Client.changes)
    usage = _awaitable(Client.usage)
    conversations = _awaitable(Client.conversations)
    workspaces = _awaitable(Client.workspaces)
    turns = _awaitable(Client.turns)
    reset_conversation = _awaitable(Client.reset_conversation)
    cancel = _awaitable(Client.cancel)
    cancel_many = _awaitable(Client.cancel_many)
    give_up = _awaitable(Client.give_up)
    move = _awaitable(Client.move)
    pause = _awaitable(Client.pause)
    resume = _awaitable(Client.resume)
    clear_cooldowns = _awaitable(Client.clear_cooldowns)
    steer = _awaitable(Client.steer)
    respond = _awaitable(Client.respond)
    apply = _awaitable(Client.apply)
    land = _awaitable(Client.land)
    revert = _awaitable(Client.revert)
    undo = _awaitable(Client.undo)
    discard = _awaitable(Client.discard)
    dismiss = _awaitable(Client.dismiss)
