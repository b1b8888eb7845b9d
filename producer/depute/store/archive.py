"""A machine's archive: the file that holds what has been moved out of Redis's memory.

It keeps bytes just as Redis had them, and knows nothing of what they mean.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_json

from depute.errors import Unreadable

if TYPE_CHECKING:
    import sqlite3

#: The part that holds a job's patch. The other parts are named for the fields of its record.
PATCH = "_patch"
#: A timeline keeps its last events.
MAX_EVENTS = 50_000
BUSY_SECONDS = 30

_BEGIN = """
    PRAGMA auto_vacuum = FULL; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA cache_size = -256;
    CREATE TABLE IF NOT EXISTS parts (job TEXT, name TEXT, value BLOB, UNIQUE (job, name));
    CREATE TABLE IF NOT EXISTS events (job TEXT, time INT, tie INT, event BLOB, UNIQUE (job, time, tie));
    CREATE TABLE IF NOT EXISTS files (digest TEXT UNIQUE, data BLOB);
    CREATE TABLE IF NOT EXISTS uses (job TEXT, digest TEXT, UNIQUE (job, digest), UNIQUE (digest, job));
    CREATE TABLE IF NOT EXISTS words (number INTEGER PRIMARY KEY, job TEXT UNIQUE, path BLOB, words BLOB);
    BEGIN IMMEDIATE;
"""


def place_of(cursor: str) -> tuple[int, int]:
    """Cursors are in the order of these numbers."""
    time, tie = cursor.split("-")
    return int(time), int(tie)


class ArchiveWriter:
    def __init__(self, database: "sqlite3.Connection") -> None:
        self._database = database

    def add_part(self, job: str, name: str, pieces: Sequence[bytes]) -> None:
        # A value that is bound to the statement would be copied twice on its way.
        size = sum(map(len, pieces))
        row = self._database.execute("REPLACE INTO parts VALUES (?, ?, zeroblob(?))", (job, name, size))
        with self._database.blobopen("parts", "value", row.lastrowid or 0) as blob:
            for piece in pieces:
                blob.write(piece)

    def add_events(self, job: str, events: Sequence[tuple[str, bytes]]) -> None:
        """Each is a cursor and its event."""
        rows = ((job, *place_of(cursor), event) for cursor, event in events)
        self._database.executemany("REPLACE INTO events VALUES (?, ?, ?, ?)", rows)

    def add_file(self, job: str, digest: str, fetch: Callable[[], bytes | None]) -> None:
        """It is fetched and kept once, however many jobs use it."""
        self._database.execute("REPLACE INTO uses VALUES (?, ?)", (job, digest))
        is_kept = self._database.execute("SELECT 1 FROM files WHERE digest = ?", (digest,)).fetchone()
        if not is_kept and (data := fetch()) is not None:
            self._database.execute("INSERT INTO files VALUES (?, ?)", (digest, data))

    def add_words(self, job: str, number: int, path: bytes, words: bytes) -> None:
        self._database.execute("REPLACE INTO words VALUES (?, ?, ?, ?)", (number, job, path, words))

    def trim_events(self, job: str) -> None:
        surplus = "SELECT rowid FROM events WHERE job = ? ORDER BY time DESC, tie DESC LIMIT -1 OFFSET ?"
        self._database.execute(f"DELETE FROM events WHERE rowid IN ({surplus})", (job, MAX_EVENTS))

    def remove(self, jobs: Sequence[str]) -> None:
        for table in ("parts", "events", "uses", "words"):
            self._database.executemany(f"DELETE FROM {table} WHERE job = ?", zip(jobs))
        self._database.execute("DELETE FROM files WHERE digest NOT IN (SELECT digest FROM uses)")


class Archive:
    """Each read gives bytes, so that it can as well be asked for from another machine."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _open(self, mode: str) -> Iterator["sqlite3.Connection"]:
        import sqlite3  # Few commands come here, and so few pay for it.

        try:
            address = f"{self.path.as_uri()}?mode={mode}"
            with closing(sqlite3.connect(address, timeout=BUSY_SECONDS, uri=True)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise Unreadable(
                f"The archive {self.path} cannot be used: {error}. Free its disk, or restore it.",
                code="archive_unusable",
                file=self.path,
                error=error,
            ) from None

    @contextmanager
    def writing(self) -> Iterator[ArchiveWriter]:
        """One writer at a time. It is all or nothing, and on the disk when the block ends."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with self._open("rwc") as database:
            database.executescript(_BEGIN)
            yield ArchiveWriter(database)

    def _rows(self, query: str, *values: object) -> list[tuple[bytes]]:
        with self._open("rw") as database:
            return database.execute(query, values).fetchall()

    def check(self) -> None:
        """Opening it also undoes a write that was cut short, which a reader in a sandbox cannot do."""
        if self.path.exists():
            self._rows("SELECT name FROM sqlite_master")

    def fields(self, job: str, without: Sequence[str]) -> bytes:
        """As the members of a JSON object, each followed by a comma."""
        left_out = [PATCH, *without]
        member = """CAST('"' || name || '":' || value || ',' AS BLOB)"""
        query = f"SELECT {member} FROM parts WHERE job = ? AND name NOT IN ({','.join('?' * len(left_out))})"
        return b"".join(member for (member,) in self._rows(query, job, *left_out))

    def patch(self, job: str) -> bytes:
        query = "SELECT value FROM parts WHERE job = ? AND name = ?"
        return b"".join(value for (value,) in self._rows(query, job, PATCH))

    def file(self, job: str, digest: str) -> bytes:
        query = "SELECT data FROM files JOIN uses USING (digest) WHERE job = ? AND digest = ?"
        return b"".join(data for (data,) in self._rows(query, job, digest))

    def matches(self, words: Sequence[str], before: int | None, count: int) -> bytes:
        """As JSON, the number and id of the newest jobs that have all these words, as search.lua means it."""
        terms = [
            f"instr(words, ?{n})" if word.isdigit() else f"(instr(words, ?{n}) OR instr(path, ?{n}))"
            for n, word in enumerate(words, 3)
        ]
        query = f"""
            SELECT number, job FROM words WHERE number < ?1 AND {" AND ".join(terms)}
            ORDER BY number DESC LIMIT ?2"""
        return to_json(self._rows(query, before or sys.maxsize, count, *map(str.encode, words)))

    def quiet_since(self, moment: float) -> list[str]:
        """The jobs that have no later event here."""
        query = """
            SELECT CAST(job AS BLOB) FROM (
                SELECT job FROM parts UNION SELECT job FROM events
                EXCEPT SELECT job FROM events WHERE time > ?
            )"""
        return [job.decode() for (job,) in self._rows(query, moment * 1000)]

    def events(self, job: str, after: str, through: str, count: int, newest: bool) -> bytes:
        """The first or the `newest` events of that stretch, as lines of a cursor, a space and an event."""
        order = "DESC" if newest else "ASC"
        query = f"""
            SELECT CAST(time || '-' || tie || ' ' || event AS BLOB) FROM events
            WHERE job = ? AND (time, tie) > (?, ?) AND (time, tie) <= (?, ?)
            ORDER BY time {order}, tie {order} LIMIT ?"""
        lines = [line for (line,) in self._rows(query, job, *place_of(after), *place_of(through), count)]
        return b"\n".join(reversed(lines) if newest else lines)
