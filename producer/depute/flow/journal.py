"""A run's events, which are also its memory: a call whose result is here is not made again."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from depute.flow.loop import unwatched
from depute.flow.order import ResultOrder
from depute.flow.scope import in_other_branch, is_cached
from depute.formats.files import sync
from depute.outcome import Record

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

    @property
    def has_failed(self) -> bool:
        if self.type == "shell":
            return bool(self.value["exit_code"] != 0)
        return self.type == "agent" and self.value["state"] != "succeeded"

    @property
    def is_awaited(self) -> bool:
        return self.type in ("agent", "race", "ask", "shell", "file")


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
        self.entries: list[JournalEntry] = []
        self.results: dict[str, JournalEntry] = {}
        #: Where each result stands in `entries`.
        self._places: dict[str, int] = {}
        for entry in read_entries(path):
            self._index(entry)
        self._order = ResultOrder(self._places[key] for key in self._expected())
        if path.exists():
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def _index(self, entry: JournalEntry) -> None:
        if entry.is_result:
            self.results[entry.key], self._places[entry.key] = entry, len(self.entries)
        elif entry.type == "withdrawn":
            self.results.pop(entry.key, None)
        self.entries.append(entry)

    def _expected(self) -> Iterator[str]:
        """The keys of the results that the workflow will wait for again, if it goes the same way."""
        races = [entry for entry in self.results.values() if entry.type == "race"]
        for key, entry in self.results.items():
            lost = any(in_other_branch(key, race.key, race.value) for race in races)
            if entry.is_awaited and is_cached(key) and not lost:
                yield key

    def add(self, entry: JournalEntry) -> None:
        line = entry.model_dump_json().encode() + b"\n"
        with self._path.open("ab") as file:
            file.write(line)
            file.flush()
            sync(file.fileno())
        if entry.type == "withdrawn" and entry.key in self.results:
            self._order.forget(self._places[entry.key])
        # As a resume will read it, so that the workflow sees the same value both times.
        stored = JournalEntry.model_validate_json(line)
        self._index(stored)
        self._show(stored)

    async def once(self, key: str, call: Callable[[], Awaitable[JournalEntry]]) -> Any:
        """The call's value, from an earlier life of the run if it ended there."""
        if key not in self.results:
            # A new result comes after all the recorded ones, so none of them should wait for it.
            with unwatched() if is_cached(key) else nullcontext():
                self.add(await call())
        return await self.value(key)

    async def value(self, key: str) -> Any:
        """A recorded value, once the results before it have been handed over."""
        await self._order.wait(self._places[key], cached=is_cached(key))
        return self.results[key].value
