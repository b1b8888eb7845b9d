"""Which version of each of a checkout's files a workspace was last given.

Without it, a follow-up that edits its predecessor's lines would conflict with the applied predecessor.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from depute_worker.workspace.disk import read_json, write_json
from depute_worker.workspace.git.objects import Entry


class Delivery(NamedTuple):
    entry: Entry | None
    #: When the job that made this version began, so that applying an earlier one does not turn it back.
    as_of_ns: int


class Posting(NamedTuple):
    """A change to some lines of a ledger, in a form that can be stored. `None` is no line."""

    file: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]

    def reversed(self) -> "Posting":
        return Posting(self.file, self.after, self.before)

    def post(self) -> None:
        file = Path(self.file)
        if file.parent.exists():  # The shadow may have been pruned since.
            lines = {**(read_json(file) or {}), **self.after}
            write_json(file, {path: line for path, line in lines.items() if line})


class Ledger:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.deliveries = {
            path: Delivery(Entry(*entry) if entry else None, as_of_ns)
            for path, (entry, as_of_ns) in (read_json(file) or {}).items()
        }

    @classmethod
    def of(cls, shadow: Path, workspace_key: str) -> "Ledger":
        return cls(shadow / f"{workspace_key}.ledger")

    def posting(self, deliveries: Mapping[str, Delivery]) -> Posting | None:
        before = {path: self.deliveries.get(path) for path in deliveries}
        return Posting(str(self._file), before, deliveries) if deliveries else None


def delivered_objects(shadow: Path) -> Iterator[str]:
    for file in shadow.glob("*.ledger"):
        yield from (line.entry.oid for line in Ledger(file).deliveries.values() if line.entry)
