"""Moving jobs from Redis into a machine's archive, and reading them there from any machine.

Redis keeps a short entry for each job, which names the machine that has the rest. A reader elsewhere asks one
of that machine's workers. The reply passes through a channel, so that Redis stores none of it.
A turn's record, which never was in Redis, is read in the same way.
"""

import hashlib
import itertools
import logging
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, Literal

from pydantic_core import from_json
from redis import Redis

from depute.config.home import CLEARED, TURN_RECORD, Home
from depute.errors import Conflict, Unreachable, Unreadable
from depute.events import START
from depute.store.archive import PATCH, Archive, ArchiveWriter
from depute.store.encoding import encode, encode_in_pieces
from depute.store.fleet import Fleet
from depute.store.keys import Key
from depute.store.link import REPLY_SECONDS, Link, subscribed

#: How much is moved at a time, so that neither Redis nor a worker is held up or swells.
JOBS_A_MOVE, EVENTS_A_MOVE = 25, 100
#: On its way into Redis, a value is copied up to ten times. A larger answer or patch is diverted.
LARGE_BYTES = 2**18
#: A reply comes in pieces, since Redis drops a listener for which it has much waiting.
PIECE_BYTES = 2 * 2**20
#: How long a reader waits for a worker that may only be restarting.
RETURN_SECONDS = 3
#: How often a reader looks whether the worker that owes it a reply has died.
LOOK_SECONDS = 0.25
_FOUND, _FAILED, _WITHHELD = b"+", b"-", b"!"

Read = Literal["fields", "patch", "events", "file", "turn", "matches"]


class ArchiveAway(Unreachable):
    """No worker answers on the machine that has archived a job. `machine` is how a person would know it."""

    def __init__(self, job: str, what: Read, machine: str) -> None:
        place = "has its result on" if what == "turn" else "is in the archive of"
        super().__init__(
            f"Job {job} {place} machine {machine}, and no worker answers there. `depute list` shows how it"
            " ended. For the rest, start a worker on that machine with: depute up",
            code="archive_away",
            machine=machine,
        )
        self.machine = machine


def _withheld(job: str, machine: str) -> Conflict:
    return Conflict(
        f"The result of job {job} holds a secret of machine {machine}, or has not been searched for one, so"
        f" it stays there. There, `depute diff {job}` shows it and `depute open {job}` finds its files."
        f" To reject it: depute discard {job}",
        code="result_withheld",
        job=job,
        machine=machine,
    )


class Archives:
    """Reads any machine's archive. That of `home` is read straight from its file."""

    def __init__(self, link: Link, home: Home | None) -> None:
        self._link, self._home = link, home
        #: The machines that have been waited for in vain, and so are not merely restarting.
        self._away: set[str] = set()

    def read(self, machine: str, what: Read, job: str, *terms: object) -> bytes:
        """For what must be there. A lost archive is begun anew, and its jobs are not to pass for empty."""
        if found := self.look_up(machine, what, job, *terms):
            return found
        raise Unreadable(
            f"The archive of machine {machine} no longer has job {job}. Restore archive/jobs.sqlite in its"
            f" data folder, or remove the job there with: depute gc {job}",
            code="not_in_archive",
            machine=machine,
            job=job,
        )

    def look_up(self, machine: str, what: Read, *terms: object, patient: bool = True) -> bytes:
        """`what` names a method of `Archive`, and the rest are its arguments."""
        if self._home and self._home.machine == machine:
            return _read(Archive(self._home.archive_file), what, terms)
        return b"".join(self.pieces(machine, what, *terms, patient=patient))

    def pieces(self, machine: str, what: Read, *terms: object, patient: bool) -> Iterator[bytes]:
        """The same from another machine, as it comes."""
        for number in itertools.count():
            ask = partial(self._link.send, partial(self._ask, machine, [what, terms, number]))
            reply = ask()
            deadline = time.monotonic() + RETURN_SECONDS * (patient and machine not in self._away)
            while reply is None and time.monotonic() < deadline:
                time.sleep(0.1)
                reply = ask()
            if reply is None:
                self._away |= {machine} if patient else set()
                raise ArchiveAway(str(terms[0]), what, self._with_host(machine))
            self._away.discard(machine)
            if reply == _WITHHELD:
                raise _withheld(str(terms[0]), self._with_host(machine))
            if reply.startswith(_FAILED):
                raise Unreadable(reply[1:].decode())
            yield reply[1:]
            if len(reply) - 1 < PIECE_BYTES:
                return

    def _with_host(self, machine: str) -> str:
        workers = Fleet(self._link).workers(gone_too=True)
        return next((f"{machine} ({each.host})" for each in workers if each.machine == machine), machine)

    def _ask(self, machine: str, request: list[object], redis: Redis) -> bytes | None:
        channel = f"{Key.LINE}reader-{secrets.token_hex(8)}"
        with closing(subscribed(redis, channel)) as line:
            asked = self._link.run("ask_archive", machine=machine, request=encode([channel, *request]))
            deadline = time.monotonic() + REPLY_SECONDS
            while asked and time.monotonic() < deadline:
                if reply := line.get_message(timeout=LOOK_SECONDS):
                    return bytes(reply["data"])
                if not self._link.run("may_reply", worker=asked[0].decode(), epoch=asked[1].decode()):
                    break
        return None

    def remove(self, jobs: Sequence[str]) -> None:
        """What stays behind is collected as a stray."""
        if jobs and self._home and self._home.archive_file.exists():
            with suppress(Unreadable), Archive(self._home.archive_file).writing() as writer:
                writer.remove(jobs)


def file_in_redis(link: Link, digest: str) -> bytes | None:
    data: Any = link.send(lambda redis: redis.hget(Key.FILE + digest, "data"))
    return None if data is None else bytes(data)


def _read(archive: Archive, what: Read, terms: Sequence[object]) -> bytes:
    return bytes(getattr(archive, what)(*terms))


@contextmanager
def _or_leave_in_redis() -> Iterator[None]:
    """For what the disk cannot take. It is tried again later."""
    try:
        yield
    except (Unreadable, OSError) as error:
        logging.getLogger(__name__).warning("Cannot archive: %s", error)


class Archiver:
    """A worker's side. Redis lets go of a thing only once it is on the disk, so a crash loses nothing."""

    def __init__(self, link: Link, home: Home, limit: Callable[[], int]) -> None:
        """`limit` gives the bytes that ended jobs may take in Redis. At 0, nothing is moved."""
        self._limit, self._home = limit, home
        self._link, self._machine, self._archive = link, home.machine, Archive(home.archive_file)

    def recover(self) -> None:
        """Undo a write that was cut short. An empty write also takes now the memory that writing needs."""
        with _or_leave_in_redis():
            if self._limit():
                with self._archive.writing():
                    pass
            self._archive.check()

    def make_room(self) -> bool:
        """Move ended jobs, oldest first, if they take too much. Returns whether to go on."""
        limit = self._limit()
        if not limit:
            return False
        weighing, ids = self._link.run("to_archive", machine=self._machine, limit=limit, count=JOBS_A_MOVE)
        if not ids:
            return bool(weighing)
        with _or_leave_in_redis():
            with self._archive.writing() as writer:
                copies = [self._copy(writer, job.decode()) for job in ids]
            self._link.run("archived", machine=self._machine, copies=copies)
            return True
        return False

    def move_timeline(self, job: str) -> None:
        """Of a job that has not ended."""
        if not self._limit():
            return
        with _or_leave_in_redis():
            with self._archive.writing() as writer:
                through = self._copy_events(writer, job)
            self._link.run("archived", machine=self._machine, copies=[{"id": job, "through": through}])

    def divert_answer(self, job: str, fields: dict[str, object]) -> str | None:
        """Take a large answer out of the `fields` of a save. Returns the machine that has it then."""
        answer = fields.get("answer")
        if not isinstance(answer, str) or len(answer) <= LARGE_BYTES:
            return None
        machine = self._divert(job, "answer", encode_in_pieces(answer))
        if machine:
            del fields["answer"]
        return machine

    def divert_patch(self, job: str, patch: bytes) -> str | None:
        """Returns the machine that has it, if it is too large for Redis."""
        return self._divert(job, PATCH, [patch]) if len(patch) > LARGE_BYTES else None

    def _divert(self, job: str, name: str, pieces: Sequence[bytes]) -> str | None:
        if self._limit():
            with _or_leave_in_redis():
                with self._archive.writing() as writer:
                    writer.add_part(job, name, pieces)
                return self._machine
        return None

    def _copy(self, writer: ArchiveWriter, job: str) -> dict[str, object]:
        """Returns what has been copied. A part that changes meanwhile is known by its digest, and stays."""
        names = [name.decode() for name in self._link.run("bulky_fields", id=job)]
        values: Any = self._link.send(
            lambda redis: [*redis.hmget(Key.JOB + job, ["_files", *names]), redis.get(Key.PATCH + job)]
        )
        for digest in from_json(values.pop(0) or "[]"):
            writer.add_file(job, digest, partial(file_in_redis, self._link, digest))
        parts = {name: value for name, value in zip([*names, PATCH], values, strict=True) if value}
        for name, value in parts.items():
            writer.add_part(job, name, [value])
        number, entry = self._link.run("search_entry", id=job)
        if entry.partition(b"\0")[2]:  # Otherwise Redis keeps all of it, or it has been copied before.
            title, path, rest = entry.partition(b" ")[2].split(b"\n", 2)
            writer.add_words(job, int(number), path, b"\n".join([title, rest]))
        through = self._copy_events(writer, job)
        writer.trim_events(job)
        digests = {name: hashlib.sha1(value).hexdigest() for name, value in parts.items()}
        return {"id": job, "through": through, "digests": digests}

    def _copy_events(self, writer: ArchiveWriter, job: str) -> str:
        """Returns the cursor of the last one."""

        def page_after(cursor: str, redis: Redis) -> Any:
            return redis.xrange(Key.EVENTS + job, f"({cursor}", count=EVENTS_A_MOVE)

        through = START
        while entries := self._link.send(partial(page_after, through)):
            writer.add_events(job, [(cursor.decode(), fields[b"event"]) for cursor, fields in entries])
            through = entries[-1][0].decode()
        return through

    def serve(self, request: bytes) -> None:
        """Reply to a reader on another machine."""
        channel, what, terms, piece = from_json(request)
        try:
            reply = self._reply(what, terms, piece * PIECE_BYTES)
        except (Unreadable, OSError) as error:
            reply = _FAILED + str(error).encode(errors="replace")
        self._link.send(lambda redis: redis.publish(channel, reply))

    def _reply(self, what: Read, terms: Sequence[Any], start: int) -> bytes:
        if what != "turn":
            return _FOUND + _read(self._archive, what, terms)[start:][:PIECE_BYTES]
        record = self._home.job_folder(terms[0]) / TURN_RECORD
        if not (terms[0].isalnum() and record.exists()):
            return _FOUND
        if not record.with_name(CLEARED).exists():
            return _WITHHELD
        with record.open("rb") as file:
            file.seek(start)
            return _FOUND + file.read(PIECE_BYTES)
