"""Timelines and the stream of alerts: reading them, and blocking until they grow."""

from dataclasses import dataclass
from typing import Any

from depute.events import START, Event, checked_cursor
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


class Streams:
    def __init__(self, link: Link) -> None:
        self._link = link

    def listen(self, wish: Listen) -> list[Event]:
        return heard(self._link.send(wish.command))

    def latest(self, job_id: str, count: int, before: str | None = None) -> list[Event]:
        """The last events of a timeline, or of its part before a cursor, oldest first."""
        end = f"({checked_cursor(before)}" if before else "+"
        entries: Any = self._link.send(lambda redis: redis.xrevrange(Key.EVENTS + job_id, end, count=count))
        return decode_events(reversed(entries))

    def alerts_cursor(self) -> str:
        last: Any = self._link.send(lambda redis: redis.xrevrange(Key.ALERTS, count=1))
        return str(last[0][0].decode()) if last else START

    def alerts_for(self, machine: str, cursor: str, seconds: float) -> tuple[list[Event], str]:
        """The next alerts of one machine's jobs, and the cursor to go on from."""
        reply = self._link.send(Listen.to_alerts(cursor, seconds).command)
        entries = reply[0][1] if reply else []
        own = [entry for entry in entries if entry[1][b"machine"].decode() == machine]
        return decode_events(own), entries[-1][0].decode() if entries else cursor
