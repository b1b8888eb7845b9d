"""An agent's Markdown, laid out by rich. Nothing that the agent wrote is hidden, linked or obeyed."""

import io
import re
from collections.abc import Iterable
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.theme import Theme

from depute.formats.text import printable

#: Laying out more than this would take seconds, so it is shown as it was written.
MAX_CHARACTERS = 60_000
#: Nested any deeper, lists and quotes would leave their text no room.
MAX_DEPTH = 12
#: These would hide text, as in `List<String>`, or spell a control character, as in `&#13;`.
_NOT_MARKUP = ("html_block", "html_inline", "entity", "link", "image", "autolink", "reference")
#: The terminal's own colours, and no background, so that it suits a light one too.
_THEME = Theme({"markdown.code": "cyan", "markdown.block_quote": "italic", "markdown.h2": "bold"})
_PADDING = re.compile(r" +((?:\x1b\[0m)?)$", re.MULTILINE)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text  # Rich would centre the largest.


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding.indent(
            Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True), 2
        )


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"  # Rich would cut a long path.
            yield table


class _Answer(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = MarkdownIt().enable("table").disable(_NOT_MARKUP).parse(text)
        for block in self.parsed:
            _as_written(block.children or ())


def _as_written(tokens: Iterable[Token]) -> None:
    for token in tokens:
        if token.type == "softbreak":  # As in a chat, a line ends where its writer ended it.
            token.type = "hardbreak"
        elif token.markup in ("_", "__") and token.nesting:  # `__init__.py` is a name, not a bold word.
            token.type, token.content = "text", token.markup


def rendered(answer: str, width: int) -> str:
    """Lines of at most `width` cells. Their only escape sequences are rich's own, for colour and weight."""
    text, output = printable(answer), io.StringIO()
    markdown = _Answer(text) if len(text) <= MAX_CHARACTERS else None
    if markdown is None or any(token.level > MAX_DEPTH for token in markdown.parsed):
        return "\n".join("\n".join(chop_cells(line, width)) for line in text.expandtabs().split("\n"))
    Console(
        file=output, width=width, height=1, force_terminal=True, color_system="standard", theme=_THEME
    ).print(markdown)
    return _PADDING.sub(r"\1", output.getvalue()).strip("\n")
