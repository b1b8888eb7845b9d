"""Text is parsed into nodes, at a bounded cost."""

import pytest

from depute_worker.faces.web.rendering import nodes
from depute_worker.faces.web.rendering.renderer import MAX_TEXT_LENGTH


def text_of(node):
    return node if isinstance(node, str) else "".join(map(text_of, node[1:]))


def test_markdown_has_tables_lists_and_highlighted_code():
    text = "# Done\n\n| a | b |\n|---|--:|\n| 1 | `2` |\n\n3. **x**\n\n```python\nreturn 1\n```"
    heading, table, listed, code = nodes.markdown(text)
    assert heading == ["h3", "Done"]
    assert table[1][2] == ["tbody", ["tr", ["td", "1"], ["td.right", ["code", "2"]]]]
    assert listed == ["ol", 3, ["li", "", ["strong", "x"], ""]]
    assert code == ["pre", ["span.ink-keyword", "return"], " ", ["span.ink-number", "1"], "\n"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("[docs](https://example.invalid/a)", "docs (https://example.invalid/a)"),
        ("![chart](https://example.invalid/a.png)", "chart (https://example.invalid/a.png)"),
        ("<https://example.invalid>", "https://example.invalid"),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("<script>alert(1)</script> <!-- aside -->", "<script>alert(1)</script> <!-- aside -->"),
    ],
)
def test_links_images_and_html_are_text(written, shown):
    [(tag, *children)] = nodes.markdown(written)
    assert (tag, text_of([tag, *children])) == ("p", shown)
    assert {child[0] for child in children if isinstance(child, list)} <= {"span.address"}


def test_terminal_output_keeps_its_colours_and_loses_its_controls():
    printed = (
        "\x1b[1;31mFAILED\r\nstill\x1b[0m\x1b[K 10%\n\x1b]8;;http://a\x1b\\b\x1b]8;;\x1b\\ \x1b[38;5;46mok"
    )
    red = "span.ink-red.ink-bold"
    assert nodes.terminal(printed) == [
        [red, "FAILED"],
        "\n",
        [red, "still"],
        " 10%\nb ",
        ["span.ink-green", "ok"],
    ]


@pytest.mark.parametrize("name", ["a.py", "src/a.js", "Makefile", "a.md", "a.sh-session", "a.yaml"])
def test_highlighting_keeps_every_line_as_it_is(name):
    text = '\ufeff\n\nx = """a\r\n\tb"""\r# c\n\n'
    assert [text_of(["line", *line]) for line in nodes.code(text, name)] == text.split("\n")


@pytest.mark.slow
def test_text_that_costs_too_much_stays_as_written_and_the_next_is_rendered(web):
    costly = [
        {"kind": "markdown", "text": "*a **b " * 5000 + "c** d* " * 5000},  # Too deep.
        {"kind": "markdown", "text": f"[a]: /{'x' * 500}\n\n" + "[a] " * 10_000},  # Too large.
        {"kind": "code", "name": "a.js", "text": "/*a" * (MAX_TEXT_LENGTH // 3)},  # Too slow.
    ]
    assert web.post("/render", [*costly, {"kind": "markdown", "text": "a"}]) == [None] * 3 + [[["p", "a"]]]
    web.post("/render", [{"kind": "markdown", "text": "a" * (MAX_TEXT_LENGTH + 1)}], status=400)
