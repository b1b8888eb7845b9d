"""Timelines and the stream of alerts: reading them, and blocking until they grow."""

from dataclasses import dataclass
from typing import Any

from depute.config.home import Home
from depute.events import START, Event, checked_cursor
from depute.store.archive import place_of
from depute.store.archiving import Archives
from depute.store.encoding import decode_events
from depute.store.keys import Key
from depute.store.link import Link

PAGE = 1000


@dataclass(frozen=True)
class Listen:
    """A wish to read a stream past `cursor`, waiting up to `seconds` for it to grow."""

    stream: str
    cursor: str
    seconds: float = 0

    @classmethod
    def to_job(cls, job_id: str, cursor: str, seconds: float = 0) -> "Listen":
        return cls(Key.EVENTS + job_id, checked_cursor(cursor), seconds)

    @classmethod
    def to_alerts(cls, cursor: str, seconds: float = 0) -> "Listen":
        return cls(Key.ALERTS, checked_cursor(cursor), seconds)

    def command(self, redis: Any) -> Any:
        """The same call for a plain and an asyncio connection."""
        # To Redis, a block of 0 means for ever.
        block = max(1, round(self.seconds * 1000)) if self.seconds > 0 else None
        return redis.xread({self.stream: self.cursor}, count=PAGE, block=block)


def heard(reply: Any) -> list[Event]:
    return decode_events(reply[0][1]) if reply else []


def _decode_lines(archived: bytes) -> list[Event]:
    pairs = (line.split(b" ", 1) for line in archived.splitlines())
    return decode_events((cursor, {b"event": event}) for cursor, event in pairs)


class Streams:
    def __init__(self, link: Link, home: Home | None = None) -> None:
        self._link, self._archives = link, Archives(link, home)

    def listen(self, wish: Listen) -> list[Event]:
        return heard(self._link.send(wish.command))

    def after(self, job_id: str, cursor: str) -> list[Event]:
        """The next page of a timeline."""
        return self.without_gap(job_id, cursor, self.listen(Listen.to_job(job_id, cursor)))

    def without_gap(self, job_id: str, cursor: str, heard: list[Event]) -> list[Event]:
        """What was just `heard` past the cursor, unless the archive has events that come first."""
        machine, through = self._archived(job_id)
        if place_of(cursor) >= place_of(through):
            return heard
        return _decode_lines(self._archives.read(machine, "events", job_id, cursor, through, PAGE, False))

    def latest(self, job_id: str, count: int, before: str | None = None) -> list[Event]:
        """The last events of a timeline, or of its part before a cursor, oldest first."""
        end = f"({checked_cursor(before)}" if before else "+"
        entries: Any = self._link.send(lambda redis: redis.xrevrange(Key.EVENTS + job_id, end, count=count))
        events = decode_events(reversed(entries))
        machine, through = self._archived(job_id)
        if len(events) == count or through == START:
            return events
        edge = (events[0].cursor if events else before) or through
        read = self._archives.look_up if before else self._archives.read
        lines = read(machine, "events", job_id, START, edge, count + 1, True)
        had = edge if events or before else None
        return [*(event for event in _decode_lines(lines) if event.cursor != had), *events][-count:]

    def _archived(self, job_id: str) -> tuple[str, str]:
        """The machine that has the start of the timeline, and the last cursor there.

        It is asked after a read of Redis, since events may be moved at any time, and never move back.
        """
        names = ["_archive", "_archived_through"]
        found: Any = self._link.send(lambda redis: redis.hmget(Key.JOB + job_id, names))
        return (found[0].decode(), found[1].decode()) if all(found) else ("", START)

    def alerts_cursor(self) -> str:
        last: Any = self._link.send(lambda redis: redis.xrevrange(Key.ALERTS, count=1))
        return str(last[0][0].decode()) if last else START

    def alerts_for(self, machine: str, cursor: str, seconds: float) -> tuple[list[Event], str]:
        """The next alerts of one machine's jobs, and the cursor to go on from."""
        reply = self._link.send(Listen.to_alerts(cursor, seconds).command)
        entries = reply[0][1] if reply else []
        own = [entry for entry in entries if entry[1][b"machine"].decode() == machine]
        return decode_events(own), entries[-1][0].decode() if entries else cursor
