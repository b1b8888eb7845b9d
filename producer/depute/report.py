"""The one report of a job, for every face. However large the run, it stays short."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from depute.events import Event, EventType
from depute.formats.text import counted, ending, one_line, printable, short_commit, shortened
from depute.formats.units import spoken, time_of_day
from depute.job import Attempt, Job, State
from depute.outcome import Caution, CautionKind, Change, Failure, FailureKind, Size, Usage

#: The whole report but the answer, and the answer.
REPORT_LENGTH = 1900
ANSWER_LENGTH = 8000

#: How many of each the short report lists.
SHOWN_ATTEMPTS = 10
SHOWN_NOTES = 3
SHOWN_CHANGES = 15

#: The most characters of each part of the short report.
_TITLE_LENGTH = 70
_TARGET_LENGTH = 40
_CHANGE_LENGTH = 150
_NOTE_LENGTH = 160
_UNSENT_LENGTH = 200
_REMARK_LENGTH = 300
_REASON_LENGTH = 400
_OUTPUT_LENGTH = 400
_COMMAND_LENGTH = 400
_ALERT_LENGTH = 500

#: The detailed report has limits too, against a runaway text.
_DETAILED_TARGET_LENGTH = 200
_DETAILED_EVENT_LENGTH = 4000
_DETAILED_LINE_LENGTH = 10_000
#: Of a CLI's message, an alert or a note, wherever it is meant to be shown whole.
_WHOLE_MESSAGE_LENGTH = 2000

#: The attempts' lines share this many characters. Each spends some on its mark, its failure and its time.
_ATTEMPTS_LENGTH = 900
_ATTEMPT_FACTS_LENGTH = 30
#: A failure's message is left out unless it has more room than this.
_USELESS_LENGTH = 20

MARKS = {State.QUEUED: "…", State.RUNNING: "▶", State.SUCCEEDED: "✓", State.FAILED: "✗", State.CANCELLED: "■"}
_CAUSES = {
    FailureKind.AUTH: "not signed in",
    FailureKind.QUOTA: "usage limit reached",
    FailureKind.RATE_LIMIT: "rate limited",
    FailureKind.IDLE: "went silent",
    FailureKind.TIMEOUT: "timed out",
    FailureKind.EMPTY: "empty answer",
    FailureKind.UNSUPPORTED: "skipped",
    FailureKind.PROTECTED: "changed a protected file",
}


def describe_failure(failure: Failure) -> str:
    return _CAUSES.get(failure.kind, failure.kind.replace("_", " "))


def describe_cost(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:.2f}"


def describe_usage(usage: Usage) -> str:
    tokens = [
        f"{n:,} {way}"
        for n, way in ((usage.input_tokens, "in"), (usage.output_tokens, "out"))
        if n is not None
    ]
    parts = [f"tokens {', '.join(tokens)}"] if tokens else []
    return "; ".join([*parts, *([] if usage.cost_usd is None else [describe_cost(usage.cost_usd)])])


def describe_size(size: Size) -> str:
    return f"+{size.added} −{size.removed}"


def describe_files(size: Size) -> str:
    return f"{counted(size.files, 'file')}, {describe_size(size)}" if size.files else "no changes"


def describe_changes(changes: Sequence[Change]) -> str:
    return describe_files(Size.of(changes))


def _extent(change: Change) -> str:
    if not change.in_patch:
        return "ignored, so not in the patch" if change.ignored else "not in the patch"
    return "binary" if change.added is None else f"+{change.added} −{change.removed}"


def describe_change(change: Change) -> str:
    path = f"{change.old_path} → {change.path}" if change.old_path else change.path
    remarks = [_extent(change), *([] if change.by_agent else ["by a command or a person"])]
    shown = printable(path).replace("\n", "\\n")
    return f"{change.operation[0].upper()} {shown} ({', '.join(remarks)})"


def describe_landing(job: Job) -> str:
    if job.pull_request:
        return f"Pull request: {job.pull_request}"
    return f"Landed on {job.landed_on}" + (f" as {short_commit(job.commit)}" if job.commit else "")


def _relative(text: str, folder: str) -> str:
    return re.sub(rf"(?<![\w./-]){re.escape(folder)}/(?=[\w.])", "", text) if folder else text


def describe_event(event: Event, length: int = 200, folder: str = "") -> str | None:
    """One line of a timeline, or `None` for an event that is not worth one. Paths count from `folder`."""
    text = one_line(_relative(event.text, folder) if event.tool else event.text, length)
    match event.type:
        case EventType.TOOL_START:
            line = f"→ {event.tool} {text}"
        case EventType.TOOL_END if event.denied:
            line = f"✗ denied {event.tool or 'tool'} {text}"
        case EventType.TOOL_END:
            mark = "✗" if event.ok is False else "←"
            line = f"{mark} {event.tool or 'tool'} {text}"
        case EventType.TEXT | EventType.FINISHED:
            line = text
        case EventType.STARTED:
            line = f"attempt {event.attempt}: {text}"
        case EventType.ERROR:
            line = f"error: {one_line(gist(event.failure.message), length) if event.failure else text}"
        case EventType.CHECK:
            line = (
                "check passed" if event.ok else f"check failed {one_line(ending(event.text, length), length)}"
            )
        case EventType.USAGE | EventType.TICK | EventType.PROGRESS:
            return None
        case _ if event.id:  # Only an alert has an id.
            line = f"! {event.type}: {one_line(event.text, _WHOLE_MESSAGE_LENGTH)}"
        case _:
            line = f"{event.type}: {text}"
    return printable(line).rstrip() or None


def silence(job: Job) -> float | None:
    """For how long a running agent has shown nothing."""
    if job.state != State.RUNNING or not job.attempts or job.attempts[-1].ended_at:
        return None
    return (datetime.now(UTC) - (job.last_output_at or job.attempts[-1].started_at)).total_seconds()


def gist(message: str) -> str:
    """CLIs pass on a provider's whole JSON body, of which a person wants the sentence."""
    found = re.search(r'\{.*?"message": ?"((?:[^"\\]|\\.)+)"', message[:_WHOLE_MESSAGE_LENGTH])
    return message[: found.start()] + found[1] if found else message


def _attempt_line(job: Job, attempt: Attempt, width: int, room: int) -> str:
    target = shortened(attempt.target, width).ljust(width)
    purpose = "" if attempt.purpose == "task" else f"{attempt.purpose}: "
    if failure := attempt.failure:
        after = "" if attempt.seconds is None else f" after {spoken(attempt.seconds)}"
        reset = f", resets {time_of_day(failure.resets_at)}" if failure.resets_at else ""
        message = failure.message.partition("\n")[0] if attempt.check else failure.message
        interrupted = failure.kind in (FailureKind.STEERED, FailureKind.CANCELLED)
        why = f": {one_line(gist(message), room)}" if room > _USELESS_LENGTH and not interrupted else ""
        return (
            f"{'■' if interrupted else '✗'} {target}  {purpose}{describe_failure(failure)}{after}{reset}{why}"
        )
    if not attempt.judged:
        return f"{MARKS[job.state]} {target}  {purpose}{job.state}"
    facts = [describe_changes(job.changes)] if job.changes is not None and attempt is job.attempts[-1] else []
    facts += ["check passed"] if attempt.check else []
    facts += [spoken(attempt.seconds or 0)]
    facts += [describe_cost(attempt.usage.cost_usd)] if attempt.usage.cost_usd else []
    return f"✓ {target}  {purpose}{', '.join(facts)}"


def _attempts(job: Job, detailed: bool) -> Iterator[str]:
    shown = job.attempts if detailed else job.attempts[-SHOWN_ATTEMPTS:]
    if len(shown) < len(job.attempts):
        yield f"… {counted(len(job.attempts) - len(shown), 'earlier attempt')}"
    longest = max((len(attempt.target) for attempt in shown), default=0)
    width = min(longest, _DETAILED_TARGET_LENGTH if detailed else _TARGET_LENGTH)
    share = _ATTEMPTS_LENGTH // max(len(shown), 1) - width - _ATTEMPT_FACTS_LENGTH
    room = _WHOLE_MESSAGE_LENGTH if detailed else min(_REMARK_LENGTH, share)
    yield from (_attempt_line(job, attempt, width, room) for attempt in shown)


def _situation(job: Job) -> Iterator[str]:
    if job.state == State.FAILED and job.failure and all(a.failure != job.failure for a in job.attempts):
        yield f"{describe_failure(job.failure).capitalize()}: {one_line(job.failure.message, _REASON_LENGTH)}"
    if job.waiting_for:
        yield f"Waiting for {one_line(job.waiting_for, _REMARK_LENGTH)}"
    if job.stalled or job.questions:
        kind = EventType.NEEDS_INPUT if job.questions else EventType.STALLED
        alerts = [alert for alert in job.alerts if alert.type == kind]
        yield from (f"! {shortened(alert.text, _ALERT_LENGTH)}" for alert in alerts[-1:])
    elif (quiet := silence(job)) is not None and job.last_action:
        yield f"Last action, {spoken(max(quiet, 0))} ago: {_relative(job.last_action, job.folder)}"


def cautions_of(job: Job) -> list[Caution]:
    """A record of format 1, or of a job that depute itself failed, has these two only as bare facts."""
    denied = "; ".join(call for attempt in job.attempts for call in attempt.denied)
    partial = job.changes_note and f"{'Not measured: ' if job.changes is None else ''}{job.changes_note}"
    facts = {CautionKind.BLOCKED: denied, CautionKind.PARTIAL_EVIDENCE: partial}
    return job.cautions or [Caution(kind=kind, text=text) for kind, text in facts.items() if text]


def other_cautions(job: Job) -> list[Caution]:
    """Those that the reason for not landing does not repeat."""
    return [each for each in cautions_of(job) if not (job.not_landed and each.text in job.not_landed.text)]


def _notes(job: Job) -> list[str]:
    notes = list(dict.fromkeys([*job.notes, *(note for attempt in job.attempts for note in attempt.notes)]))
    if any(alert.type == EventType.REATTACHED for alert in job.alerts):
        notes.append("Re-attached after its worker stopped.")
    if job.masked:
        notes.append(f"Secrets are masked, as [NAME]. The raw text: depute logs {job.id} --raw")
    if job.max_cost and job.state == State.SUCCEEDED and job.usage.cost_usd is None:
        notes.append("--max-cost was not applied: the CLI reported no cost.")
    return notes


def _evidence(job: Job, detailed: bool) -> Iterator[str]:
    """In order of importance, since the end may be cut."""

    def room(length: int) -> int:
        return _DETAILED_LINE_LENGTH if detailed else length

    def output(text: str) -> str:
        return text if detailed else ending(text, _OUTPUT_LENGTH)

    if job.not_landed:
        yield f"! Not landed: {one_line(job.not_landed.text, room(_REASON_LENGTH))}"
    if job.review == "landed":
        yield f"✓ {describe_landing(job)}"
    yield from (
        caution.line if detailed else shortened(caution.line, _REMARK_LENGTH)
        for caution in other_cautions(job)
    )
    for message in job.undelivered("later") if job.ended else ():
        text = one_line(message.text, room(_UNSENT_LENGTH))
        yield f"! Never sent, since the turn before it did not succeed: {text}"
    last = job.attempts[-1] if job.attempts else None
    if last and last.check and last.check.output and not last.check.passed:
        yield f"Check output:\n{output(last.check.output)}"
    if job.not_landed and job.not_landed.output:
        yield f"Its output:\n{output(job.not_landed.output)}"
    for note in _notes(job) if detailed else _notes(job)[:SHOWN_NOTES]:
        yield f"Note: {one_line(note, _WHOLE_MESSAGE_LENGTH if detailed else _NOTE_LENGTH)}"
    if job.changes:
        where = " in a worktree" if job.checkout else ""
        review = f", {job.review}" if job.review else ""
        yield f"Changes{where}{review}: {describe_changes(job.changes)}"
        listed = job.changes if detailed else job.changes[:SHOWN_CHANGES]
        yield from (f"  {shortened(describe_change(change), room(_CHANGE_LENGTH))}" for change in listed)
        if len(listed) < len(job.changes):
            yield f"  … and {len(job.changes) - len(listed):,} more"


def next_command(job: Job) -> str:
    kind = job.failure.kind if job.failure else None
    if job.questions:
        return f"depute {'approve' if job.questions[0].kind == 'permission' else 'answer'} {job.id}"
    if not job.ended:
        return f"depute wait {job.id}"
    if job.review == "pending" and job.changes and all(change.ignored for change in job.changes):
        return f"depute apply {job.id} --path PATH"
    if job.review == "pending" and job.lands and job.changes:
        goal = (["--onto", job.land] if job.land else []) + (["--pr"] if job.pr else [])
        return f"depute diff {job.id}, then {shlex.join(['depute', 'land', job.id, *goal])}"
    if job.review == "pending":
        return f"depute diff {job.id}, then depute apply {job.id}" if job.changes else f"depute open {job.id}"
    if job.state == State.SUCCEEDED:
        return f"depute diff {job.id}" if job.changes else f"depute run --from {job.id} TEXT"
    if kind == FailureKind.AUTH:
        return f"sign in to that CLI or mend its key, then depute retry {job.id}"
    if kind in (FailureKind.NOT_INSTALLED, FailureKind.UNSUPPORTED):
        return f"depute doctor, then depute retry {job.id} -m TARGET"
    if job.attempts and (check := job.attempts[-1].check) and check.could_not_start:
        return f"depute retry {job.id} --check COMMAND"
    if kind == FailureKind.UNKNOWN_MODEL:
        return f"depute models, then depute retry {job.id} -m TARGET"
    return f"depute {'diff' if job.changes else 'logs'} {job.id}, then depute retry {job.id}"


def _closing(job: Job) -> Iterator[str]:
    if usage := describe_usage(job.usage):
        yield f"Usage: {usage}"
    commands = [attempt.resume_command for attempt in job.attempts if attempt.resume_command]
    if job.ended and commands and len(commands[-1]) < _COMMAND_LENGTH:
        yield f"Resume: {commands[-1]}"
    yield f"Next: {next_command(job)}"


def _fitted(lines: Iterable[str], room: int) -> Iterator[str]:
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            yield "… more with --detailed"
            return
        yield line


@dataclass(frozen=True)
class Report:
    """A report in its parts, so that a face can lay out the agent's Markdown. All are printable."""

    opening: str
    answer: str
    closing: str

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [self.opening, self.answer, self.closing]))


def report(job: Job, timeline: Iterable[Event] | None = None) -> str:
    """Given its `timeline`, the detailed report, in which nothing is cut."""
    return str(report_parts(job, timeline))


def whole_answer(job: Job) -> str:
    return "\n\n".join(text.strip() for text in dict.fromkeys([*job.earlier_answers, job.answer or ""]))


def report_parts(job: Job, timeline: Iterable[Event] | None = None) -> Report:
    detailed = timeline is not None
    head = [
        f"Job {job.id} {job.state}: {shortened(job.title, _TITLE_LENGTH)}",
        *_situation(job),
        *_attempts(job, detailed),
    ]
    evidence, closing = _evidence(job, detailed), list(_closing(job))
    answer = whole_answer(job)
    if not detailed:
        room = REPORT_LENGTH - len(printable("\n".join(closing)))
        head = list(_fitted(map(printable, head), room))
        evidence = _fitted(map(printable, evidence), room - len("\n".join(head)))
        if len(answer := printable(answer)) > ANSWER_LENGTH:
            answer = f"{answer[:ANSWER_LENGTH]}\n… the whole answer: depute status {job.id} --detailed"
    lines = filter(
        None, (describe_event(event, _DETAILED_EVENT_LENGTH, job.folder) for event in timeline or ())
    )
    opening = "\n\n".join(filter(None, ["\n".join(head), "\n".join(lines)]))
    return Report(printable(opening), printable(answer), printable("\n".join([*evidence, *closing])))
