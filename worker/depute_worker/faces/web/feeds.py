"""Jobs' events as server-sent events.

All streams that have caught up with a job want the same thing next, so they share one read of Redis. One
that lags reads alone, at its own pace, and so nothing piles up for a slow reader.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from fastapi.sse import format_sse_event

from depute.aio import AsyncClient
from depute.errors import DeputeError
from depute.events import Event, EventType

KEEP_ALIVE_SECONDS = 15
#: In one page of a timeline.
MAX_EVENTS = 1000
_COMMENT = format_sse_event(comment="")

#: What to send, and the cursor to go on from, or `None` at the end.
Batch = tuple[bytes, str | None]


def _frame(event: Event) -> bytes:
    return format_sse_event(data_str=event.model_dump_json(exclude_none=True), id=event.cursor)


async def all_jobs(client: AsyncClient, after: str | None) -> AsyncIterator[bytes]:
    """It is listening by the time that it is returned. Alerts are few, so each stream reads for itself."""
    alerts = client.alerts(after=after, tick=KEEP_ALIVE_SECONDS)
    opening = await anext(alerts)

    async def frames() -> AsyncIterator[bytes]:
        async with aclosing(alerts):
            yield format_sse_event(comment="", id=opening.cursor)
            with suppress(DeputeError):
                async for alert in alerts:
                    yield _COMMENT if alert.type == EventType.TICK else _frame(alert)

    return frames()


class Feeds:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._reads: dict[tuple[str, str], asyncio.Task[Batch]] = {}

    async def stream(self, job_id: str, cursor: str | None) -> AsyncIterator[bytes]:
        yield _COMMENT
        while cursor:
            # Shielded, or one caller that hangs up would end the read for them all.
            frames, cursor = await asyncio.shield(self._shared_read(job_id, cursor))
            yield frames

    def _shared_read(self, job_id: str, cursor: str) -> asyncio.Task[Batch]:
        if (place := (job_id, cursor)) not in self._reads:
            self._reads[place] = asyncio.create_task(self._read(job_id, cursor))
            self._reads[place].add_done_callback(lambda _: self._reads.pop(place))
        return self._reads[place]

    async def _read(self, job_id: str, cursor: str) -> Batch:
        client = self._client
        with suppress(DeputeError):  # The stream ends; the caller reconnects, and is told then.
            live = client.events(job_id, after=cursor, follow=True, tick=KEEP_ALIVE_SECONDS)
            async with aclosing(live):
                news = await anext(live, None)
            if news and news.type == EventType.TICK:
                return _COMMENT, cursor
            if events := await client.timeline(job_id, after=cursor, limit=MAX_EVENTS):
                ended = any(event.type == EventType.FINISHED for event in events)
                return b"".join(map(_frame, events)), None if ended else events[-1].cursor
        return _COMMENT, None
