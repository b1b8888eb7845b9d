"""A shell script as its commands. Nothing is expanded, and no script is too broken to read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from posixpath import basename

from depute_worker.policy.check_changed.config import TOOLS
from depute_worker.policy.check_changed.files import resolve
from depute_worker.policy.check_changed.tasks import TASK_FILES

FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
#: Words after which a program is still to come.
LAUNCHER = re.compile(
    r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl"
    r"|uvx?|poetry|pdm|pipenv|hatch|npx|coverage|run|exec|env|cross-env|time|timeout|nice"
    r"|if|then|else|do|!|\{|\w+=.*|\d+\w?|\$.*"
)

_TOKEN = re.compile(
    r"""(?P<comment>#[^\n]*)|(?P<separator>[;&|()`\n])"""
    r"""|(?:"(?:\\.|[^"\\])*+"?|'[^']*+'?|\$\([^()\n]*+\)(?=/)|[^\s;&|()`"'])++""",
    re.S,
)
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*+)"?|'([^']*+)'?""", re.S)


@dataclass(frozen=True)
class ShellCommand:
    words: list[str]
    #: The word after each option, which may be its value.
    options: dict[str, str]
    #: The words that may be run, as opposed to read: all up to the first that launches no other.
    programs: list[str]
    folder: str


def commands(script: str, folder: str) -> Iterator[ShellCommand]:
    outer_folders = []
    for words in _split(script):
        if words == ["("]:
            outer_folders.append(folder)
        elif words == [")"]:
            folder = outer_folders.pop() if outer_folders else folder
        elif words[0] in ("cd", "pushd"):
            folder = folder if "$" in words[-1] else resolve(folder, words[-1])
        else:
            yield _command(words, folder)


def _command(words: list[str], folder: str) -> ShellCommand:
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    options = {option: value for option, value in pairwise(words) if option.startswith("-")}
    for option in FOLDER_OPTIONS:
        folder = resolve(folder, options.get(option, "."))
    return ShellCommand(words, options, _programs(words), folder)


def _programs(words: list[str]) -> list[str]:
    programs = []
    for previous, word in pairwise(["", *words]):
        if word.startswith("-"):
            continue
        programs.append(word)
        name = basename(word)
        is_known = name in TOOLS or name in TASK_FILES
        is_a_value = previous.startswith("--") and not is_known and "." not in word and "/" not in word
        if not is_a_value and not LAUNCHER.fullmatch(name):
            break
    return programs


def _split(script: str) -> Iterator[list[str]]:
    """Each command's words. A parenthesis stands alone, since a `cd` ends with its subshell."""
    words: list[str] = []
    for match in _TOKEN.finditer(script.replace("\\\n", " ")):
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
