"""A backlog once it is read, whatever its form; and what has become of its items once it is submitted."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from depute.errors import BadInput
from depute.formats.text import uncoloured
from depute.job import Job
from depute.request import MAX_BATCH

#: A Markdown file or a JSON value is parsed whole, which takes many times its size.
MAX_PARSED_BYTES = 32 * 2**20
#: What starts a line of a list, and changes when it is renumbered or ticked.
_MARKS = re.compile(r"^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(?:\[.?\](?=\s))?|~~", re.MULTILINE)
_PASTED_START = re.compile(r"^[ \t\u00a0]*(?:(?:[-*+#]+|\d+[.)])[ \u00a0]+(?:\[.\])?)?", re.MULTILINE)
_TICK = "[✓✔✅☑]\ufe0f?"
#: A ticked box, unless it is a link's text; a tick with no box; or how todo.txt marks a finished line.
_TICKED = re.compile(
    rf"(?:\\?\[(?: *[xX] *|-|{_TICK})\\?\](?![(\[:])|{_TICK}(?=\s)|x \d{{4}}-\d\d-\d\d(?=\s))\s*"
)
#: Editors that do not know check boxes escape the brackets.
_EMPTY_BOX = re.compile(r"\\?\[ ?\\?\](?:\s+|$)")
#: Other words after it would be the new wording, but a remark in brackets only says why.
_STRUCK_OUT = re.compile(r"~~(?:(?!~~).)+~~[ \t.!]*(?:\([^()\n]*\)[ \t.]*)?$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Item:
    #: Where it stands, such as `TODO.md, line 3`.
    place: str
    #: Its `task`, and any options of its own.
    request: dict[str, Any]
    #: Ticked, struck out or closed.
    done: bool = False
    #: Whether it is known again by its text. If not, only a `key` keeps it from being queued twice.
    by_text: bool = True

    @classmethod
    def written(cls, place: str, text: str) -> "Item":
        """From a person's text, which may start with a check box."""
        ticked = _TICKED.match(text)
        box = ticked or _EMPTY_BOX.match(text)
        task = text[box.end() :] if box else text
        return cls(place, {"task": task}, done=bool(ticked or _STRUCK_OUT.match(task)))

    @property
    def digest(self) -> str:
        """The same however the text is wrapped, indented, numbered or ticked."""
        words = _MARKS.sub("", unicodedata.normalize("NFC", self.request["task"])).split()
        return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:32]


@dataclass(frozen=True)
class Backlog:
    #: Its whole path. One that was piped in is `-` in the current folder.
    path: str
    items: list[Item]
    #: The lines at which there starts some text that is neither a task nor a heading.
    passed_over: list[int] = field(default_factory=list)
    piped: bool = False
    #: The names of the files and subfolders of a folder that are no tasks.
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class IntakeEntry:
    """One item of a submitted backlog."""

    place: str
    title: str
    #: `new` is queued now, or would be; `known` was queued before; `done` is ticked, struck out or closed.
    status: Literal["new", "known", "done"]
    #: A dry run has none for a new item. A known one's lacks its long fields, or has been removed.
    job: Job | None = None


@dataclass(frozen=True)
class Intake:
    """What submitting a backlog did or, in a dry run, would do."""

    batch: str
    entries: list[IntakeEntry]
    #: Jobs that had not started and are cancelled, since their items have been ticked or edited.
    withdrawn: list[Job]
    #: Jobs that stay queued, though their items are no longer in the file.
    orphans: list[Job]
    #: How many JSON lines without a `key` join a batch that had jobs already, and so may repeat them.
    possible_repeats: int
    #: When the first of the new jobs starts, if all of them are to wait for a time that is still to come.
    start: datetime | None = None

    @property
    def jobs(self) -> list[Job]:
        """Those of the open items, new or known."""
        return [entry.job for entry in self.entries if entry.job]


def as_typed(text: str) -> str:
    """Without what a pipe or a paste adds, and what would hide the start of an item."""
    text = uncoloured(text)
    if "\u00a0" not in text:
        return text
    return _PASTED_START.sub(lambda start: start[0].replace("\u00a0", " "), text)


def check_count(count: int, name: str) -> None:
    if count > MAX_BATCH:
        raise BadInput(f"{name} is too long: a batch holds at most {MAX_BATCH:,} jobs. Split it.")


def check_parsable(text: str, name: str) -> None:
    if len(text) > MAX_PARSED_BYTES:
        raise BadInput(f"{name} is over {MAX_PARSED_BYTES // 2**20} MiB. Split it.")
