"""Job records, as producers write and read them."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, Literal

from pydantic_core import from_json

from depute.causes import cause_of, coded
from depute.config.home import Home
from depute.errors import BadInput, Conflict, NotFound, Unreachable, Unreadable
from depute.events import Event
from depute.formats.text import printable
from depute.job import LONG_FIELDS, Job, Message, State
from depute.outcome import Failure
from depute.store.archiving import Archives, file_in_redis
from depute.store.drafts import encode_draft, label_entry
from depute.store.encoding import (
    decode_job,
    encode,
    encode_bytes,
    encode_ending,
    encode_events,
    encode_fields,
    encode_transitions,
)
from depute.store.keys import Key
from depute.store.link import Link
from depute.store.record import SCRATCH, JobRecord
from depute.store.search import STRETCH, Criteria, find
from depute.store.transitions import Ended, Transition


class Raced(Conflict):
    """A backlog's items have been queued since they were looked up."""


@dataclass(frozen=True)
class Obstacles:
    """What stands between a queued job and its start."""

    paused: bool
    awaits: list[str]
    #: The job in its way, and the need that they share.
    blocked: tuple[str, str] | None
    ahead: int


def _texts(values: Any) -> list[str]:
    return [value.decode(errors="replace") for value in values]


class Jobs:
    def __init__(self, link: Link, home: Home | None = None) -> None:
        self._link, self._archives = link, Archives(link, home)

    def submit(
        self,
        jobs: Sequence[JobRecord],
        fingerprint: str | None = None,
        files: Mapping[str, bytes] = {},
        pieces: Mapping[str, bytes] = {},
    ) -> list[JobRecord]:
        """Store all or none. A job whose key, or else `fingerprint`, is taken yields the earlier one.

        `files` and `pieces` are what the jobs' digests stand for. A piece is sent only if Redis lacks it.
        """
        attempt = partial(
            self._link.run,
            "submit",
            b"".join(files.values()),
            drafts=[encode_draft(job, fingerprint) for job in jobs],
            files=[[digest, len(data)] for digest, data in files.items()],
        )
        outcome, *details = attempt()
        while outcome == b"lacks":
            for digest in _texts(details[0]):
                self._link.run("stage_piece", pieces[digest], digest=digest)
            outcome, *details = attempt()
        if outcome == b"raced":
            raise Raced("Another submission has queued some of these items meanwhile. Submit again.")
        if outcome == b"key taken":
            raise BadInput(
                coded(
                    "The key {key!r} belongs to job {job}, which has a different task. Choose another key.",
                    code="key_taken",
                    key=jobs[details[0]].key,
                    job=details[1].decode(),
                )
            )
        if outcome == b"id taken":
            raise Conflict("A new job's random id was in use already. Submit again.")
        ids = _texts(details[0])
        repeated = [id for id, job in zip(ids, jobs, strict=True) if id != job.id]
        earlier = {id: decode_job(JobRecord, id, record) for id, record in self._stored(repeated, ())}
        return [
            earlier.get(id) or job.model_copy(update={"number": int(number)})
            for job, id, number in zip(jobs, ids, details[1], strict=True)
        ]

    def keyed(self, workspace: str, key: str) -> str | None:
        return self._entry(Key.KEYS, encode([workspace, key]))

    def made_from(self, items: Sequence[tuple[str, str]]) -> list[str]:
        """For each workspace and item, its last job's id. That is empty where it has had none."""
        return _texts(self._link.run("made_from", items=items)) if items else []

    def last_labelled(self, workspace: str, label: str | None) -> str | None:
        return self._entry(Key.LABELS, label_entry(workspace, label))

    def _entry(self, index: Key, name: str) -> str | None:
        found: Any = self._link.send(lambda redis: redis.hget(index, name))
        return found.decode() if found else None

    def labels(self) -> dict[str, tuple[str, str]]:
        """The last job of each workspace and label."""
        entries = self._link.send(lambda redis: redis.hgetall(Key.LABELS))
        return dict(zip(_texts(entries.values()), (tuple(from_json(e)) for e in entries), strict=True))

    def forget_label(self, workspace: str, label: str | None) -> bool:
        return bool(self._link.send(lambda redis: redis.hdel(Key.LABELS, label_entry(workspace, label))))

    def resolve(self, prefix: str) -> str:
        """The one id that starts with `prefix`."""
        start = b"[" + prefix.strip().lower().encode(errors="replace")
        ids = _texts(self._link.send(lambda redis: redis.zrangebylex(Key.IDS, start, start + b"\xff", 0, 5)))
        if not ids or start == b"[":
            raise NotFound(
                f"There is no job {prefix[:40]!r}. See `depute list`.", code="no_job", job=prefix[:40]
            )
        if len(ids) > 1:
            raise BadInput(
                f"Several jobs start with {prefix!r} ({', '.join(ids)}). Give more of the id.",
                code="several_ids",
            )
        return ids[0]

    def _stored(self, ids: Sequence[str], without: Collection[str]) -> Iterator[tuple[str, bytes]]:
        left_out = {name.rstrip("_"): True for name in without}
        is_list = LONG_FIELDS.issubset(without)
        away: set[str] = set()
        for start in range(0, len(ids), STRETCH):
            some = ids[start : start + STRETCH]
            records = self._link.run("read", ids=some, without=left_out)
            for job_id, (record, machine, ended) in zip(some, records, strict=True):
                archived = b""
                if machine and ended and not is_list:
                    archived = self._archives.read(machine.decode(), "fields", job_id, [*left_out])
                # Neither a list nor a job that may have to be given up can wait for an absent machine.
                elif machine:
                    archived = self._archived_if_at_hand(job_id, machine.decode(), [*left_out], away)
                if record:  # Where a field is in both, the parser keeps the later one, which is Redis's.
                    yield job_id, b"{" + archived + record[1:] if archived else record

    def _archived_if_at_hand(self, job_id: str, machine: str, without: list[str], away: set[str]) -> bytes:
        """Or else a note, so that what is missing does not pass for empty."""
        if machine not in away:
            with suppress(Unreachable, Unreadable):
                return self._archives.look_up(machine, "fields", job_id, without, patient=False)
            away.add(machine)
        note = coded(
            "Its attempts, failure and cautions may be missing: machine {machine}'s archive cannot be read.",
            code="archive_unread",
            machine=machine,
        )
        return b'"notes":%s,"note_causes":%s,' % (encode_bytes([note]), encode_bytes({note: cause_of(note)}))

    def _one(self, job_id: str, without: Collection[str]) -> bytes:
        for _, record in self._stored([job_id], without):
            return record
        raise NotFound(f"Job {job_id} has been removed. See `depute list`.", code="no_job", job=job_id)

    def get(self, job_id: str) -> Job:
        return decode_job(Job, job_id, self._one(job_id, SCRATCH))

    def record(self, job_id: str, *, brief: bool = False) -> JobRecord:
        return decode_job(JobRecord, job_id, self._one(job_id, LONG_FIELDS if brief else ()))

    def read(self, ids: Sequence[str], *, brief: bool = False) -> list[Job]:
        """Those of the jobs that exist and can be read."""
        jobs = []
        for job_id, record in self._stored(ids, SCRATCH | LONG_FIELDS if brief else SCRATCH):
            with suppress(Unreadable):
                jobs.append(decode_job(Job, job_id, record))
        return jobs

    def ended(self, ids: Sequence[str]) -> dict[str, bool]:
        """Whether each job has ended, for those that exist."""
        flags = self._link.run("ended", ids=ids)
        return {job_id: bool(flag) for job_id, flag in zip(ids, flags, strict=True) if flag is not None}

    def find(self, wanted: Criteria, *, before: int | None = None, limit: int) -> list[str]:
        return find(self._link, self._archives, wanted, before, limit)

    def _range(self, key: str, start: int = 0, count: int = 0) -> list[str]:
        return _texts(
            self._link.send(lambda redis: redis.zrange(key, start, start + count - 1 if count else -1))
        )

    def oldest(self, start: int, count: int) -> list[str]:
        return self._range(Key.JOBS, start, count)

    def in_line(self, count: int = 0) -> list[str]:
        """Queued jobs, in the order in which they will be looked at."""
        return self._range(Key.ORDER, count=count)

    def running(self) -> list[str]:
        return self._range(Key.STATE + State.RUNNING)

    def thread(self, conversation: str) -> list[str]:
        return self._range(Key.THREAD + conversation)

    def turns(self, conversation: str, *, brief: bool = False) -> list[Job]:
        """The conversation's jobs, oldest first."""
        return self.read(self.thread(conversation), brief=brief)

    def standing_in(self, job: Job) -> Job:
        """The follow-up that has taken over an unsuccessful job's work, or else the job itself."""
        if job.state not in (State.FAILED, State.CANCELLED) or not job.started_at:
            return job
        later = takewhile(lambda turn: turn != job.id, reversed(self.thread(job.conversation)))
        turns = self.read(list(later), brief=True)
        return next((turn for turn in turns if turn.mode.writes and not turn.given_up), job)

    def as_they_stand(self, members: Sequence[Job]) -> list[Job]:
        """A batch's jobs, without those that a retry or a follow-up has taken over from."""
        current = (self.standing_in(job) for job in members if not job.retried_as)
        return list({job.id: job for job in current}.values())

    def batch_called(self, name: str | os.PathLike[str]) -> str:
        """The name itself if a batch has it, or else the whole path of the backlog that it names."""
        name = printable(os.fspath(name))
        return name if self.in_batch(name, count=1) else printable(os.path.realpath(name))

    def in_batch(self, name: str, count: int = 0) -> list[str]:
        return self._range(Key.BATCH + name, count=count)

    def leave_batch(self, name: str, ids: Sequence[str]) -> None:
        if ids:
            self._link.send(lambda redis: redis.zrem(Key.BATCH + name, *ids))

    def holders(self) -> list[str]:
        """The jobs, running or not, that have something to themselves. Actions' names are among them."""
        return sorted(set(_texts(self._link.send(lambda redis: redis.hvals(Key.HOLDS)))))

    def failed_ahead_of(self, job: Job) -> list[Job]:
        """The jobs that failed with edits in place while this one was queued, oldest first."""
        ids = _texts(self._link.run("leftovers", number=job.number))
        return sorted(self.read(ids, brief=True), key=lambda other: other.number)

    def unseen(self) -> list[str]:
        return self._range(Key.UNSEEN)

    def mark_seen(self, ids: Sequence[str]) -> None:
        if ids:
            self._link.send(lambda redis: redis.zrem(Key.UNSEEN, *ids))

    def counts(self) -> dict[str, int]:
        return {state: self._link.send(lambda redis: redis.zcard(Key.STATE + state)) for state in State}  # noqa: B023

    def obstacles(self, ids: Sequence[str]) -> list[Obstacles]:
        paused, each = self._link.run("obstacles", ids=ids)
        return [
            Obstacles(bool(paused), sorted(_texts(awaits)), blocked and tuple(from_json(blocked)), ahead)
            for awaits, blocked, ahead in each
        ]

    def pending(self) -> list[str]:
        """The last pending job of each conversation that has one."""
        return self._range(Key.PENDING)

    def has_patches(self, ids: Sequence[str]) -> bool:
        return all(any(self._link.run("patch_place", id=job_id)) for job_id in ids)

    def save_patch(self, job_id: str, patch: bytes | None) -> None:
        """For a job that has ended. A worker goes through its lease."""
        self._link.run("replace_patch", patch or b"", id=job_id)

    def patch(self, job_id: str) -> bytes | None:
        patch: Any = self._link.send(lambda redis: redis.get(Key.PATCH + job_id))
        if patch is not None:
            return bytes(patch)
        _, machine = self._link.run("patch_place", id=job_id)
        return self._archives.read(machine.decode(), "patch", job_id) if machine else None

    def turn_record(self, job: Job) -> Iterator[bytes]:
        """In pieces, from the machine that ran the job."""
        return self._archives.pieces(job.machine, "turn", job.id, patient=True)

    def file(self, digest: str) -> bytes | None:
        """Redis has it until every job that it came with has been archived."""
        return file_in_redis(self._link, digest)

    def archived_file(self, job_id: str, digest: str) -> bytes:
        """Empty if there is none."""
        machine: Any = self._link.send(lambda redis: redis.hget(Key.JOB + job_id, "_archive"))
        return self._archives.look_up(machine.decode(), "file", job_id, digest) if machine else b""

    def tell(
        self, job_id: str, message: Message, events: Sequence[Event], cancel: Failure | None = None
    ) -> bool:
        """False if the job has ended."""
        changes = {"chain": message.chain, "mode": message.mode} if message.kind == "steer" else {}
        told = self._link.run(
            "tell",
            id=job_id,
            message_id=message.id,
            message=encode(message),
            events=encode_events(events),
            before_start=encode_fields({name: value for name, value in changes.items() if value}),
            ending=cancel and encode_ending(job_id, Ended(state=State.CANCELLED, failure=cancel)),
        )
        return bool(told)

    def give_up(self, job_id: str, failure: Failure) -> bool:
        ending = encode_ending(job_id, Ended(state=State.FAILED, failure=failure))
        return bool(self._link.run("give_up", id=job_id, ending=ending))

    def move(self, job_id: str, to: Literal["front", "back"], priority: int | None) -> bool:
        return bool(self._link.run("move", id=job_id, to=to, priority=priority))

    def annotate(self, job_id: str, *changes: Transition) -> None:
        """Make a change that needs no lease, since no worker writes those fields."""
        self._link.run("annotate", id=job_id, fields=encode_transitions(*changes))

    def mark_reported(self, job_id: str, alert: Event) -> bool:
        """Note that a wait has returned on this alert. False if one had before."""
        return bool(self._link.run("annotate", id=job_id, fields=encode_fields({"_reported": alert.id})))

    def remove(self, ids: Sequence[str]) -> None:
        """Those of them that have ended."""
        self._archives.remove(_texts(self._link.run("remove", ids=ids)))

    def remove_conversations(self, conversations: Sequence[Sequence[str]]) -> list[str]:
        """Each is the ids of its ended turns. One that has been followed up meanwhile stays whole."""
        gone = _texts(self._link.run("remove_conversations", conversations=conversations))
        self._archives.remove(gone)
        return gone
