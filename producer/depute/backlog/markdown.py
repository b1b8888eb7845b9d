"""A Markdown list. The parser says where each item is, and the task is the item's own source."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from depute.backlog.items import Item, check_count, check_parsable
from depute.errors import BadInput

MARKDOWN_SUFFIXES = (".md", ".markdown")
HEADING = re.compile(r"\s*#+(?:\s+|$)")
BULLET = re.compile(r"[ \t]*(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|$)")
#: Its `key: value` lines tell it from a list between two rules.
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n[\w-]+:.*?\n(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
#: Meant as an item, yet Markdown reads it as more of the item above, or as prose.
_MISTYPED = re.compile(r"[-*+]?\[[ xX]\]\s|-[^\W\d]|[•–—]\s|\d+[.)](?:\s|[^\W\d])")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_NEVER_TASKS = ("heading_open", "hr", "html_block")
#: A line that is indented this much further than an item belongs to it.
_NESTED = 2


@dataclass
class _Block:
    """An item of an outermost list, or anything else that stands at the top level."""

    kind: str
    start: int
    end: int

    @property
    def is_item(self) -> bool:
        return self.kind == "list_item_open"


def read_list(text: str, name: str) -> tuple[list[Item], list[int]]:
    """The items, and the lines at which other text starts."""
    check_parsable(text, name)
    front = FRONT_MATTER.match(text)
    if front and "\n- [ ] " not in front[0]:
        text = "\n" * front[0].count("\n") + text[front.end() :]
    lines = textwrap.dedent(text).split("\n")
    blocks = _with_indented_lines(_blocks(lines), lines)
    check_count(sum(block.is_item for block in blocks), name)
    items, passed_over = [], []
    for block in blocks:
        if block.is_item or block.kind == "paragraph_open":
            _refuse_mistyped(block, lines, name)
        elif block.kind == "html_block":
            _refuse_swallowed(block, lines, name)
        if block.is_item:
            item = Item.written(f"{name}, line {block.start + 1}", _source(block, lines))
            items += [item] if item.request["task"] else []
        elif block.kind not in _NEVER_TASKS:
            passed_over.append(block.start + 1)
    return items, passed_over


def _blocks(lines: list[str]) -> Iterator[_Block]:
    from markdown_it import MarkdownIt  # Slow to import, and only a backlog needs it.

    for token in MarkdownIt().disable("inline").parse("\n".join(lines)):
        outermost = token.level == (1 if token.type == "list_item_open" else 0)
        if token.map and outermost and not token.type.endswith("list_open"):
            yield _Block(token.type, *token.map)


def _with_indented_lines(blocks: Iterator[_Block], lines: list[str]) -> list[_Block]:
    """Markdown ends `1. item` at a line indented by two spaces. People do not."""
    joined: list[_Block] = []
    for block in blocks:
        last = joined[-1] if joined else None
        if last and last.is_item and _indent(lines[block.start]) >= _indent(lines[last.start]) + _NESTED:
            last.end = block.end
        else:
            joined.append(block)
    return joined


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(4))


def _refuse_mistyped(block: _Block, lines: list[str], name: str) -> None:
    for index in range(block.start + block.is_item, block.end):
        if _MISTYPED.match(lines[index]):
            raise BadInput(
                f'{name}, line {index + 1}: Markdown does not read this as an item. Start it with "- ",'
                " put a blank line before it, or indent it to make it part of the item above."
            )


def _refuse_swallowed(block: _Block, lines: list[str], name: str) -> None:
    """HTML takes every line up to a blank one, and a comment that is never closed takes all the rest."""
    html, end, rest = "\n".join(lines[block.start : block.end]).rpartition("-->")
    uncommented = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), html + end) + rest
    for index, line in enumerate(uncommented.split("\n"), block.start):
        bullet = BULLET.match(line)
        if bullet and not Item.written("", line[bullet.end() :]).done:
            raise BadInput(
                f"{name}, line {index + 1}: Markdown reads this item as part of the HTML at line"
                f" {block.start + 1}. Put a blank line before the item, or close the comment."
            )


def _source(block: _Block, lines: list[str]) -> str:
    first, *rest = lines[block.start : block.end]
    return "\n".join([BULLET.sub("", first, count=1).rstrip(), textwrap.dedent("\n".join(rest))]).strip()
