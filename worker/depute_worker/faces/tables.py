"""Columns of text, measured in a terminal's cells, of which a wide character takes two."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from depute.formats.text import one_line, printable

GAP = "  "
LONGEST_CELL = 1000


def table(rows: Sequence[Sequence[object]], width: int | None = None, *, wrap: bool = False) -> str:
    """`None`, the unknown, shows as a dash.

    To fit a `width`, the widest columns are cut or, with `wrap`, go on below. The first names its row, and
    stays whole unless it would take half the room.
    """
    cells = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if width:
        first = min(widths[0], width // 2)
        widths = [first, *_narrowed(widths[1:], width - first - len(GAP) * len(widths[1:]))]
    lines = []
    for row in cells:
        parts = [
            wrapped(cell, room) if wrap else [cut(cell, room)] for cell, room in zip(row, widths, strict=True)
        ]
        lines += [GAP.join(map(set_cell_size, line, widths)) for line in zip_longest(*parts, fillvalue="")]
    return "\n".join(line.rstrip() for line in lines)


def cut(line: str, width: int) -> str:
    return line if cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"


def _text(cell: object) -> str:
    return "-" if cell is None else printable(one_line(str(cell), LONGEST_CELL))


def _narrowed(widths: Sequence[int], room: int) -> list[int]:
    """Columns that need no more than an even share keep their width, and the others share what is left."""
    narrowed = list(widths)
    for done, index in enumerate(sorted(range(len(widths)), key=widths.__getitem__)):
        narrowed[index] = min(widths[index], max(room // (len(widths) - done), 2))
        room -= narrowed[index]
    return narrowed


def wrapped(text: str, width: int) -> list[str]:
    """Lines that fit, broken at spaces where there are any."""
    if text.isprintable() and cell_len(text) <= width:
        return [text]
    from rich.console import Console  # Slow to import, and seldom needed.
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(Console(), width)]
