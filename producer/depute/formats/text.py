"""Making other people's text fit to show."""

import re
from collections.abc import Iterable
from typing import Any

from depute.causes import as_fact, with_cause

# Terminal controls, and the marks that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
SHORT_COMMIT_LENGTH = 10


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def printable(text: str) -> str:
    """Text that a terminal will show, and not obey."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], uncoloured(text).replace("\r\n", "\n"))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def ending(text: str, length: int) -> str:
    return text if len(text) <= length else "…" + text[1 - length :]


def one_line(text: str, length: int) -> str:
    return shortened(" ".join(text.lstrip()[: 8 * length].split()), length)


def joined(sentences: Iterable[str], separator: str = "; ", length: int = 1000) -> str:
    """Several on one line. The cause leaves out those that the line has no room for."""
    said, parts = "", list[Any]()
    for sentence in filter(None, sentences):
        if len(said) >= length:
            parts.append("…")
            said += separator
            break
        parts.append(as_fact(sentence))
        said += separator + sentence if said else sentence
    if not any(isinstance(part, dict) for part in parts):
        return one_line(said, length)
    cause = parts[0] if len(parts) == 1 else {"code": "several", "facts": {"parts": parts}}
    return with_cause(one_line(said, length), cause)


def short_commit(commit: str) -> str:
    return commit[:SHORT_COMMIT_LENGTH]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fenced(text: str, language: str = "") -> str:
    """As a block of Markdown that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, text.removesuffix("\n"), fence])
