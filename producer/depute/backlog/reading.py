"""Finding out which form a backlog has, and reading the simplest: plain lines."""

import os
import re
from pathlib import Path

from depute.backlog.folder import read_folder
from depute.backlog.items import Backlog, Item, as_typed, check_count
from depute.backlog.markdown import BULLET, HEADING, MARKDOWN_SUFFIXES, read_list
from depute.backlog.objects import read_array, read_json_lines
from depute.errors import BadInput
from depute.formats.files import STDIN, decode_text, read_bytes
from depute.request import MAX_BATCH_BYTES

MAX_LINES = 200_000
_JSON = (".json", ".jsonl", ".ndjson")
#: Any file has lines, and a script or a table that is named by mistake must not become a job for each.
_PLAIN = ("", ".txt", ".text", ".list", ".todo")

_OBJECT = re.compile(r"\s*\{")
#: `[bug] Fix it` and `[ ] Fix it` are tasks.
_ARRAY = re.compile(r"""\s*\[\s*(?:[{\["']|\]?\s*\Z)""")
#: A JSON line, or what is left of one that has lost its start or its end.
_JSON_LINE = re.compile(r"""\s*\{|.*["']task["']\s*:|[^{]*\},?\s*$""", re.IGNORECASE)


def read_backlog(source: str | os.PathLike[str]) -> Backlog:
    """From a file, a folder, or `-` for standard input."""
    if not source:  # As from a variable that is not set. It must not mean the current folder.
        raise BadInput("The backlog's name is empty. Give a file, a folder, or - for stdin.")
    path, name = Path(source), "stdin" if source == STDIN else os.fspath(source)
    piped = source == STDIN or not (os.path.isfile(path) or os.path.isdir(path))
    whole_path = os.path.realpath(STDIN if piped else path)
    if source != STDIN and os.path.isdir(path):
        items, skipped = read_folder(path)
        return Backlog(whole_path, items, skipped=skipped)
    text = _text_of(None if source == STDIN else path, name)
    suffix = path.suffix.lower()
    if suffix not in MARKDOWN_SUFFIXES and _ARRAY.match(text):
        return Backlog(whole_path, read_array(text, name), piped=piped)  # Empty, it says "no open issue".
    items, passed_over = _read_lines(text, name, suffix)
    if not items:
        raise BadInput(
            f'{name} holds no task. Write a list, with a line such as "- Add CSV export" for each.'
        )
    return Backlog(whole_path, items, passed_over, piped)


def _text_of(path: Path | None, name: str) -> str:
    """Lines are counted first, since each that is parsed costs far more than its bytes."""
    data = read_bytes(path, MAX_BATCH_BYTES)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise BadInput(f"{name} is too long: a backlog has at most {MAX_LINES:,} lines. Split it.")
    return as_typed(decode_text(data, name))


def _read_lines(text: str, name: str, suffix: str) -> tuple[list[Item], list[int]]:
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if not lines:
        return [], []
    if _is_list(list(lines.values()), name, suffix):
        return read_list(text, name)
    check_count(len(lines), name)
    placed = [(f"{name}, line {number}", line) for number, line in lines.items()]
    if suffix in _JSON or any(map(_JSON_LINE.match, lines.values())):
        return read_json_lines(placed), []
    if suffix not in _PLAIN:
        raise BadInput(f"{name} is neither JSON nor a Markdown list. If each line is a task, name it .txt.")
    items = (Item.written(place, line.strip()) for place, line in placed if not HEADING.match(line))
    # A line with no word in it, such as a horizontal rule or an empty checkbox, is no task.
    return [item for item in items if re.search(r"\w", item.request["task"])], []


def _is_list(lines: list[str], name: str, suffix: str) -> bool:
    if suffix in _JSON or _OBJECT.match(lines[0]):
        return False
    if suffix in MARKDOWN_SUFFIXES:
        return True
    items = sum(1 for line in lines if BULLET.match(line))
    prose = [line for line in lines if not (BULLET.match(line) or HEADING.match(line) or line[0].isspace())]
    if suffix not in _PLAIN or not items or any(map(_JSON_LINE.match, prose)):
        return False
    if len(prose) > items:
        raise BadInput(
            f"{name} mixes a list with plain lines, so it is unclear which are tasks. Start each task"
            ' with "- ", or none. In a file whose name ends in .md, only the list counts.'
        )
    return True
