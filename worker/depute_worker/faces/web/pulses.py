"""The stream that keeps a dashboard current: the queue's status, whenever something has happened."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import watchfiles
from fastapi.sse import format_sse_event

from depute.aio import AsyncClient
from depute.errors import DeputeError
from depute.flow.runs import Runs
from depute.operations.stack import detached_runs
from depute.overview import Status

#: Nobody announces the death of a worker or a run, or a cool-down's end, so these are looked for.
LOOK_SECONDS = 2
#: The least time between two pulses, however fast things happen.
REST_SECONDS = 0.2


class Pulse(Status):
    #: Rises with each change to a job, other than a running one's progress.
    revision: int
    #: Differs whenever a workflow run has moved on.
    runs: str


@asynccontextmanager
async def announcing_runs(client: AsyncClient) -> AsyncIterator[None]:
    """A run is kept in files and not in Redis, so the server makes news of their changes."""
    home, left = client.sync.home, asyncio.Event()

    async def watch() -> None:
        with suppress(OSError, DeputeError):  # As when out of inotify watches. The regular look remains.
            async for _ in watchfiles.awatch(
                home.folder("flows"),
                detached_runs(home),
                watch_filter=lambda _, path: not path.endswith("output.txt"),
                debounce=int(REST_SECONDS * 1000),
                stop_event=left,
            ):
                await client.announce("run")

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        left.set()
        await watching


async def pulses(client: AsyncClient) -> AsyncIterator[bytes]:
    """It raises here if Redis cannot be used. Later the stream just ends, and the caller comes again."""
    news = client.news(tick=LOOK_SECONDS)
    await anext(news)
    runs = Runs(client.sync)

    async def frames() -> AsyncIterator[bytes]:
        revision, last, heard = 0, "", set[str]()
        async with aclosing(news):
            with suppress(DeputeError):
                while True:
                    revision += "job" in heard
                    status, mark = await client.status(), await client.call(runs.mark)
                    pulse = Pulse(**dict(status), revision=revision, runs=mark).model_dump_json()
                    is_news = heard or pulse != last
                    yield format_sse_event(data_str=pulse) if is_news else format_sse_event(comment="")
                    await asyncio.sleep(REST_SECONDS)
                    last, heard = pulse, await anext(news)

    return frames()
