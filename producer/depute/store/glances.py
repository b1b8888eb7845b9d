"""Reading a few fields of many jobs. That costs about a twentieth of reading their records."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError
from pydantic_core import from_json
from redis import Redis

from depute.config.repository import up_to_top
from depute.job import Review, State
from depute.outcome import Record, Size, Usage
from depute.store.encoding import encode
from depute.store.keys import Key
from depute.store.link import Link

STRETCH = 250


class Glance(Record):
    """Each field is the job's own of that name."""

    id: str
    number: int
    conversation: str
    created_at: datetime
    state: State
    review: Review | None = None
    dismissed: bool = False
    landed_on: str | None = None
    pull_request: str | None = None
    size: Size | None = None
    usage: Usage = Usage()
    questions: JsonValue = None
    parked_until: datetime | None = None
    retried_as: str | None = None
    flow: str | None = None
    batch: str | None = None

    @property
    def ended(self) -> bool:
        return self.state not in (State.QUEUED, State.RUNNING)


class Glances:
    """At all jobs, or those whose workspace is `folder`, below it, or above it in its repository."""

    def __init__(self, link: Link, folder: Path | None) -> None:
        self._link = link
        self._at = {encode(str(each)): True for each in up_to_top(folder)} if folder else {}
        self._below = encode(f"{str(folder).rstrip('/')}/").removesuffix('"') if folder else ""

    def latest(self) -> Glance | None:
        return next((jobs[0] for jobs, _ in self._stretches(Key.JOBS, limit=1) if jobs), None)

    def submitted_since(self, moment: datetime, skipped: Collection[State] = ()) -> list[Glance]:
        """Newest first, without those in the `skipped` states."""
        found = []
        for index in [Key.STATE + each for each in State if each not in skipped] if skipped else [Key.JOBS]:
            for jobs, reached in self._stretches(index):
                found += [job for job in jobs if job.created_at >= moment]
                if reached and reached < moment:
                    break
        return sorted(found, key=lambda job: -job.number)

    def unsettled(self, before: int | None, states: Iterable[State]) -> list[Glance]:
        """Those in these states, and those whose result is pending."""
        indexes = [*(Key.STATE + state for state in states), Key.PENDING]
        return [job for index in indexes for jobs, _ in self._stretches(index, before) for job in jobs]

    def following_up(self, jobs: Sequence[Glance]) -> list[Glance]:
        """The last turns of their conversations, where those are not among them."""
        threads = [Key.THREAD + conversation for conversation in {job.conversation for job in jobs}]

        def last_turns(redis: Redis) -> Any:
            with redis.pipeline(transaction=False) as reads:
                for thread in threads:
                    reads.zrange(thread, -1, -1)
                return reads.execute()

        known, lasts = {job.id.encode() for job in jobs}, self._link.send(last_turns)
        longer = [thread for thread, last in zip(threads, lasts, strict=True) if not known.issuperset(last)]
        return [job for thread in longer for job in next(self._stretches(thread, limit=1))[0]]

    def _stretches(
        self, index: str, before: int | None = None, limit: int = STRETCH
    ) -> Iterator[tuple[list[Glance], datetime | None]]:
        """Newest first. With each comes the time of submission that it has reached back to."""
        edge = str(before or "+inf")
        while edge:
            records, more, reached = self._link.run(
                "glance",
                index=index,
                before=edge,
                stretch=STRETCH,
                limit=limit,
                at=self._at,
                below=self._below,
                fields=list(Glance.model_fields),
            )
            yield list(_readable(records)), reached and datetime.fromisoformat(from_json(reached))
            edge = more and more.decode()


def _readable(records: list[bytes]) -> Iterator[Glance]:
    for record in records:
        with suppress(ValidationError):
            yield Glance.model_validate_json(record)
