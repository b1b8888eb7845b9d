"""A patch as coloured lines of a screen: a heading for each file, line numbers, and long lines folded."""

import re
from collections.abc import Iterator, Sequence

import click
from rich.cells import cell_len, chop_cells

from depute.formats.text import counted, printable
from depute_worker.faces.patches import new_name, split_patch
from depute_worker.faces.tables import cut

#: Past these, a line of the screen says how much is left out.
MAX_LINES_OF_FILE = 3000
MAX_LINES = 30_000
MAX_LINE_LENGTH = 2000
TAB = 4

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)", re.DOTALL)
_COLOURS = {"+": "green", "-": "red"}
#: What git says before a file's lines that a reader wants, and how to say it.
_REMARKS = {
    "new file mode 100644": "new",
    "new file mode 100755": "new, executable",
    "new file mode 120000": "new symlink",
    "deleted file mode": "deleted",
    "rename from ": "renamed",
    "new mode 100755": "now executable",
    "new mode 100644": "no longer executable",
    "GIT binary patch": "binary",
    "Binary files ": "binary",
}


def patch_sections(patch: bytes, width: int, way_on: str) -> Iterator[tuple[str, list[str]]]:
    """Each file's name and its lines. `way_on` is the command that shows what is left out."""
    room, parts = MAX_LINES, split_patch(patch)
    for done, part in enumerate(parts):
        if room <= 0:
            yield "", ["", _left_out(f"{counted(len(parts) - done, 'more file')}: {way_on}", width)]
            return
        header, found, rest = part.partition(b"\n@@ ")
        *lines, more = (b"@@ " + rest if found else b"").split(b"\n", MAX_LINES_OF_FILE)
        name = _visible(new_name(part))
        shown = [
            *_heading(name, header, width),
            *_hunks([ln.decode(errors="replace") for ln in lines], width),
        ]
        if more:
            left = counted(more.count(b"\n"), "more line")
            shown.append(_left_out(f"{left}: {way_on}", width))
        room -= len(shown)
        yield name, [*shown, ""]


def _left_out(what: str, width: int) -> str:
    return click.style(cut(f"… {what}", width), fg="yellow")


def _visible(text: str) -> str:
    """Unlike in an answer, a colour code in a file is content."""
    return printable(text.replace("\x1b", "\\x1b").replace("\n", "\\n")).expandtabs(TAB)


def _heading(name: str, header: bytes, width: int) -> Iterator[str]:
    said = [words for start, words in _REMARKS.items() if f"\n{start}".encode() in header]
    title = f"── {name} " + (f"({', '.join(said)}) " if said else "")
    for line in chop_cells(title + "─" * (width - cell_len(title)), width):
        yield click.style(line, bold=True)


def _hunks(lines: Sequence[str], width: int) -> Iterator[str]:
    """A removed line has its old number, and any other its new one."""
    old = new = 0
    counterparts = _counterparts(lines)
    for index, line in enumerate(lines):
        sign, hunk = line[:1], _HUNK.match(line)
        if hunk:
            old, new = int(hunk[1]), int(hunk[2])
            if index or hunk[3]:
                yield click.style(cut(f"    ⋮  {_visible(hunk[3])}", width), fg="cyan")
        elif sign == "\\":
            yield click.style(cut("       (no newline at the end)", width), dim=True)
        else:
            yield from _line(old if sign == "-" else new, line, counterparts.get(index, ""), width)
            old, new = old + (sign != "+"), new + (sign != "-")


def _counterparts(lines: Sequence[str]) -> dict[int, str]:
    """Where lines are replaced by as many others, each one's other version, by its index."""
    found = {}
    for run in re.finditer(r"(-+)(\++)", "".join(line[:1] or " " for line in lines)):
        if len(run[1]) == len(run[2]):
            for removed, added in zip(range(*run.span(1)), range(*run.span(2)), strict=True):
                found[removed], found[added] = lines[added], lines[removed]
    return found


def _content(line: str) -> str:
    sign, text = line[:1], line[1:]
    if text.endswith("\r"):  # Or a change of line endings would look like no change.
        text = text[:-1] + ("␍" if sign in _COLOURS else "")
    return _visible(text[:MAX_LINE_LENGTH])


def _alike(text: str, other: str) -> int:
    """How many characters both begin with."""
    unlike = (index for index, (one, two) in enumerate(zip(text, other, strict=False)) if one != two)
    return next(unlike, min(len(text), len(other)))


def _differing(text: str, other: str) -> tuple[int, int]:
    """Where `text` differs from its other version. Nowhere, if the two have too little in common to help."""
    start = _alike(text, other)
    end = len(text) - _alike(text[start:][::-1], other[start:][::-1])
    return (start, end) if end - start <= len(text.strip()) * 2 // 3 else (0, 0)


def _line(number: int, line: str, counterpart: str, width: int) -> Iterator[str]:
    gutter, text, colour = f"{number:5} ", _content(line), _COLOURS.get(line[:1])
    start, end = _differing(text, _content(counterpart)) if counterpart else (0, 0)
    margin, sign = gutter, line[:1]
    for piece in _folded(text, max(width - len(gutter) - 1, 2)):
        changed = piece[start:end] and click.style(piece[start:end], fg=colour, reverse=True)
        after = piece[end:] and click.style(piece[end:], fg=colour)
        yield click.style(margin, dim=True) + click.style(sign + piece[:start], fg=colour) + changed + after
        start, end = max(start - len(piece), 0), max(end - len(piece), 0)
        margin, sign = "↪ ".rjust(len(gutter)), " "
    if len(line[1:]) > MAX_LINE_LENGTH:
        yield _left_out(f"{counted(len(line[1:]) - MAX_LINE_LENGTH, 'more character')} on that line", width)


def _folded(text: str, width: int) -> Iterator[str]:
    """After a space, if one is near the edge. Every character is kept, since in code a space can matter."""
    while cell_len(text) > width:
        piece = chop_cells(text, width)[0]
        end = piece.rfind(" ", len(piece) * 2 // 3) + 1 or len(piece)
        yield text[:end]
        text = text[end:]
    yield text
