"""Running parts of a workflow side by side, each in a scope of its own."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from depute.flow.scope import SCOPE, Scope

T = TypeVar("T")


@asynccontextmanager
async def branching(
    key: str, branches: Mapping[int, Awaitable[T]]
) -> AsyncIterator[dict[int, asyncio.Task[T]]]:
    """Start the branches. Those still running at the end of the block are cancelled."""

    async def within(scope: Scope, branch: Awaitable[T]) -> T:
        SCOPE.set(scope)
        return await branch

    if strays := [branch for branch in branches.values() if not inspect.isawaitable(branch)]:
        kind = type(strays[0]).__name__
        raise TypeError(f"a branch is a call that is not awaited yet, as in flow.agent(...), not a {kind}")
    scope = SCOPE.get()
    tasks = {n: asyncio.create_task(within(scope.branch(key, n), branch)) for n, branch in branches.items()}
    try:
        yield tasks
    finally:
        await cancel_all(tasks.values())


async def cancel_all(tasks: Collection[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
