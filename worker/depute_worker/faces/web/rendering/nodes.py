"""Parsing text into nodes. A node is a string, or a list of a selector and its children, as `h` takes them.

Selectors come from the tables here and never from the text. No node has an address: a link or an image
becomes its words, with the address after them as text.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound
from rich.ansi import AnsiDecoder
from rich.color import Color, ColorSystem
from rich.console import Console
from rich.style import Style

from depute.formats.text import printable, shortened

Node = str | list[Any]
#: Text, and the classes that colour it.
Piece = tuple[str, str]

#: One definition can give its address to any number of links.
ADDRESS_LENGTH = 500
#: The first that a token belongs to counts.
TOKEN_CLASSES = {
    Token.Comment.Preproc: "keyword",
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Builtin: "number",
    Token.Name.Attribute: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Name.Tag: "name",
    Token.Generic.Inserted: "green",
    Token.Generic.Deleted: "red",
    Token.Generic.Heading: "name",
    Token.Generic.Subheading: "name",
    Token.Generic.Prompt: "comment",
}
#: By their number. Black and white would each vanish in one theme.
TERMINAL_COLOURS = ("", "red", "green", "yellow", "blue", "magenta", "cyan", "")
#: The page's own headings are above any in an answer.
HEADINGS = {"h1": "h3", "h2": "h4", "h3": "h5", "h4": "h6", "h5": "h6", "h6": "h6"}
ALIGNMENTS = {"text-align:center": ".centre", "text-align:right": ".right"}

_MARKDOWN = MarkdownIt("js-default")  # With tables, and with HTML left as text.
_CONSOLE = Console()


def _spans(pieces: Iterable[Piece]) -> list[Node]:
    nodes: list[Node] = []
    for classes, run in groupby(pieces, key=lambda piece: piece[1]):
        text = "".join(text for text, _ in run)
        nodes.append([f"span{classes}", text] if classes else text)
    return nodes


def _lexed(text: str, lexer: Any) -> list[Piece]:
    """Pygments' `get_tokens` would change the ends of lines, and a diff has to keep them."""
    classes: dict[Any, str] = {}
    pieces = []
    for _, token, value in lexer.get_tokens_unprocessed(text):
        if token not in classes:
            classes[token] = next(
                (f".ink-{name}" for kind, name in TOKEN_CLASSES.items() if token in kind), ""
            )
        pieces.append((value, classes[token]))
    is_faithful = "".join(value for value, _ in pieces) == text
    return pieces if is_faithful else [(text, "")]


def code(text: str, file_name: str) -> list[Node] | None:
    """The nodes of each line. `None` if the language is unknown."""
    try:
        lexer = get_lexer_for_filename(file_name)
    except ClassNotFound:
        return None
    lines: list[list[Piece]] = [[]]
    for value, classes in _lexed(f"{text}\n", lexer):
        first, *others = value.split("\n")
        lines[-1].append((first, classes))
        lines += [[(other, classes)] for other in others]
    return [_spans(piece for piece in line if piece[0]) for line in lines[:-1]]


def _colour_name(colour: Color | None) -> str:
    number = colour and colour.downgrade(ColorSystem.STANDARD).number
    return TERMINAL_COLOURS[(number or 0) % len(TERMINAL_COLOURS)]


def _style_classes(style: Style) -> str:
    behind = _colour_name(style.bgcolor)
    names = {
        behind or _colour_name(style.color): True,
        "filled": behind or style.reverse,
        "bold": style.bold,
        "dim": style.dim,
        "underline": style.underline,
    }
    return "".join(f".ink-{name}" for name, is_set in names.items() if name and is_set)


def terminal(text: str) -> list[Node]:
    decoder = AnsiDecoder()
    pieces: list[Piece] = []
    for line in text.split("\n"):
        for segment in decoder.decode_line(line.rstrip("\r")).render(_CONSOLE):
            pieces.append((printable(segment.text), _style_classes(segment.style or Style())))
        pieces.append(("\n", ""))
    return _spans(pieces[:-1])


def _code_block(node: SyntaxTreeNode) -> Node:
    pieces = [(node.content, "")]
    with suppress(ClassNotFound):
        pieces = _lexed(node.content, get_lexer_by_name(node.info.strip().partition(" ")[0]))
    return ["pre", *_spans(pieces)]


def _with_address(node: SyntaxTreeNode, address: object) -> list[Node]:
    if node.markup == "autolink":
        return _children(node)
    readable = _MARKDOWN.normalizeLinkText(shortened(str(address), ADDRESS_LENGTH))
    return [*_children(node), ["span.address", f" ({printable(readable)})"]]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak":
            return [["br"]]
        case "code_inline":
            return [["code", node.content]]
        case "fence" | "code_block":
            return [_code_block(node)]
        case "link":
            return _with_address(node, node.attrs["href"])
        case "image":
            return _with_address(node, node.attrs["src"])
        case "heading":
            return [[HEADINGS[node.tag], *_children(node)]]
        case "ordered_list":
            return [["ol", node.attrs.get("start", 1), *_children(node)]]
        case "table":
            return [["div.scroller", ["table", *_children(node)]]]
        case "th" | "td":
            return [[node.tag + ALIGNMENTS.get(str(node.attrs.get("style")), ""), *_children(node)]]
        case _ if node.type == "inline" or node.hidden:
            return _children(node)
        case _:
            return [[node.tag, *_children(node)]]


def _children(node: SyntaxTreeNode) -> list[Node]:
    return [made for child in node.children for made in _nodes(child)]


def markdown(text: str) -> list[Node]:
    return _children(SyntaxTreeNode(_MARKDOWN.parse(printable(text))))
