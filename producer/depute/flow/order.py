"""The order in which a workflow gets its results, on which its later prompts may be built.

Each result has a place: its line in the journal. One result is handed over at each rest of the workflow, and
it is the one with the earliest place. If a call with a still earlier place has not been made again yet, the
others wait for as long as the workflow may wake and make it. After that it is passed over.
"""

import asyncio
from collections.abc import Iterable

from depute.flow.loop import FlowLoop, running_loop, unwatched

#: Nothing tells a task that will yet make a call from one that sleeps in a loop for ever. So a wait
#: for a missing call has a limit.
PATIENCE_SECONDS = 10


class ResultOrder:
    def __init__(self, expected: Iterable[int]) -> None:
        #: The places of earlier lives' results that are neither handed over nor passed over.
        self._expected = set(expected)
        self._waiting: dict[int, asyncio.Future[None]] = {}
        self._uncached: set[int] = set()
        self._patient = True
        self._deadline: asyncio.TimerHandle | None = None

    def forget(self, place: int) -> None:
        self._expected.discard(place)

    async def wait(self, place: int, *, cached: bool) -> None:
        """Return when the result in this place is due."""
        loop = running_loop()
        loop.on_rest = lambda: self._hand_over(loop)
        with unwatched():
            self._waiting[place] = loop.create_future()
        if not cached:
            self._uncached.add(place)
        try:
            await self._waiting[place]
        finally:
            del self._waiting[place]
            self._uncached.discard(place)

    def _hand_over(self, loop: FlowLoop) -> bool:
        waiting = {place for place, future in self._waiting.items() if not future.done()}
        if not waiting:
            return False
        first, uncached = min(waiting), waiting & self._uncached
        missing = {place for place in self._expected if place < first}
        if not (missing and self._patient and (uncached or loop.may_wake())):
            self._expected -= {first, *missing}
            self._waiting[first].set_result(None)
            if self._deadline:
                self._deadline.cancel()
            self._deadline, self._patient = None, True
        elif not self._deadline:
            self._deadline = loop.call_later(PATIENCE_SECONDS, self._give_up)
        elif uncached:  # No resume replays it, so it can go ahead. The missing call may follow from it.
            self._waiting[min(uncached)].set_result(None)
        else:
            return False
        return True

    def _give_up(self) -> None:
        self._patient = False
