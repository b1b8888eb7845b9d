"""A worker's side of the store: the slot that holds its one job."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NoReturn

from redis import Redis

from depute.job import State
from depute.outcome import Failure
from depute.overview import Worker
from depute.store.archiving import Archiver
from depute.store.encoding import encode, encode_ending
from depute.store.keys import Key
from depute.store.link import Link
from depute.store.transitions import Ended

BEAT_SECONDS = 5
SILENT_AFTER_SECONDS = 20


class Replaced(Exception):
    """Another process now works under this worker's name."""


@dataclass(frozen=True)
class Claim:
    job_id: str
    revision: int
    #: What the claim took hold of. `None` if a worker before this one made it.
    held: list[str] | None
    at: datetime

    @property
    def inherited(self) -> bool:
        return self.held is None


class Slot:
    def __init__(self, link: Link, worker: Worker, archiver: Archiver | None = None) -> None:
        self.link, self.archiver = link, archiver
        self.worker = worker
        self._epoch = secrets.token_hex(8)

    def run(self, operation: str, blob: bytes = b"", /, **arguments: object) -> Any:
        return self.link.run(operation, blob, worker=self.worker.name, epoch=self._epoch, **arguments)

    def join(self) -> None:
        self.run("join", description=encode(self.worker))

    def claim(self, orphans: Sequence[str], acked: str | None = None) -> Claim | datetime | None:
        """A job; or else the time at which a parked one wakes, if there is one.

        `acked` is the last job, which leaves the slot first if it has ended.
        """
        now = datetime.now(UTC)
        outcome, *details = self.run(
            "claim", queues=self.worker.queues, orphans=orphans, acked=acked, now=str(now.timestamp())
        )
        if outcome == b"replaced":
            raise Replaced
        if outcome == b"idle":
            return datetime.fromtimestamp(float(details[0]), UTC) if details[0] else None
        job_id, revision, *held = details
        needs = None if outcome == b"inherited" else [need.decode() for need in held]
        return Claim(job_id.decode(errors="replace"), int(revision), needs, now)

    def discard(self, job_id: str, failure: Failure | None = None) -> None:
        """Empty the slot. The job fails, unless it has ended."""
        self.run("discard", ending=encode_ending(job_id, Ended(state=State.FAILED, failure=failure)))

    def listen(self, on_doorbell: Callable[[], None], on_message: Callable[[], None], beat: bool) -> NoReturn:
        """Call back for ever. Subscribing calls back too, which covers whatever was missed meanwhile.

        A dead process drops its subscription at once. Only a dead network needs the `beat`.
        """

        line, requests = Key.LINE + self.worker.name, Key.ARCHIVE + self.worker.name

        def subscribe(redis: Redis) -> NoReturn:
            with redis.pubsub() as channels:
                channels.subscribe(Key.DOORBELL.value, requests, line)
                beaten = None
                while True:
                    now = datetime.now(UTC)
                    if beat and (beaten is None or abs((now - beaten).total_seconds()) >= BEAT_SECONDS):
                        self.run("beat", seconds=SILENT_AFTER_SECONDS)
                        channels.ping()  # Finds a connection that the network has dropped in silence.
                        beaten = now
                    news = channels.get_message(timeout=BEAT_SECONDS)
                    channel = news and news["channel"] and news["channel"].decode()
                    if channel == Key.DOORBELL:
                        on_doorbell()
                    elif channel == line:
                        on_message()
                    elif news and news["type"] == "message" and self.archiver:
                        self.archiver.serve(news["data"])

        self.link.send(subscribe)
