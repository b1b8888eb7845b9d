"""Source code as a tree of lines, nested by indentation, so that one reader serves every language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

#: Deeper lines count as this deep, which bounds every walk of the tree.
MAX_DEPTH = 30

# Every string and comment matches even if it never ends, so no text is scanned twice.
_QUOTED = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_TRIPLE_QUOTED = r'""".*?(?:"""|\Z)' + r"|'''.*?(?:'''|\Z)"
_REST = r"|(?P<newline>\n[ \t]*)|[\w$]+|\S"
_HASH_COMMENTS = re.compile(rf"(?P<comment>#[^\n]*)|(?P<string>{_TRIPLE_QUOTED}|{_QUOTED}){_REST}", re.S)
_SLASH_COMMENTS = r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
_REGEX_LITERAL = r"(?:(?<=[(,=:])|(?<=[(,=:] ))/(?:\\[^\n]|[^/\\\n])*+/?"
_JAVASCRIPT = re.compile(
    rf"{_SLASH_COMMENTS}|(?P<string>{_QUOTED}|`(?:\\.|[^`\\])*+`?|{_REGEX_LITERAL}){_REST}", re.S
)
_GO = re.compile(rf"{_SLASH_COMMENTS}|(?P<string>{_QUOTED}|`[^`]*+`?){_REST}", re.S)
_RUST = re.compile(
    rf"""{_SLASH_COMMENTS}|(?P<string>r#+".*?(?:"#|\Z)|"(?:\\.|[^"\\])*+"?|'\\?.'){_REST}""", re.S
)
LANGUAGES = {"py": _HASH_COMMENTS, "go": _GO, "rs": _RUST} | dict.fromkeys(
    ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"], _JAVASCRIPT
)
_TOKENS = LANGUAGES | dict.fromkeys(["json", "jsonc", "json5"], _JAVASCRIPT)

_WORD = re.compile(r"\w+")


@dataclass(eq=False)
class Block:
    """A line and the lines indented under it."""

    indent: int
    #: Without comments. A string is one token, in double quotes however it was written.
    tokens: list[str] = field(default_factory=list)
    children: list["Block"] = field(default_factory=list)
    #: The decorators or attributes above it.
    marks: list["Block"] = field(default_factory=list)

    @cached_property
    def code(self) -> str:
        """The line with its strings emptied, and a space between tokens."""
        return " ".join('""' if token[0] == '"' else token for token in self.tokens)

    def walk(self) -> Iterator["Block"]:
        """All of its lines, in the order of the source."""
        waiting = [self]
        while waiting:
            block = waiting.pop()
            for mark in block.marks:
                yield from mark.walk()
            yield block
            waiting.extend(reversed(block.children))

    def all_tokens(self) -> list[str]:
        return [token for line in self.walk() for token in line.tokens]

    def words(self) -> tuple[str, ...]:
        return words_of(self.all_tokens())


def words_of(tokens: list[str]) -> tuple[str, ...]:
    """What is left when layout and punctuation are taken away."""
    return tuple(_WORD.findall(" ".join(tokens)))


def suffix(path: str) -> str:
    return path.rpartition(".")[2]


def outline(path: str, text: str) -> Block:
    """The tree of a file. An unknown language is taken to have `#` comments."""
    root = Block(indent=-1)
    open_blocks = [root]
    for line in _lines(_TOKENS.get(suffix(path), _HASH_COMMENTS), text):
        # A bracket at the start of a line belongs to the block above, at the same indentation.
        continues = line.tokens[0] in (")", "]", "}") or line.tokens == ["{"]
        while open_blocks[-1].indent >= line.indent + continues:
            open_blocks.pop()
        siblings = open_blocks[-1].children
        if siblings and _is_mark(siblings[-1]):
            above = siblings.pop()
            line.marks, above.marks = above.marks, []
            line.marks.append(above)
        siblings.append(line)
        if not continues and len(open_blocks) < MAX_DEPTH:
            open_blocks.append(line)
    return root


def _is_mark(line: Block) -> bool:
    return line.tokens[0] == "@" or (line.tokens[:2] == ["#", "["] and line.tokens[-1] == "]")


def _lines(language: re.Pattern[str], text: str) -> list[Block]:
    lines = []
    for match in language.finditer("\n" + text):
        token = match.group()
        if match.lastgroup == "newline":
            lines.append(Block(indent=len(token[1:].expandtabs())))
        elif match.lastgroup == "string":
            lines[-1].tokens.append('"' + token.strip("\"'`") + '"')
        elif match.lastgroup != "comment":
            lines[-1].tokens.append(token)
    return [line for line in lines if line.tokens]
