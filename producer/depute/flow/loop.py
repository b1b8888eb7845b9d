"""The event loop that a workflow runs on. It can tell when the workflow is at rest, and whether it may wake.

A workflow is at rest when none of its tasks can take a step: whatever the last result set in motion has then
happened, however many tasks it had to pass through.
"""

import asyncio
import selectors
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

#: A task that polls with `asyncio.sleep(0)` never rests. So this much processor time counts as a rest.
RESTLESS_SECONDS = 3

_WATCHED = ContextVar("watched", default=True)


class FlowLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        #: Called at each rest. Returns whether it has given the loop something to do.
        self.on_rest: Callable[[], bool] = lambda: False
        self._watched: WeakSet[asyncio.Future[Any]] = WeakSet()
        super().__init__(_Selector(lambda: self.on_rest()))

    def create_future(self) -> asyncio.Future[Any]:
        """asyncio comes here for each sleep, thread, process, socket and lock that a task waits for."""
        future = super().create_future()
        if _WATCHED.get():
            self._watched.add(future)
        return future

    def may_wake(self) -> bool:
        """Whether a task waits for something other than a task, leaving out what is `unwatched`."""
        return any(not future.done() for future in self._watched)


@contextmanager
def unwatched() -> Iterator[None]:
    token = _WATCHED.set(False)
    try:
        yield
    finally:
        _WATCHED.reset(token)


def running_loop() -> FlowLoop:
    loop = asyncio.get_running_loop()
    assert isinstance(loop, FlowLoop), "a workflow needs asyncio.Runner(loop_factory=FlowLoop)"
    return loop


class _Selector(selectors.DefaultSelector):
    """A loop asks its selector to block exactly when it has nothing to run."""

    def __init__(self, on_rest: Callable[[], bool]) -> None:
        super().__init__()
        self._on_rest, self._rested_at = on_rest, time.thread_time()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout != 0 or time.thread_time() - self._rested_at > RESTLESS_SECONDS:
            self._rested_at = time.thread_time()
            if self._on_rest():
                timeout = 0
        return super().select(timeout)
