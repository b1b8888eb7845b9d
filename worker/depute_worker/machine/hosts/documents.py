"""Changing one value in another program's config, and leaving every other byte as its user wrote it."""

import json
import re
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from depute.errors import BadInput
from depute.formats.files import parse_object

Keys = Sequence[str]

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)")
_LAST_COMMAS = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"^[ \t]+(?=\")", re.MULTILINE)


class Document(Protocol):
    """Its lines end with a bare newline."""

    text: str
    file: Path

    def values(self) -> dict[str, Any]: ...

    def set(self, keys: Keys, value: object) -> None:
        """Tables that are missing on the way are made."""

    def remove(self, keys: Keys) -> None:
        """Comments stay."""


def open_document(file: Path, text: str) -> Document:
    if file.suffix == ".toml":
        return TomlDocument(text, file)
    has_values = _blanked(_COMMENTS, text).strip()
    return JsonDocument(text if has_values else f"{text.rstrip()}\n{{}}\n".lstrip(), file)


@dataclass
class TomlDocument:
    text: str
    file: Path

    def _parsed(self) -> tomlkit.TOMLDocument:
        try:
            return tomlkit.parse(self.text)
        except TOMLKitError as error:
            raise BadInput(f"{self.file} is not valid TOML: {error}. Mend it.") from None

    def values(self) -> dict[str, Any]:
        return self._parsed().unwrap()

    def set(self, keys: Keys, value: object) -> None:
        document = self._parsed()
        table: MutableMapping[str, Any] = document
        for key in keys[:-1]:
            if key not in table and not isinstance(table, InlineTable):
                return self._append(keys, value)
            table = table.setdefault(key, tomlkit.inline_table())
        if isinstance(present := table.get(keys[-1]), list) and isinstance(value, list):
            _refill(present, value)
        else:
            table[keys[-1]] = value
        self.text = document.as_string()
        return None

    def _append(self, keys: Keys, value: object) -> None:
        """Anywhere but at the end, a table's header could take in the user's keys that follow it."""
        table = f"[{'.'.join(keys[:-1])}]\n{tomlkit.dumps({keys[-1]: value})}"
        self.text = f"{self.text.rstrip()}\n\n{table}" if self.text.strip() else table

    def remove(self, keys: Keys) -> None:
        document = self._parsed()
        table: MutableMapping[str, Any] = document
        for key in keys[:-1]:
            table = table[key]
        del table[keys[-1]]
        self.text = _with_comments_of(self.text, document.as_string()).rstrip() + "\n"


def _refill(array: list[object], items: list[object]) -> None:
    """Item by item, so that the comments among them stay."""
    for gone in [item for item in array if item not in items]:
        array.remove(gone)
    array.extend([item for item in items if item not in array])


def _with_comments_of(old_text: str, new_text: str) -> str:
    """To tomlkit, the comments above a table are part of the table before it."""
    old, new, lines = old_text.split("\n"), new_text.split("\n"), []
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "delete":
            lines += [line for line in old[old_start:old_end] if line.lstrip().startswith("#")]
        lines += new[start:end]
    return "\n".join(lines)


@dataclass(frozen=True)
class _Member:
    """Where one `"key": value` stands in the text."""

    key: str
    start: int
    value_start: int
    end: int


@dataclass
class JsonDocument:
    """JSON with comments and trailing commas, which no well-kept library edits in place."""

    text: str
    file: Path

    def values(self) -> dict[str, Any]:
        return parse_object(self._strict(), str(self.file))

    def set(self, keys: Keys, value: object) -> None:
        brace, members = self._table(keys[:-1])
        if found := _named(members, keys[-1]):
            self._splice(found.value_start, found.end, self._written(value, len(keys)))
        else:
            self._add(brace, members, keys[-1], value, len(keys))

    def remove(self, keys: Keys) -> None:
        brace, members = self._table(keys[:-1])
        found = _named(members, keys[-1])
        assert found
        plain, start = _blanked(_COMMENTS, self.text), len(self.text[: found.start].rstrip())
        has_comma = plain[found.end :].lstrip().startswith(",")
        # From the back, so that each place still holds.
        if has_comma:
            self._drop_comma(plain, found.end)
        self._cut(start, found.end)
        if not has_comma and len(members) > 1:
            self._drop_comma(plain, members[-2].end)
        if self.text[brace + 1 :].lstrip().startswith("}"):
            self._splice(brace + 1, self.text.index("}", brace), "")

    def _cut(self, start: int, end: int) -> None:
        comments = "".join(f"\n{each[1]}" for each in _COMMENTS.finditer(self.text, start, end) if each[1])
        after_comment = comments or _blanked(_COMMENTS, self.text)[start - 1] == " "
        line_goes_on = self.text[end:].partition("\n")[0].strip()
        self._splice(start, end, comments + ("\n" if after_comment and line_goes_on else ""))

    def _table(self, keys: Keys) -> tuple[int, list[_Member]]:
        """Its opening brace and its members. It is made if it is missing."""
        if not keys:
            brace = self._strict().index("{")
        elif found := _named(self._table(keys[:-1])[1], keys[-1]):
            brace = found.value_start
        else:
            self.set(keys, {})
            return self._table(keys)
        return brace, list(self._members(brace))

    def _strict(self) -> str:
        """Plain JSON, with everything in the same place."""
        return _blanked(_LAST_COMMAS, _blanked(_COMMENTS, self.text))

    def _members(self, brace: int) -> Iterator[_Member]:
        text, decode = self._strict(), json.JSONDecoder().raw_decode
        start = _skipped(text, brace + 1)
        while text[start] != "}":
            key, after_key = decode(text, start)
            value_start = _skipped(text, after_key)
            _, end = decode(text, value_start)
            yield _Member(key, start, value_start, end)
            start = _skipped(text, end)

    def _add(self, brace: int, members: Sequence[_Member], key: str, value: object, depth: int) -> None:
        """After the last member and its comments."""
        last_end = members[-1].end if members else brace + 1
        closing = self._strict().index("}", last_end)
        place = len(self.text[:closing].rstrip())
        has_comma = "," in _blanked(_COMMENTS, self.text)[last_end:closing]
        line = f"\n{self._indent * depth}{json.dumps(key)}: {self._written(value, depth)}{',' * has_comma}"
        before_closing = f"\n{self._indent * (depth - 1)}" if not members and place == closing else ""
        self._splice(place, place, line + before_closing)
        if members and not has_comma:
            self._splice(last_end, last_end, ",")

    @property
    def _indent(self) -> str:
        found = _INDENT.search(self.text)
        return found[0] if found else "  "

    def _written(self, value: object, depth: int) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        text = text.encode(errors="backslashreplace").decode()  # Half a surrogate pair stays an escape.
        return text.replace("\n", "\n" + self._indent * depth)

    def _drop_comma(self, plain: str, after: int) -> None:
        place = plain.index(",", after)
        self._splice(place, place + 1, "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


@lru_cache(maxsize=4)
def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _skipped(text: str, place: int) -> int:
    found = _BETWEEN.match(text, place)
    return found.end() if found else place


def _named(members: Sequence[_Member], key: str) -> _Member | None:
    """The last, which is the one that counts."""
    return next((member for member in reversed(members) if member.key == key), None)


def value_at(document: Document, keys: Keys) -> Any:
    value: Any = document.values()
    for depth, key in enumerate(keys):
        if not isinstance(value, Mapping):
            raise BadInput(
                f"{document.file}: {'.'.join(keys[:depth])} should be a table of settings. Mend it."
            )
        if key not in value:
            return None
        value = value[key]
    return value
