"""The three kinds of thing that `connect` writes. Each takes a file's text, and gives the new text."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from depute.errors import BadInput
from depute_worker.machine.hosts.documents import Document, Keys, open_document, value_at
from depute_worker.machine.hosts.seals import sealed


@dataclass(frozen=True)
class Table:
    """A table that is depute's. What the user adds to it or changes stays until the table is removed."""

    file: Path
    keys: Keys
    values: Mapping[str, object]
    #: The key by which to know the table for depute's. It alone is kept up to date.
    mark: str | None = "command"

    def added(self, text: str) -> str:
        document = self._opened(text)
        for key, value in self.values.items():
            present = value_at(document, [*self.keys, key])
            if present is None or (key == self.mark and present != value):
                document.set([*self.keys, key], value)
        return document.text

    def removed(self, text: str) -> str:
        document = self._opened(text)
        return text if value_at(document, self.keys) is None else _without(document, self.keys)

    def shown(self, text: str) -> str:
        """As it stands in that text. The user's own values may be secret."""
        table = value_at(open_document(self.file, text), self.keys)
        ours = {key: table[key] for key in self.values if key in table}
        others = ", ".join(key for key in table if key not in ours)
        return f"{'.'.join(self.keys)} = {json.dumps(ours)}" + (f", with its {others}" if others else "")

    def _opened(self, text: str) -> Document:
        document = open_document(self.file, text)
        if self.mark and value_at(document, self.keys):
            present = value_at(document, [*self.keys, self.mark])
            if _last_part(present) != _last_part(self.values[self.mark]):
                raise BadInput(
                    f"{self.file} has a {'.'.join(self.keys)} of your own, so nothing was changed."
                    " Rename or remove it first."
                )
        return document


def _last_part(command: object) -> str:
    """What stays the same when depute is installed elsewhere."""
    return Path(str(command[0] if command and isinstance(command, list) else command)).name


@dataclass(frozen=True)
class Items:
    """depute's entries in a list of the user's."""

    file: Path
    keys: Keys
    items: Sequence[object]
    #: Whether an entry is one that another install of depute wrote.
    is_earlier: Callable[[object], bool] = lambda _: False

    def added(self, text: str) -> str:
        document = open_document(self.file, text)
        present = self._present(document)
        if all(item in present for item in self.items):
            return text
        document.set(self.keys, [*self._others(present), *self.items])
        return document.text

    def removed(self, text: str) -> str:
        document = open_document(self.file, text)
        present = self._present(document)
        others = self._others(present)
        if others == present:
            return text
        if not others:
            return _without(document, self.keys)
        document.set(self.keys, others)
        return document.text

    def shown(self, text: str) -> str:
        return f"in {'.'.join(self.keys)}: {json.dumps(self.items)[1:-1]}"

    def _present(self, document: Document) -> list[object]:
        present = value_at(document, self.keys) or []
        if not isinstance(present, list):
            raise BadInput(f"{self.file}: {'.'.join(self.keys)} should be a list. Mend it.")
        return present

    def _others(self, present: list[object]) -> list[object]:
        return [item for item in present if item not in self.items and not self.is_earlier(item)]


@dataclass(frozen=True)
class OwnFile:
    """A whole file, which is left alone once the user has edited it."""

    file: Path
    text: str
    #: In a few words, or else the whole text is shown.
    summary: str | None = None

    def added(self, text: str) -> str:
        return sealed(self.text, self.file)

    def removed(self, text: str) -> str:
        return ""

    def shown(self, text: str) -> str:
        return self.summary or self.text.rstrip()


Step = Table | Items | OwnFile


def _without(document: Document, keys: Keys) -> str:
    """The tables that this empties go too, and the file if it has nothing left."""
    document.remove(keys)
    if keys[:-1] and value_at(document, keys[:-1]) == {}:
        return _without(document, keys[:-1])
    return "" if document.text.strip() in ("", "{}") else document.text
