"""Finding jobs: by their fields, and by the words of their tasks.

A job's entry in `Key.SEARCH` is its id, title, workspace and label, then a NUL, then its task's other words.
Those words leave Redis when the job is archived, so a search looks in both places.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from heapq import merge
from itertools import groupby, islice
from typing import Any

from pydantic_core import from_json

from depute.errors import BadInput, Unreachable, Unreadable
from depute.job import State
from depute.store.archiving import Archives
from depute.store.encoding import encode, encode_fields
from depute.store.keys import Key
from depute.store.link import Link
from depute.store.record import JobRecord

#: How many jobs one script looks at, so that workers are served in between.
STRETCH = 2000
MAX_WORDS = 50

#: A job's number and its id.
Hit = tuple[int, str]


def search_entry(job: JobRecord) -> str:
    head = f"{job.id} {job.title}\n{job.workspace}\n{job.label or ''}".casefold()
    in_title = set(job.title.casefold().split())
    words = dict.fromkeys((job.task or "").casefold().split())
    return f"{head}\0{' '.join(word for word in words if word not in in_title)}"


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """A job must meet them all."""

    state: State | None = None
    pending: bool = False
    batch: str | None = None
    #: Its workspace is this, or below it.
    folder: str | None = None
    equal: Mapping[str, str] = field(default_factory=dict)
    #: Each of its words is somewhere in the job's entry.
    search: str = ""

    @property
    def index(self) -> str:
        """The one that is quickest to look through."""
        if self.pending:
            return Key.PENDING
        if self.search.strip():
            return Key.SEARCH
        if self.batch:
            return Key.BATCH + self.batch
        if self.state:
            return Key.STATE + self.state
        return Key.SEARCH if self.folder else Key.JOBS


def find(link: Link, archives: Archives, wanted: Criteria, before: int | None, limit: int) -> list[str]:
    """Ids, newest first."""
    words = list(dict.fromkeys(wanted.search.casefold().split()))
    if len(words) > MAX_WORDS:
        raise BadInput(
            f"A search takes up to {MAX_WORDS} words. Give fewer.", code="many_words", most=MAX_WORDS
        )
    equal = {**wanted.equal, "state": wanted.state, "batch": wanted.batch}
    folder = wanted.folder and wanted.folder.rstrip("/")
    sift = partial(
        link.run,
        "find",
        index=wanted.index,
        equal=encode_fields({name: value for name, value in equal.items() if value}),
        below=folder and encode(f"{folder}/").removesuffix('"'),
        limit=limit,
    )
    # In an entry, the folder rules most jobs out before their records are read.
    hint = [f"\n{folder.casefold()}"] if folder and wanted.index == Key.SEARCH else []
    is_plain = not (words or folder or wanted.equal or wanted.pending or wanted.batch)
    in_redis = partial(sift, words=[*words, *hint], stretch=min(limit, STRETCH) if is_plain else STRETCH)
    places = [_in_redis(in_redis, before)]
    if words:
        for machine in link.run("archive_keepers"):
            look_up = partial(archives.look_up, machine.decode(), "matches", words, patient=False)
            places.append(_in_archive(look_up, partial(sift, words=[]), before))
    newest_first = groupby(merge(*places, reverse=True))
    return [job_id for (_, job_id), _ in islice(newest_first, limit)]


def _hits(found: Any) -> list[Hit]:
    return [(int(number), job_id.decode()) for number, job_id in found]


def _in_redis(sift: partial[Any], before: int | None) -> Iterator[Hit]:
    edge = str(before or "+inf")
    while edge:
        found, more = sift(before=edge)
        yield from _hits(found)
        edge = more and more.decode()


def _in_archive(look_up: partial[bytes], sift: partial[Any], before: int | None) -> Iterator[Hit]:
    """While a machine is away, its jobs are found only by what Redis has of them."""
    count = 100  # A common word needs no more, and looking for more would read further.
    with suppress(Unreachable, Unreadable):
        while matches := from_json(look_up(before, count)):
            found, _ = sift(ids=[job_id for _, job_id in matches])
            yield from _hits(found)
            if len(matches) < count:
                return
            before, count = matches[-1][0], STRETCH
