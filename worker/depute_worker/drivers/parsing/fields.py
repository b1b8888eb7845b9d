"""JSON from a CLI, read without trusting its shape: a field of the wrong type counts as absent."""

import json
import re
import tomllib
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic_core import from_json

MAX_NAME_CHARS = 500
_MAX_AMOUNT = 10**15
# Strings are matched too, and put back, so that nothing inside one is taken out.
_STRING = rb'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(_STRING + rb"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + rb"|,(?=\s*[]}])")


class Fields:
    """A JSON object. Anything else reads as an empty one."""

    __slots__ = ("raw",)

    def __init__(self, value: object = None) -> None:
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

    @classmethod
    def parse(cls, text: bytes) -> "Fields":
        try:
            return cls(from_json(text, cache_strings="keys"))
        except ValueError:
            return cls(_parse_leniently(text))

    @classmethod
    def parse_settings(cls, text: bytes) -> "Fields":
        """As people write them, with comments and a comma after the last item."""
        return cls.parse(_LAST_COMMA.sub(rb"\1", _COMMENT.sub(rb"\1", text.removeprefix(BOM_UTF8))))

    @classmethod
    def read(cls, file: Path) -> "Fields":
        """A CLI's settings file. One that is missing or unreadable sets nothing."""
        try:
            if file.suffix == ".toml":
                return cls(tomllib.loads(file.read_text(encoding="utf-8-sig", errors="replace")))
            return cls.parse_settings(file.read_bytes())
        except (OSError, tomllib.TOMLDecodeError):
            return cls()

    @classmethod
    def merged(cls, layers: Iterable[dict[str, Any]]) -> "Fields":
        """Later layers win, key by key."""
        merged: dict[str, Any] = {}
        for layer in layers:
            for key, value in layer.items():
                nested = isinstance(value, dict)
                merged[key] = cls.merged([cls(merged.get(key)).raw, value]).raw if nested else value
        return cls(merged)

    def __bool__(self) -> bool:
        return bool(self.raw)

    def __contains__(self, key: str) -> bool:
        return self.raw.get(key) is not None

    def __getitem__(self, key: str) -> "Fields":
        return Fields(self.raw.get(key))

    def text(self, key: str) -> str:
        value = self.raw.get(key)
        return value if isinstance(value, str) else ""

    def name(self, key: str) -> str:
        """An id or another short text, cut to a size that is safe to keep."""
        return self.text(key)[:MAX_NAME_CHARS]

    def flag(self, key: str) -> bool | None:
        value = self.raw.get(key)
        return value if isinstance(value, bool) else None

    def amount(self, key: str) -> float | None:
        value = self.raw.get(key)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if 0 <= value < _MAX_AMOUNT else None

    def count(self, *keys: str) -> int | None:
        """The sum of those of `keys` that are there, or `None` if none is."""
        amounts = [amount for key in keys if (amount := self.amount(key)) is not None]
        return int(sum(amounts)) if amounts else None

    def objects(self, key: str) -> list["Fields"]:
        return [Fields(item) for item in self._list(key) if isinstance(item, dict)]

    def values(self) -> list["Fields"]:
        """For an object whose keys are not known in advance."""
        return [self[key] for key in self.raw]

    def texts(self, key: str) -> list[str]:
        return [item for item in self._list(key) if isinstance(item, str)]

    def content(self, key: str = "content") -> str:
        """A field that holds either text or a list of blocks with text."""
        return self.text(key) or "\n".join(
            text for block in self.objects(key) if (text := block.text("text"))
        )

    def _list(self, key: str) -> list[object]:
        value = self.raw.get(key)
        return value if isinstance(value, list) else []


def _parse_leniently(text: bytes) -> object:
    """JavaScript cuts strings in the middle of an emoji. That must not cost a run its closing event."""
    try:
        value = json.loads(text.decode(errors="replace"))
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
