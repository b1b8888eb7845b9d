"""What is drawn for a person, without a terminal to draw it on."""

import re
from datetime import date

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from depute.events import Event, Question
from depute.formats.units import abridged
from depute.night import Night, Standing
from depute.outcome import Caution, Change, Failure, NotLanded, Size, Usage
from depute.overview import UsageRow
from depute.report import describe_event, report
from depute.request import Mode
from depute_worker.faces.cli.main import execute
from depute_worker.faces.listing import job_table, usage_table
from depute_worker.faces.tables import table
from depute_worker.faces.terminal import patch as patches
from depute_worker.faces.terminal.card import Card
from depute_worker.faces.terminal.gate import Gate
from depute_worker.faces.terminal.markdown import rendered
from depute_worker.faces.terminal.summary import summary
from tests.unit.records import NOW, attempt, job

WIDE = "設定ページの説明を日本語に翻訳して👩‍💻、リンク切れも直してください" * 3
HOSTILE = "\x1b]8;;http://a.invalid\x07x \x1b[2J \x9b1m \r \u202e [link=http://a.invalid]y[/link] \x01z\x02"


def widest(text):
    return max(map(cell_len, click.unstyle(text).split("\n")))


def obeyed(text):
    """The characters in it that a terminal would act on, other than colours."""
    return re.findall("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]", re.sub(r"\x1b\[[\d;]*m", "", text))


def patch_of(name, *lines, header=""):
    body = "".join(f"{line}\n" for line in lines)
    return f"diff --git a/{name} b/{name}\n{header}--- a/{name}\n+++ b/{name}\n{body}".encode()


def shown(patch, width=80):
    sections = patches.patch_sections(patch, width, "depute diff ID")
    return [click.unstyle(line) for _, lines in sections for line in lines]


def test_the_list_has_size_cost_and_review_in_80_columns():
    facts = {"size": Size(files=3, added=12034, removed=5), "usage": Usage(cost_usd=12.3), "title": WIDE}
    jobs = [
        job(id="k3v9x2mq7d", state="succeeded", review="pending", chain=["opencode:" + "m" * 60], **facts),
        job(id="k3v9x2mq7e", state="failed", failure=Failure(kind="protected", message="x"), **facts),
    ]
    text = job_table(jobs, 80)
    assert widest(text) <= 80
    assert text.split("\n")[1].split()[:6] == ["k3v9x2mq7d", "✓", "pending", "+12034", "−5", "$12.30"]
    assert "succeeded, pending  " in job_table(jobs, 200)


def test_usage_fits_80_columns_and_loses_nothing_of_a_long_target():
    target = "opencode:anthropic/claude-sonnet-4-5-20250929"
    counts = {"attempts": 1200, "succeeded": 1200, "success_rate": 1, "first_output_seconds": 72}
    spent = {"input_tokens": 123_456_789, "output_tokens": 999_999, "cost_usd": 1234.5}
    text = usage_table([UsageRow(day=date(2030, 1, 1), target=target, **counts, **spent)], 80)
    assert widest(text) <= 80
    first, *rest = (line.split() for line in text.split("\n")[1:])
    assert first[1] + "".join(line[0] for line in rest) == target
    assert first[-3:] == ["123M", "1.0M", "$1234.50"]


@pytest.mark.parametrize(("number", "text"), [(999, "999"), (1000, "1.0k"), (9949, "9.9k"), (9950, "10k")])
def test_a_large_number_is_abridged(number, text):
    assert abridged(number) == text


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.text("a 語é\x1b\n", max_size=60)] * 3), min_size=1, max_size=3), st.booleans())
def test_any_table_fits_its_width(rows, wrap):
    text = table(rows, 40, wrap=wrap)
    assert widest(text) <= 40
    assert not obeyed(text)


def test_markdown_is_laid_out():
    text = rendered("# Done\n\nIt is **fixed**.\nSee `a.py`.\n\n- one\n\n```python\nx = 1\n```", 80)
    assert click.unstyle(text) == "Done\n\nIt is fixed.\nSee a.py.\n\n • one\n\n  x = 1"
    assert "\x1b[1mfixed" in text


@pytest.mark.parametrize(
    "text",
    [
        "It returns List<String>, from __init__.py and _private_.",
        "<details>hidden</details>",
        "<!-- a remark -->",
        "[safe](http://a.invalid) ![x](http://a.invalid) <http://a.invalid>",
        "[name]: http://a.invalid",
        "[bold red]x[/] :smile: &#13; &#x202e;",
    ],
)
def test_markdown_hides_and_links_nothing(text):
    assert rendered(text, 80) == text


@pytest.mark.parametrize(
    "text",
    [HOSTILE, f"```\n{HOSTILE}\n```", f"|a|\n|-|\n|{HOSTILE}|", WIDE, ">" * 500 + " end", "*a* " * 20_000],
    ids=["text", "code", "table", "wide", "deep", "long"],
)
def test_any_answer_fits_and_stays_text(text):
    laid_out = rendered(text, 40)
    assert 0 < widest(laid_out) <= 40
    assert not obeyed(laid_out)


def test_a_patch_has_line_numbers_and_shows_what_is_invisible():
    lines = [
        "@@ -9,2 +9,2 @@ def f():",
        " same\r",
        "-old",
        "+\tnew \x1b[31m\r",
        "\\ No newline at end of file",
    ]
    assert shown(patch_of("a.py", *lines, header="old mode 100644\nnew mode 100755\n"), 40) == [
        "── a.py (now executable) ───────────────",
        "    ⋮  def f():",
        "    9  same",
        "   10 -old",
        "   10 +    new \\x1b[31m␍",
        "       (no newline at the end)",
        "",
    ]


def test_what_changed_within_a_line_stands_out_also_after_a_fold():
    lines = [
        "@@ -1,2 +1,2 @@",
        "-total = add(first, second, third)",
        "-one",
        "+total = add(first, 2nd, 3rd)",
        "+two",
    ]
    [(_, rows)] = patches.patch_sections(patch_of("a.py", *lines), 24, "")
    assert re.findall(r"\x1b\[7m(.*?)\x1b", "".join(rows)) == ["second, thi", "2nd, 3"]


def test_a_long_line_is_folded_whole():
    line = f"call({WIDE}, " + "argument, " * 20 + ")"
    rows = shown(patch_of("a.py", "@@ -0,0 +1 @@", f"+{line}"))[1:-1]
    assert "".join(row[7:] for row in rows) == line
    assert widest("\n".join(rows)) <= 80


def test_a_huge_patch_says_what_is_left_out(monkeypatch):
    monkeypatch.setattr(patches, "MAX_LINES_OF_FILE", 10)
    monkeypatch.setattr(patches, "MAX_LINES", 12)
    one = patch_of("a", "@@ -0,0 +1,100 @@", "+" + "x" * 2500, *["+y"] * 99)
    assert [line for line in shown(one * 3) if line.startswith("…")] == [
        "… 500 more characters on that line",
        "… 91 more lines: depute diff ID",
        "… 2 more files: depute diff ID",
    ]


def test_a_card_says_why_a_result_did_not_land_and_obeys_nothing():
    result = job(
        state="succeeded",
        review="pending",
        task=f"{WIDE} {HOSTILE}",
        answer=f"Done. {HOSTILE}",
        check=f"pytest {HOSTILE}",
        land="night",
        attempts=[attempt(HOSTILE, check={"passed": True})],
        changes=[Change(path=HOSTILE, operation="added", added=1, removed=0)],
        not_landed=NotLanded(reason="check_failed", text=f"It fails on night. {HOSTILE}", output="1 failed"),
    )
    patch = patch_of("a\x1b", f"@@ -0,0 +1 @@ {HOSTILE}", f"+{HOSTILE}")
    text = "\n".join(Card(result, [result], patch).page(60).lines)
    assert widest(text) <= 60
    assert not obeyed(text)
    for words in ("! Not landed: It fails on night.", "│ 1 failed", "✓ Check passed on its own: pytest"):
        assert words in click.unstyle(text)
    assert "! Not landed: It fails on night." in report(result)


def test_a_card_does_not_repeat_the_caution_that_kept_a_result_from_landing():
    cautions = [Caution(kind="check_changed", text="test_a is gone"), Caution(kind="blocked", text="rm /x")]
    why = NotLanded(reason="check_changed", text="It changed what the check tests: test_a is gone")
    result = job(state="succeeded", review="pending", cautions=cautions, not_landed=why)
    text = "\n".join(Card(result, [result]).page(80).lines)
    assert (text.count("test_a is gone"), text.count("Blocked: rm /x")) == (1, 1)


def test_a_question_about_a_result_leaves_its_check_on_the_card():
    work = job(state="failed", check="pytest", attempts=[attempt("a", check={"passed": False})])
    question = job(state="succeeded", review="pending", mode="ask", attempts=[attempt("a")])
    unchecked = question.model_copy(update={"mode": Mode.AGENT})
    assert "Check failed: pytest" in "".join(Card(question, [work, question]).page(80).lines)
    assert "No check was run." in "".join(Card(unchecked, [work, unchecked]).page(80).lines)


@pytest.mark.parametrize("part", ["text", "diff", "arguments"])
def test_a_request_is_on_the_card_to_its_end(part):
    request = Question(id="1", kind="permission", **{"text": "Bash", part: f"{'true; ' * 1000}rm -r data"})
    asking = job(state="running", questions=[request])
    assert "rm -r data" in " ".join(click.unstyle(" ".join(Card(asking, [asking]).page(80).lines)).split())


def test_the_summary_fits_one_screen_however_much_there_is():
    jobs = [
        job(id=f"job{n:07}", title=WIDE + HOSTILE, state="succeeded", landed_on="night") for n in range(14)
    ]
    standings = {each: [j.id for j in jobs[n::10]] + ["other"] * 1000 for n, each in enumerate(Standing)}
    night = Night(since=NOW, standings=standings, examples=jobs, branches={"night": 3}, cost_usd=4.312)
    text = summary(night, f"/{WIDE}", 80)
    assert widest(text) <= 80
    assert len(text.split("\n")) + 2 <= 24
    assert not obeyed(text)
    for words in ("1,001 landed · 1,002 pending · 1,002 failed", "parked", "$4.31", "--ids failed"):
        assert words in text


def presses(times):
    gate = Gate()
    gate.shown(0)
    return [gate.admits(now) for now in times]


def test_a_key_decides_only_a_result_that_has_been_on_the_screen():
    assert not Gate().admits(100)
    assert presses([0, 0, 1.1]) == [False, False, True]


@pytest.mark.parametrize(("delay", "interval"), [(0.25, 0.03), (0.66, 0.04), (0.9, 0.5)])
def test_a_held_key_never_decides(delay, interval):
    assert not any(presses([delay + interval * n for n in range(500)]))


def test_a_tools_paths_count_from_the_jobs_folder():
    command = "cat /w/app/src/a.py /w/app2/b.py /x/w/app/c.py; ls /w/app/ /w/app"
    line = describe_event(Event(type="tool_start", tool="Bash", text=command), folder="/w/app")
    assert line == "→ Bash cat src/a.py /w/app2/b.py /x/w/app/c.py; ls /w/app/ /w/app"


def test_help_leads_with_six_commands(capsys):
    execute(["--help"])
    first = capsys.readouterr().out.partition("Start here:\n")[2].partition("\n\n")[0]
    assert [line.split()[0] for line in first.split("\n")] == [
        "init",
        "run",
        "submit",
        "list",
        "review",
        "doctor",
    ]
