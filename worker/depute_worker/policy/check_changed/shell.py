"""A shell script as the words of its commands. Nothing is expanded, and no script is too broken to read."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<comment>#[^\n]*)|(?P<separator>[;&|()`\n])"""
    r"""|(?:"(?:\\.|[^"\\])*+"?|'[^']*+'?|\$\([^()\n]*+\)(?=/)|[^\s;&|()`"'])++""",
    re.S,
)
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*+)"?|'([^']*+)'?""", re.S)


def commands(script: str) -> Iterator[list[str]]:
    """Each simple command. A parenthesis is a command of its own, since a `cd` ends with its subshell."""
    words: list[str] = []
    for match in _TOKEN.finditer(script.replace("\\\n", " ") + "\n"):
        if match.lastgroup is None:
            words.append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", match.group()))
        elif match.lastgroup == "separator":
            if words:
                yield words
            if match.group() in "()":
                yield [match.group()]
            words = []
    if words:
        yield words
