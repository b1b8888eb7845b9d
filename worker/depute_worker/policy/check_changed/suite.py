"""The tests in a file: what each asserts, and what keeps it from running."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from depute_worker.policy.check_changed.outline import LANGUAGES, Block, outline, suffix, words_of

_TEST_NAME = re.compile(r"(^|/)(test[^/]*\.py|test(-[^/]*)?\.\w+|[^/]*[._-](tests?|spec)\.\w+)$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|testing|specs?|__tests__|unittests?)/")
_NOT_THE_PROJECTS = re.compile(r"(^|/)(node_modules|vendor|third_party|site-packages|testdata)/")

# These read `Block.code`, which has a space between tokens.
_DEFINITION = re.compile(
    r"(?:(?:export|pub|async) )*(?:(?:def|fn|function|func(?: \( [^()]*\))?) (\w+)"
    r"|(?:const|let|var) (\w+) = (?:async )?(?:function|\())"
)
_TEST_CALL = re.compile(
    r"(?:await )?(?:QUnit \. )?[xf]?(?:it|test|specify)(?: \. (?!describe)\w+)* (?:\(|\"\")"
)
_TEST_ATTRIBUTE = re.compile(r"# \[ (?:\w+ : : )?\w*test\b")
_ASSERTING_NAME = r"(?:_?assert\w*+|Assert\w*+|expect[A-Z]\w*+)"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_ASSERTION = _any_of(
    r"(?:^|[:;{>] )(?:assert|raise AssertionError)\b",
    rf"(?<!def )(?<!func )(?<!function )\b{_ASSERTING_NAME}(?: \. \w+| !)? [(<]",
    r"(?<!\. )\b(?:expect|require(?= \.))(?: \. \w+)? \(",  # jest, chai and testify
    r"\. expect \( \d|\bshould [.(]",  # supertest and should.js
    r"\b(?:raises|warns|fail|failUnless\w*|failIf\w*|Check) \(",
    r"\b[tb] \. (?:Error|Fatal|Fail|not|true|false)\w* \(",  # Go and ava
    r"(?:^|\bt \. )(?:is|ok|throws|rejects|match|same|\w*[eE]qual) \(",  # tap and node:assert
)
_RUNNER = r"(?:it|test|describe|suite|context)"
_SKIP = _any_of(
    r"^@ [\w. ]*?\b(?:skip|xfail|expectedFailure)|\bmark \. (?:skip|xfail)|^__test__ = False",
    r"\b(?:pytest|self|this|t|c|ctx|context) \. (?:[sS]kip\w*|xfail|todo|importorskip) \(",
    r"\braise (?:\w+ \. )?SkipTest",
    rf"^{_RUNNER}(?: \. \w+)*? \. (?:skip\w*|todo|fail\w*|fixme|runIf)\b|^x{_RUNNER} [(.]",
    rf'^{_RUNNER} \( "" , \{{[^}}]*? (?:skip|todo) : (?!false)',
    r"^# \[ (?:ignore|should_panic|cfg \( any \( \))",
    r"^if (?:\( )?(?:False|false|0) [:){]",
)
_EARLY_EXIT = re.compile(r"(?:process|sys|os) \. [eE]xit \( (?:0 )?\)")
_UNCOLLECTED_CLASS = re.compile(r"class (?!Test)\w+ :")
#: How a line starts that applies to the tests beside it.
_SET_UP = re.compile(
    r"(?:pytestmark|pytest|raise|__test__|TestMain|before(?:Each|All)?"
    r"|set_?up_?(?:class|module|method|function|suite|test)?)\b",
    re.I,
)
_FOCUS = re.compile(rf'{_RUNNER} \. only\b|f(?:it|describe) \( ""')
_BUILD_TAG = re.compile(r"^//(?:go:build| \+build) ", re.M)
_CASES = r" \w*(?i:tests|cases) (?:: )?= "
#: Each ends at the bracket that opens the rows.
_TABLE = _any_of(
    r' parametrize \( (?:""|[(\[](?: ""| ,)*+ [)\]]) , [(\[]| each \( \[',
    rf" \] struct \{{[^{{}}]*+\}} \{{|{_CASES}\[(?: \. \. \.)? \] (?!struct)\w+ \{{",  # Go
    rf"{_CASES}\[(?!(?: \. \. \.)? \] \w+ \{{)",
)
_LOOP = re.compile(r"for |.*\bforEach \(")
_CONSTANT = re.compile(r"(?:_?assert\w*|self|expect|to\w*|ok|[tT]rue|1)")


@dataclass(frozen=True, eq=False)
class Function:
    """A test, a helper, or, with no name, what a file does outside of both."""

    path: str
    name: str
    is_test: bool
    #: All but its name.
    words: tuple[str, ...]
    #: The words of each.
    assertions: list[str]
    #: How many rows each of its tables has, of those that are written out.
    tables: list[int]
    #: Whether one assertion may stand for many, through a table or a loop.
    repeats: bool
    #: How many things keep it from running or from failing: its own, its group's and its file's.
    skips: int
    #: Whether it, or its group, asks to run alone.
    focused: bool

    @property
    def named_as_assertion(self) -> bool:
        return bool(re.fullmatch(_ASSERTING_NAME, self.name))


def may_hold_tests(path: str) -> bool:
    if suffix(path) not in LANGUAGES or _NOT_THE_PROJECTS.search(path):
        return False
    if suffix(path) == "go":
        return named_as_test(path)
    return suffix(path) == "rs" or named_as_test(path) or bool(_TEST_FOLDER.search(path))


def holds_tests(path: str, text: str) -> bool:
    found = functions(path, text) if may_hold_tests(path) else []
    return any(function.is_test or (function.assertions and named_as_test(path)) for function in found)


def named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.search(path))


def functions(path: str, text: str) -> list[Function]:
    root = outline(path, text)
    loose: list[Block] = []
    skips = len(_BUILD_TAG.findall(text))
    found = list(_functions_in(path, root, loose, skips, focused=False))
    if suffix(path) == "rs" and not _TEST_FOLDER.search(path):
        return [function for function in found if function.is_test]  # The rest is the product.
    # Alone, the loose lines are a script that tests. Beside functions, they are only their set-up.
    exits = 0 if any(function.is_test for function in found) else sum(map(_skips_its_group, root.children))
    return [*found, _function(path, "", False, Block(-1, children=loose), exits, focused=False)]


def _functions_in(
    path: str, group: Block, loose: list[Block], skips: int, focused: bool
) -> Iterator[Function]:
    skips += sum(_skips_its_group(line) for line in group.children)
    for block in group.children:
        name, is_test = _name(block)
        head = [line.code for mark in block.marks for line in mark.walk()] + [block.code]
        block_focused = focused or bool(_FOCUS.match(block.code))
        if name:
            yield _function(path, name, is_test, block, skips if is_test else 0, block_focused)
        elif _ASSERTION.search(block.code):
            loose.append(block)
        else:
            loose.append(Block(block.indent, block.tokens))
            own_skips = sum(bool(_SKIP.search(code) or _UNCOLLECTED_CLASS.match(code)) for code in head)
            yield from _functions_in(path, block, loose, skips + own_skips, block_focused)


def _skips_its_group(line: Block) -> bool:
    """Such as `pytestmark = pytest.mark.skip`, a `setUp` that skips, or an exit before the tests."""
    if not _SET_UP.match(_name(line)[0] or line.code):
        return bool(_EARLY_EXIT.match(line.code))
    return any(_SKIP.search(part.code) or _EARLY_EXIT.match(part.code) for part in line.walk())


def _name(block: Block) -> tuple[str, bool]:
    """The name of the function that starts here, if one does, and whether that is a test."""
    definition = _DEFINITION.match(block.code)
    if definition:
        name = definition[1] or definition[2]
        if "fn" in block.tokens:
            return name, any(_TEST_ATTRIBUTE.match(mark.code) for mark in block.marks)
        is_fixture = any("fixture" in mark.tokens for mark in block.marks)
        is_named = re.match(r"test|Test(?!Main$)|Example|Fuzz", name)
        return name, bool(is_named) and not is_fixture and block.tokens[0] in ("def", "async", "func")
    if _TEST_CALL.match(block.code):
        return next((token for token in block.all_tokens() if token[0] == '"'), "a test"), True
    return "", False


def _function(path: str, name: str, is_test: bool, block: Block, skips: int, focused: bool) -> Function:
    reachable = list(takewhile(lambda line: line.code not in ("return", "return ;"), block.children))
    lines = list(Block(block.indent, block.tokens, reachable, block.marks).walk())
    assertions = []
    for line in lines:
        count = len(_ASSERTION.findall(line.code))
        words = Block(line.indent, line.tokens, line.children).words() if count else ()
        if not all(_CONSTANT.fullmatch(word) for word in words):
            assertions += [" ".join(words)] * count
    skips += sum(bool(_SKIP.search(line.code)) for line in lines)
    code = " ".join(line.code for line in lines)
    body = words_of([token for token in block.all_tokens() if token != name])
    loops = (line for line in lines if _LOOP.match(line.code))
    repeats = " parametrize (" in code or " . each " in code or any(map(_asserts, loops))
    tables = [_rows(table) for table in _TABLE.split(code)[1:]]
    return Function(path, name, is_test, body, assertions, tables, repeats, skips, focused)


def _asserts(block: Block) -> bool:
    return any(_ASSERTION.search(line.code) for line in block.walk())


def _rows(code: str) -> int:
    """The number of items before the bracket that closes a list."""
    rows, depth, in_row = 0, 0, False
    for token in code.split():
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            break
        rows += not in_row
        in_row = depth > 0 or token != ","
    return rows
