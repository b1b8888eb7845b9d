"""A folder, in which each Markdown or text file is one task."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from depute.backlog.items import Item, as_typed, check_count
from depute.backlog.markdown import FRONT_MATTER, HEADING, MARKDOWN_SUFFIXES
from depute.errors import BadInput
from depute.formats.files import read_text
from depute.request import MAX_BATCH_BYTES, MAX_TASK_BYTES

_TEXT_SUFFIXES = (".txt", ".text")
_FILE_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")


def read_folder(folder: Path) -> tuple[list[Item], list[str]]:
    """The items, and the names of all else that a person may have meant as a task."""
    entries = sorted(filter(_may_be_meant, folder.iterdir()), key=_natural_order)
    files = [entry for entry in entries if entry.is_file()]
    texts = _read_all(folder, [file for file in files if file.suffix.lower() in MARKDOWN_SUFFIXES], {})
    plain = [file for file in files if file.suffix.lower() in _TEXT_SUFFIXES]
    # A text file that a task names, such as a log, belongs to that task and is no task itself.
    named = _names_in([*texts.values(), *_tasks_put_away(entries)]) if plain else set()
    texts = _read_all(folder, [file for file in plain if not _names_in([file.name]) <= named], texts)
    items = [Item.written(str(file), _titled(texts[file], file)) for file in files if texts.get(file)]
    if not items:
        raise BadInput(f"{folder} holds no task. Write each in a .md or .txt file of its own.")
    return items, [entry.name + "/" * entry.is_dir() for entry in entries if not texts.get(entry)]


def _names_in(texts: list[str]) -> set[str]:
    """A name with spaces comes as its parts."""
    return {name for text in texts for name in _FILE_NAME.findall(text)}


def _tasks_put_away(entries: list[Path]) -> Iterator[str]:
    """A task's log must not become a task once the task itself has moved to `done/`."""
    for file in (file for entry in entries for file in entry.glob("*")):
        if file.suffix.lower() in MARKDOWN_SUFFIXES and file.is_file():
            with suppress(BadInput):  # It is no part of this backlog, so it must not stop it.
                yield read_text(file, MAX_TASK_BYTES)


def _read_all(folder: Path, files: list[Path], earlier: dict[Path, str]) -> dict[Path, str]:
    """These files' texts, and the `earlier` ones, which count towards the limits."""
    check_count(len(earlier) + len(files), str(folder))
    texts, size = dict(earlier), sum(map(len, earlier.values()))
    for file in files:
        texts[file] = as_typed(read_text(file, MAX_TASK_BYTES)).strip()
        size += len(texts[file])
        if size > MAX_BATCH_BYTES:
            raise BadInput(f"{folder} is over {MAX_BATCH_BYTES // 2**20} MiB. Split it.")
    return texts


def _may_be_meant(entry: Path) -> bool:
    return not entry.name.startswith(".") and entry.stem.lower() != "readme"


def _natural_order(file: Path) -> list[str]:
    """`2-b.md` comes before `10-a.md`."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name.casefold()), file.name]


def _titled(text: str, file: Path) -> str:
    """A task's first line is its job's title, and may become a commit's subject."""
    if FRONT_MATTER.match(text):
        return f"{file.stem}\n\n{text}"
    heading = HEADING.match(text)
    title, newline, rest = text[heading.end() if heading else 0 :].partition("\n")
    return title.replace("\u00a0", " ").rstrip() + newline + rest
