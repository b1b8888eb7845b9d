"""A run's events, which are also its memory: a call whose result is here is not made again."""

import asyncio
import heapq
import itertools
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from depute.outcome import Record

#: Turns of the event loop for a result to pass through nested tasks and reach the code that awaits it.
SETTLING_TURNS = 30

Kind = Literal[
    "phase", "log", "submitted", "waiting", "withdrawn", "agent", "race", "workflow", "ask", "shell", "file"
]


class JournalEntry(Record):
    type: Kind
    #: The call that it belongs to.
    key: str
    text: str
    job: str | None = None
    #: What the call returned.
    value: Any = None
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def is_result(self) -> bool:
        return self.type not in ("submitted", "waiting", "withdrawn")


def read_entries(path: Path) -> list[JournalEntry]:
    entries = []
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # Cut short by a crash, so nothing was done on the strength of it.
                entries.append(JournalEntry.model_validate_json(line))
    return entries


class Journal:
    def __init__(self, path: Path, show: Callable[[JournalEntry], None]) -> None:
        self._path, self._show = path, show
        self.entries = read_entries(path)
        self.results: dict[str, JournalEntry] = {}
        self._positions: dict[str, int] = {}
        self._counter = itertools.count()
        self._line: list[tuple[int, asyncio.Event]] = []
        self._usher: asyncio.Task[None] | None = None
        for entry in self.entries:
            self._index(entry)
        if path.exists():
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def _index(self, entry: JournalEntry) -> None:
        if entry.is_result:
            self.results[entry.key], self._positions[entry.key] = entry, next(self._counter)
        elif entry.type == "withdrawn":
            self.results.pop(entry.key, None)

    def add(self, entry: JournalEntry) -> None:
        line = entry.model_dump_json().encode() + b"\n"
        with self._path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        # As a resume will read it, so that the workflow sees the same value both times.
        self.entries.append(stored := JournalEntry.model_validate_json(line))
        self._index(stored)
        self._show(stored)

    async def once(self, key: str, call: Callable[[], Awaitable[JournalEntry]]) -> Any:
        """The call's value, from an earlier life of the run if it ended there."""
        if key not in self.results:
            self.add(await call())
        await self._turn(self._positions[key])
        return self.results[key].value

    async def _turn(self, position: int) -> None:
        """Hand out results in the order in which they first came, since later prompts may be built on it."""
        heapq.heappush(self._line, (position, turn := asyncio.Event()))
        if self._usher is None or self._usher.done():
            self._usher = asyncio.create_task(self._let_in())
        await turn.wait()

    async def _let_in(self) -> None:
        while self._line:
            for _ in range(SETTLING_TURNS):
                await asyncio.sleep(0)
            heapq.heappop(self._line)[1].set()
