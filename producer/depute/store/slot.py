"""A worker's side of the store: its slot, and its lease on the job in that slot."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NoReturn

from pydantic import TypeAdapter
from redis import Redis

from depute.events import Event
from depute.job import Attempt, Job, Message, State
from depute.outcome import Failure, FailureKind
from depute.overview import Worker
from depute.store.encoding import encode, encode_ending, encode_events, encode_fields, encode_lane
from depute.store.fleet import encode_usage
from depute.store.keys import Key
from depute.store.link import Link

BEAT_SECONDS = 5
SILENT_AFTER_SECONDS = 20

_MESSAGES = TypeAdapter(list[Message])


class Replaced(Exception):
    """Another process now works under this worker's name."""


class Taken(Exception):
    """The job is no longer this worker's: a person gave it up as lost."""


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
    def __init__(self, link: Link, worker: Worker) -> None:
        self.link = link
        self.worker = worker
        self._epoch = secrets.token_hex(8)

    def run(self, operation: str, **arguments: object) -> Any:
        return self.link.run(operation, worker=self.worker.name, epoch=self._epoch, **arguments)

    def join(self) -> None:
        self.run("join", description=encode(self.worker))

    def claim(self, orphans: Sequence[str]) -> Claim | datetime | None:
        """A job; or else the time at which a parked one wakes, if there is one."""
        now = datetime.now(UTC)
        outcome, *details = self.run(
            "claim", queues=self.worker.queues, orphans=orphans, now=str(now.timestamp())
        )
        if outcome == b"replaced":
            raise Replaced
        if outcome == b"idle":
            return datetime.fromtimestamp(float(details[0]), UTC) if details[0] else None
        job_id, revision, *held = details
        needs = None if outcome == b"inherited" else [need.decode() for need in held]
        return Claim(job_id.decode(errors="replace"), int(revision), needs, now)

    def is_empty(self) -> bool:
        return not self.link.send(lambda redis: redis.hexists(Key.SLOTS, self.worker.name))

    def discard(self, job_id: str, reason: str | None = None) -> None:
        """Empty the slot. With a `reason`, the job is set aside as one that cannot be run."""
        failure = Failure(kind=FailureKind.INTERNAL, message=reason or "")
        self.run("discard", ending=encode_ending(job_id, State.FAILED, failure))

    def listen(self, on_doorbell: Callable[[], None], on_message: Callable[[], None], beat: bool) -> NoReturn:
        """Call back for ever. Subscribing calls back too, which covers whatever was missed meanwhile.

        A dead process drops its subscription at once. Only a dead network needs the `beat`.
        """

        def subscribe(redis: Redis) -> NoReturn:
            with redis.pubsub() as channels:
                channels.subscribe(Key.DOORBELL.value, Key.LINE + self.worker.name)
                beaten = None
                while True:
                    now = datetime.now(UTC)
                    if beat and (beaten is None or abs((now - beaten).total_seconds()) >= BEAT_SECONDS):
                        self.run("beat", seconds=SILENT_AFTER_SECONDS)
                        channels.ping()  # Finds a connection that the network has dropped in silence.
                        beaten = now
                    news = channels.get_message(timeout=BEAT_SECONDS)
                    if news and news["channel"]:
                        (on_doorbell if news["channel"].decode() == Key.DOORBELL else on_message)()

        self.link.send(subscribe)


@dataclass
class _Staged:
    events: list[Event] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    usage: dict[str, object] | None = None


class Lease:
    """The right to change one job. Each save is atomic, and `job` is the record with all that is staged."""

    def __init__(self, slot: Slot, claim: Claim, job: Job) -> None:
        self.job = job
        self._slot = slot
        self._revision, self._held = claim.revision, claim.held
        self._staged = _Staged()

    def _stamped(self, events: Sequence[Event]) -> list[Event]:
        """Without the alerts that are recorded already."""
        known, now = {alert.id for alert in self.job.alerts}, datetime.now(UTC)
        return [
            e.model_copy(update={"job": self.job.id, "at": e.at or now}) for e in events if e.id not in known
        ]

    def _save(self, events: Sequence[Event], fields: dict[str, Any], **extras: object) -> bool:
        events = self._stamped(events)
        if alerts := [event for event in events if event.id]:
            fields["alerts"] = [*self.job.alerts, *alerts]
        self._revision += 1
        outcome = self._slot.run(
            "save",
            id=self.job.id,
            revision=self._revision,
            fields=encode_fields(self._staged.fields | fields),
            events=encode_events([*self._staged.events, *events]),
            usage=self._staged.usage,
            **extras,
        )
        if outcome == b"replaced":
            raise Replaced
        if outcome == b"taken":
            raise Taken
        if outcome == b"ok":
            self.job, self._staged = self.job.model_copy(update=fields), _Staged()
        return bool(outcome == b"ok")

    def stage(self, *events: Event, **fields: Any) -> None:
        """Have these go with the next save. Only for what a later worker could work out again; no alerts."""
        self._staged.events += self._stamped(events)
        self._staged.fields |= fields
        self.job = self.job.model_copy(update=fields)

    def stage_judged(self, attempt: Attempt, *events: Event, **fields: Any) -> None:
        """Close the last attempt, and count it in the day's usage."""
        self.stage(*events, attempts=[*self.job.attempts[:-1], attempt], **fields)
        self._staged.usage = encode_usage(attempt, datetime.now(UTC).astimezone().date())

    def save(self, *events: Event, **fields: Any) -> None:
        self._save(events, fields)

    def save_unless_told(self, *events: Event, **fields: Any) -> None:
        """Save nothing if a message has come that the job has not heard."""
        self._save(events, fields, heard=len(self.job.messages))

    def hold(self, needs: list[str]) -> bool:
        """Make `needs` all that the job holds. False if another job has one of them."""
        if needs != self._held and self._save((), {}, needs=needs):
            self._held = needs
        return needs == self._held

    def save_patch(self, patch: bytes | None) -> None:
        key = Key.PATCH + self.job.id
        self._slot.link.send(lambda redis: redis.set(key, patch) if patch else redis.delete(key))

    def hear(self) -> None:
        """Catch up on what people have said to the job."""
        state, stored = self._slot.link.send(
            lambda redis: redis.hmget(Key.JOB + self.job.id, ["state", "messages"])
        )
        if state != encode(State.RUNNING).encode():
            raise Taken
        if stored:
            self.job = self.job.model_copy(update={"messages": _MESSAGES.validate_json(stored)})

    def finish(self, state: State, failure: Failure | None, **fields: Any) -> bool:
        """False, like `requeue`, if a message has come that the job has not heard."""
        ending = encode_ending(self.job.id, state, failure)
        return self._save((), fields, ending=ending, heard=len(self.job.messages))

    def requeue(
        self, queue: str, needs: Sequence[str], keep: Sequence[str], *events: Event, **fields: Any
    ) -> bool:
        """Go back to the old place in line, to go on once `needs` are free and any parking is over."""
        leave = {
            "queue": queue,
            "keep": keep,
            "lane": encode_lane(queue, needs, self.job.id if keep else None),
        }
        if until := fields.get("parked_until"):
            leave["wake"] = str(until.timestamp())
        return self._save(events, fields | {"queue": queue}, requeue=leave, heard=len(self.job.messages))
