"""Reading a backlog in each of its forms, as people write and save it."""

import json

import pytest

from depute import BadInput
from depute.backlog.reading import read_backlog

ISSUES = [
    {
        "number": 7,
        "title": "Add export ",
        "body": "As CSV.\r\n\r\n- [x] agreed\r\n",
        "labels": [{"name": "x"}],
    },
    {"number": 9.0, "title": "Fix café", "body": ""},
    {"number": 3, "title": "Old", "body": None, "state": "CLOSED"},
]
#: Each file's text, and its open tasks.
FORMS = {
    "TODO.md": (
        "# Night\n\n- [ ] Add export\n  as CSV\n- [x] Old\n\n## Bugs\n\n- Fix café\n",
        ["Add export\nas CSV", "Fix café"],
    ),
    "todo.txt": ("# Night\nAdd export\n[x] Old\n---\nFix café\n", ["Add export", "Fix café"]),
    "tasks.jsonl": ('{"task": "Add export"}\n{"task": "Fix café"}\n', ["Add export", "Fix café"]),
    "issues.json": (
        json.dumps(ISSUES, indent=1, ensure_ascii=False) + "\n",
        ["Add export (#7)\n\nAs CSV.\n\n- [x] agreed", "Fix café (#9)"],
    ),
}
SAVED = {
    "plain": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines around": lambda text: f"\n \n{text}\n\t\n",
    "spaces after lines": lambda text: text.replace("\n", "  \n"),
    "coloured": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.splitlines()),
    "pasted": lambda text: text.replace("\n- [ ] ", "\n-\u00a0[\u00a0]\u00a0").replace(
        "\n  ", "\n\u00a0\u00a0"
    ),
    "indented": lambda text: "".join(f"    {line}\n" for line in text.splitlines()),
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="TODO.md"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_backlog(tmp_path / name)

    return read


def tasks(backlog):
    return [item.request["task"] for item in backlog.items if not item.done]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FORMS)
def test_each_form_reads_the_same_however_it_is_saved_and_named(read, name, saved):
    text, expected = FORMS[name]
    for spelling in (name, name.upper(), "backlog"):
        assert tasks(read(SAVED[saved](text), spelling)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("* a\n+ b\n1. c\n2) d\n-\te", ["a", "b", "c", "d", "e"]),
        ("- [X] a\n- [-] b\n- [ x] c\n- ~~d~~\n- [ ] ~~e~~\n- [] f\n- ~~g~~ h", ["f", "~~g~~ h"]),
        (
            "- [x](https://example.invalid) is broken\n- [a] b",
            ["[x](https://example.invalid) is broken", "[a] b"],
        ),
        ("- a\n  - [x] b\n\n  More.\n- [x] c\n  - [ ] d", ["a\n- [x] b\n\nMore."]),
        ("1. a\n  - b\n\n  c\n\n2. d", ["a\n- b\n\nc", "d"]),
        ("- a\n\t- b\n\t\t- c", ["a\n- b\n\t- c"]),
        (" 9. a\n10. b", ["a", "b"]),
        ("- a\nwrapped\n- b", ["a\nwrapped", "b"]),
        ('- a\n  ```\n  - x\n  {"task": 1}\n  ```\n- b', ['a\n```\n- x\n{"task": 1}\n```', "b"]),
        ("```\n- no\n```\n<!--\n- no\n-->\n> - no\n\n- a", ["a"]),
        ("---\ntags:\n- no\n---\n- a", ["a"]),
        ("---\n- a\n---\n- b", ["a", "b"]),
        ("---\nNote: soon\n- [ ] a\n---\n- b", ["a", "b"]),
        ("- ✅ a\n- [✔️] b\n- [x]c\n- \\[x] d\n- \\[ \\] e\n- ✅s are ugly", ["e", "✅s are ugly"]),
        ("- ~~a~~.\n- ~~b~~ (not needed)\n- ~~c\n  d~~\n- ~~e~~ (f) g", ["~~e~~ (f) g"]),
        ("- a\n\n<details><summary>Done</summary>\n- [x] b\n<!--\n- no\n-->\n</details>", ["a"]),
        ("Night\n=====\n-\n- [ ]\n- a\n***\n- b", ["a", "b"]),
        ("- a\u2028b\x0cc\n- d", ["a\u2028b\x0cc", "d"]),
    ],
)
def test_a_task_is_an_outermost_item_with_its_indented_lines(read, text, expected):
    assert tasks(read(text)) == expected


def test_items_know_their_lines_and_prose_is_accounted_for(read):
    backlog = read("---\nk: v\n---\n# Night\nBe brief.\n\n- a\n\n```\n- b\n")
    assert [item.place.rpartition("/")[2] for item in backlog.items] == ["TODO.md, line 7"]
    assert backlog.passed_over == [5, 9]


def test_a_plain_line_may_start_with_a_bracket_or_a_number_and_mention_json(read):
    lines = ["[bug] Fix it", "#12 is slow", 'Return {"ok": true}', "2.5 is the limit"]
    assert tasks(read("\n".join(lines), "todo.txt")) == lines


def test_a_finished_line_of_todo_txt_is_done(read):
    assert tasks(read("x 2030-01-31 Old\nx axis is wrong", "todo.txt")) == ["x axis is wrong"]


def test_an_issues_description_is_its_body(read):
    issues = '[{"iid": 3, "title": "Add export", "description": "As CSV.", "state": "opened"}]'
    assert tasks(read(issues, "issues.json")) == ["Add export (#3)\n\nAs CSV."]


def test_an_array_holds_texts_or_requests_and_may_be_empty(read):
    backlog = read('["a", {"Task": "b", "Model": "x", "check": null}]', "tasks.json")
    assert [item.request for item in backlog.items] == [{"task": "a"}, {"task": "b", "chain": "x"}]
    assert read("[]\n", "issues").items == []


@pytest.mark.parametrize("name", ["tasks.jsonl", "tasks.txt", "tasks"])
@pytest.mark.parametrize(
    "broken",
    [
        '{"task": "b"',
        '"task": "b"}',
        "{'task': 'b'}",
        'ask": "b"}',
        '{"task": "b"},',
        " {task: b}",
        '["task": "b"]',
    ],
)
def test_a_malformed_json_line_is_never_a_task(read, name, broken):
    good = '{"task": "a"}'
    for text in (broken, f"{broken}\n{good}", f"{good}\n{broken}", f"Fix it\n{broken}"):
        with pytest.raises(BadInput, match="JSON"):
            read(text, name)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("tasks", 'My tasks\n{"task": "a"}', "line 1: It is not valid JSON"),
        ("tasks", '- a\n{"task": "a"}', "line 1: It is not valid JSON"),
        ("tasks.md", '{"task": "a"}\n- b', "line 2: It is not valid JSON"),
        ("tasks.jsonl", "Add export", "line 1: It is not valid JSON"),
        ("issues", '[{"title": "a"},\n{"title": "b"', "not valid JSON"),
        ("issues", '[{"title": "a"}, 5]', "item 2 is neither"),
        ("issues", '[{"title": " ", "number": 1}]', "item 1: An issue needs a title"),
        ("TODO.md", "- a\n-[x] b", "line 2: Markdown does not read this as an item"),
        ("TODO.md", "- a\n\n• b", "line 3: Markdown does not read this as an item"),
        ("TODO.md", "- a\n\n<details>\n- [ ] b\n</details>", "line 4: .* part of the HTML at line 3"),
        ("TODO.md", "- a\n\n<!-- Later\n\n- b", "line 5: .* close the comment"),
        ("TODO.md", "", "holds no task"),
        ("issues", '[{"number": 1, "body": "b"}]', "item 1: An issue needs a title"),
        ("TODO.md", "Left:\n2. a\n3. b", "line 2: Markdown does not read this as an item"),
        ("TODO.md", "# Night\nAdd export", "holds no task"),
        ("TODO.md", "- a".encode("utf-16"), "Save it as UTF-8"),
        ("todo.txt", "a\n- b\nc", "mixes a list with plain lines"),
        ("tasks.csv", "task,priority\na,1", "neither JSON nor a Markdown list"),
        ("tasks.yaml", "- task: a", "neither JSON nor a Markdown list"),
        ("todo.txt", "a\n" * 50_001, "at most 50,000 jobs"),
        ("issues", json.dumps(["a"] * 50_001), "at most 50,000 jobs"),
        ("TODO.md", "\r" * 200_001, "at most 200,000 lines"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_unclear_or_too_long_is_refused(read, name, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text, name)


def test_a_folder_has_a_task_in_each_text_file_and_names_what_it_skips(tmp_path):
    files = {
        "10-b.MD": "\ufeff# Fix login\r\n\r\n- step\r\n",
        "2-a.md": "Add export, or see ./crash.txt.",
        "3.TXT": "Log it",
        "11-c.markdown": "---\nid: 4\n---\nBody",
        "12-done.md": "# [x] Old",
        **dict.fromkeys(("README.md", "._2-a.md", "crash.txt", "4.rst", "done/1.md"), "No task"),
        "empty.md": "\n",
    }
    (tmp_path / "done").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    backlog = read_backlog(tmp_path)
    assert backlog.skipped == ["4.rst", "crash.txt", "done/", "empty.md"]
    assert tasks(backlog) == [
        "Add export, or see ./crash.txt.",
        "Log it",
        "Fix login\n\n- step",
        "11-c\n\n---\nid: 4\n---\nBody",
    ]


def test_a_tasks_log_is_no_task_with_spaces_in_its_name_or_after_the_task_is_put_away(tmp_path):
    (tmp_path / "done").mkdir()
    files = {"1.md": "See `the crash.txt`", "done/0.md": "See old.txt", "the crash.txt": "x", "old.txt": "x"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert read_backlog(tmp_path).skipped == ["done/", "old.txt", "the crash.txt"]


def test_an_item_is_the_same_rewrapped_renumbered_or_with_a_step_ticked(read):
    spellings = ["- Fix café now\n  - [ ] step", "3. [x] Fix cafe\u0301\n   now\n\n   * [x] step"]
    digests = [read(text).items[0].digest for text in (*spellings, "- Fix café now\n  - other step")]
    assert digests[0] == digests[1] != digests[2]


def test_what_a_paste_adds_to_a_file_in_a_folder_hides_no_title_and_no_tick(tmp_path):
    (tmp_path / "1.md").write_text("\x1b[32m# Add export \x1b[0m \n\nAs CSV.\n")
    (tmp_path / "2.md").write_text("#\u00a0[\u00a0] Fix\u00a0login\n")
    (tmp_path / "3.md").write_text("\x1b[2m# [x] Old\x1b[0m\n")
    found = [(item.request["task"], item.done) for item in read_backlog(tmp_path).items]
    assert found == [("Add export\n\nAs CSV.", False), ("Fix login", False), ("Old", True)]
