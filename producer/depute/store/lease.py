"""A worker's right to change the job in its slot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter

from depute.events import Event
from depute.job import Message, State
from depute.store.encoding import encode, encode_ending, encode_events, encode_fields, encode_lane
from depute.store.fleet import encode_usage
from depute.store.keys import Key
from depute.store.record import JobRecord
from depute.store.slot import Claim, Replaced, Slot
from depute.store.transitions import (
    Alerted,
    Ended,
    Judged,
    Masked,
    Requeued,
    Told,
    Transition,
    changed,
    fields_of,
)

#: A change to the record, or an entry for the timeline.
News = Transition | Event
#: Gives back the same object, or one of the same type with its secrets masked.
Screen = Callable[[Any], Any]

_MESSAGES = TypeAdapter(list[Message])


class Taken(Exception):
    """The job is no longer this worker's: a person gave it up as lost."""


@dataclass
class _Staged:
    transitions: list[Transition] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    usage: dict[str, object] | None = None


class Lease:
    """Each save is atomic, and `job` is the record with all that is staged."""

    def __init__(self, slot: Slot, claim: Claim, job: JobRecord, screen: Screen = lambda news: news) -> None:
        """All that is staged or saved passes the `screen`, which masks secrets."""
        self.job, self._screen = job, screen
        #: False once the job has ended or gone back to the queue.
        self.held = not job.ended
        self._slot = slot
        self._revision, self._needs = claim.revision, claim.held
        self._staged = _Staged()

    def stage(self, *news: News) -> None:
        """Have these go with the next save. Only for what a later worker could work out again; no alerts."""
        transitions, events = self._sorted(news)
        self._staged.transitions += transitions
        self._staged.events += events
        self.job = changed(self.job, *transitions)

    def stage_judged(self, judged: Judged) -> None:
        """Close the last attempt, and count it in the day's usage."""
        self.stage(judged)
        self._staged.usage = encode_usage(judged.attempts[-1], datetime.now(UTC).astimezone().date())

    def save(self, *news: News) -> None:
        self._save(news)

    def save_unless_told(self, *news: News) -> None:
        """Save nothing if a message has come that the job has not heard."""
        self._save(news, heard=len(self.job.messages))

    @property
    def needs(self) -> list[str]:
        """What the job holds, as far as this worker took it."""
        return self._needs or []

    def hold(self, needs: list[str]) -> bool:
        """Make `needs` all that the job holds. False if another job has one of them."""
        if needs != self._needs and self._save((), needs=needs):
            self._needs = needs
        return needs == self._needs

    def save_patch(self, patch: bytes | None) -> None:
        archiver, data = self._slot.archiver, patch or b""
        patch_at = archiver and archiver.divert_patch(self.job.id, data)
        _raise_if_fenced(
            self._slot.run("save_patch", b"" if patch_at else data, id=self.job.id, patch_at=patch_at)
        )

    def hear(self) -> None:
        """Catch up on what people have said to the job."""
        state, stored = self._slot.link.send(
            lambda redis: redis.hmget(Key.JOB + self.job.id, ["state", "messages"])
        )
        if state != encode(State.RUNNING).encode():
            raise Taken
        if stored:
            self.job = changed(self.job, Told(messages=_MESSAGES.validate_json(stored)))

    def finish(self, ended: Ended) -> None:
        """The lease stays held, as in `requeue`, if a message has come that the job has not heard."""
        ended = self._screen(ended)
        if self._save(
            (), ending=encode_ending(self.job.id, ended, self.job.cautions), heard=len(self.job.messages)
        ):
            self.job, self.held = changed(self.job, ended), False

    def requeue(
        self,
        queue: str,
        *news: News,
        needs: Sequence[str],
        keep: Sequence[str] = (),
        until: datetime | None = None,
    ) -> None:
        """Go back to the old place in line, to go on once `needs` are free and `until` has come."""
        leave = {
            "queue": queue,
            "keep": keep,
            "lane": encode_lane(queue, needs, self.job.id if keep else None),
        }
        if until:
            leave["wake"] = str(until.timestamp())
        if self._save([*news, Requeued(queue=queue)], requeue=leave, heard=len(self.job.messages)):
            self.held = False

    def _sorted(self, news: Sequence[News]) -> tuple[list[Transition], list[Event]]:
        """Screened. The events are stamped, and the alerts that are recorded already are left out."""
        screened = [self._screen(each) for each in news]
        if any(shown is not raw for shown, raw in zip(screened, news, strict=True)):
            news = [*screened, Masked()]
        known, now = {alert.id for alert in self.job.alerts}, datetime.now(UTC)
        events = [
            each.model_copy(update={"job": self.job.id, "at": each.at or now})
            for each in news
            if isinstance(each, Event) and each.id not in known
        ]
        return [each for each in news if isinstance(each, Transition)], events

    def _save(self, news: Sequence[News], **terms: object) -> bool:
        """`terms` are further arguments of the script's `save`."""
        transitions, events = self._sorted(news)
        if alerts := [event for event in events if event.id]:
            transitions.append(Alerted(alerts=[*self.job.alerts, *alerts]))
        self._revision += 1
        archiver, fields = self._slot.archiver, fields_of(*self._staged.transitions, *transitions)
        answer_at = archiver and archiver.divert_answer(self.job.id, fields)
        outcome = self._slot.run(
            "save",
            id=self.job.id,
            revision=self._revision,
            fields=encode_fields(fields),
            answer_at=answer_at,
            events=encode_events([*self._staged.events, *events]),
            usage=self._staged.usage,
            **terms,
        )
        _raise_if_fenced(outcome)
        saved = outcome in (b"ok", b"long")
        if saved:
            self.job, self._staged = changed(self.job, *transitions), _Staged()
        if outcome == b"long" and archiver:
            archiver.move_timeline(self.job.id)
        return saved


def _raise_if_fenced(outcome: bytes) -> None:
    if outcome == b"replaced":
        raise Replaced
    if outcome == b"taken":
        raise Taken
