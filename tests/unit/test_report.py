import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from depute.events import Event
from depute.job import Check
from depute.outcome import Change, Failure, Usage
from depute.report import ANSWER_LENGTH, report
from tests.unit.records import attempt, job


def test_a_failover_reads_as_in_the_readme():
    done = job(
        state="succeeded",
        answer="Added export_csv().",
        attempts=[
            attempt("opencode:free", "rate_limit", seconds=2),
            attempt("claude:sonnet", seconds=72, usage=Usage(cost_usd=0.21), check=Check(passed=True)),
        ],
        changes=[Change(path="src/csv.py", operation="added", added=84, removed=2, by_agent=True)],
    )
    assert report(done).splitlines() == [
        "Job job1 succeeded: Do it",
        "✗ opencode:free  rate limited after 2 s: It was rate_limit.",
        "✓ claude:sonnet  1 file, +84 −2, check passed, 1 min 12 s, $0.21",
        "",
        "Added export_csv().",
        "",
        "Changes: 1 file, +84 −2",
        "  A src/csv.py (+84 −2)",
        "Next: depute diff job1",
    ]


def test_what_was_not_measured_is_never_called_no_changes():
    text = report(job(state="succeeded", attempts=[attempt("a")], changes_note="git is missing"))
    assert "Not measured: git is missing" in text
    assert "no changes" not in text


def test_the_detailed_report_has_the_timeline_and_the_whole_answer():
    long = job(state="succeeded", answer="x" * 20_000)
    detailed = report(
        long, [Event(type="thinking", text="Hmm"), Event(type="tool_start", tool="Bash", text="ls")]
    )
    assert "thinking: Hmm\n→ Bash ls" in detailed
    assert long.answer in detailed


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(min_size=1, max_size=8), st.sampled_from([1, 40, 3000]), st.sampled_from([1, 3, 200]))
def test_any_report_is_short_and_holds_no_control_character(seed, repeat, count):
    text = (seed + "\x1b[2J\r\x9b") * repeat
    failure = Failure(kind="crashed", message=text)
    failed = attempt(
        text, denied=[text], notes=[text], resume_command=text, check=Check(passed=False, output=text)
    )
    huge = job(
        state="failed",
        title=text,
        failure=failure,
        notes=[text],
        changes_note=text,
        attempts=[failed.model_copy(update={"failure": failure})] * count,
        changes=[Change(path=text, operation="added")] * count,
    )
    assert len(report(huge)) < 2000
    shown = report(huge.model_copy(update={"answer": text}))
    assert len(shown) < 2100 + ANSWER_LENGTH
    assert {char for char in shown if unicodedata.category(char) == "Cc"} <= {"\n", "\t"}
