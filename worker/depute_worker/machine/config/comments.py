"""The comments that tomlkit would lose or misplace: those of a list or a removed key, and above a section."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import tomlkit
from tomlkit.items import Array

_HEADER = r"[ \t]*\[[\w.\"' -]+\][ \t]*(?:#.*)?$"
_COMMENT = r"[ \t]*#.*\n"
#: The comments directly above a header; or above it and set apart from the section before by a blank line.
_INTRODUCED = re.compile(
    rf"^((?<=\n\n)(?:{_COMMENT}\n*)+|(?:{_COMMENT})+)({_HEADER})",
    re.MULTILINE,
)
#: TOML's four kinds of string, in which a `#` starts no comment.
_TEXT = "|".join([r'"""(?s:\\.|.)*?"{3,5}', "'''(?s:.)*?'{3,5}", r'"(?:\\.|[^"\\])*"', "'[^']*'"])
_TOKEN = re.compile(rf"(?P<text>{_TEXT})|(?P<comment>#.*)|\n")


def keeping_introductions(text: str, edit: Callable[[str], str]) -> str:
    """To tomlkit a section's introduction is the end of the one before, so it is taken out for the edit."""
    above = {header: comments for comments, header in _INTRODUCED.findall(text)}
    edited = edit(_INTRODUCED.sub(r"\2", text))
    return re.sub(f"^{_HEADER}", lambda header: above.get(header[0], "") + header[0], edited, flags=re.M)


def is_commented_list(value: object) -> bool:
    return isinstance(value, Array) and any(_comments(value))


def with_comments_of(old: Array, new: list[Any]) -> Array:
    """`new`, ready to replace `old`. Each comment follows its entry, and the others go to the list's end."""
    above, beside, loose = _comments(old)
    lines = []
    for entry in new:
        lines += above.pop(str(entry), [])
        lines.append(f"{tomlkit.item(entry).as_string()}, {beside.pop(str(entry), '')}".rstrip())
    lines += [comment for comments in above.values() for comment in comments] + [*beside.values(), *loose]
    return tomlkit.array("[\n" + "".join(f"    {line}\n" for line in lines) + "]")


def with_comments_left(old: str, new: str) -> str:
    """`new` is the text `old` less one key. That key's comments are put where it stood."""
    lines = zip(old.splitlines(keepends=True), new.splitlines(keepends=True), strict=False)
    start = sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], lines))
    lost = Counter(_all_comments(old)) - Counter(_all_comments(new))
    return new[:start] + "".join(f"{comment}\n" for comment in lost.elements()) + new[start:]


def _all_comments(text: str) -> list[str]:
    return [token["comment"] for token in _TOKEN.finditer(text) if token["comment"]]


def _comments(array: Array) -> tuple[dict[str, list[str]], dict[str, str], list[str]]:
    """Those above each entry, those beside each, and those after the last."""
    above: dict[str, list[str]] = {}
    beside: dict[str, str] = {}
    waiting: list[str] = []
    on_this_line = None
    for token in _TOKEN.finditer(array.as_string()):
        if token["text"]:
            on_this_line = str(tomlkit.value(token["text"]))
            if waiting:
                above.setdefault(on_this_line, []).extend(waiting)
            waiting = []
        elif not token["comment"]:
            on_this_line = None
        elif on_this_line is None or on_this_line in beside:
            waiting.append(token["comment"])
        else:
            beside[on_this_line] = token["comment"]
    return above, beside, waiting
