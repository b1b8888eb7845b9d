"""All that a person needs in order to decide on one job, as lines of a screen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import click

from depute.client import Client
from depute.config.repository import current_branch
from depute.errors import DeputeError
from depute.events import Question
from depute.formats.text import printable, shortened
from depute.formats.units import spoken
from depute.job import Check, Job, State
from depute.outcome import FailureKind
from depute.report import (
    describe_change,
    describe_changes,
    describe_cost,
    describe_failure,
    gist,
    other_cautions,
    whole_answer,
)
from depute_worker.faces.cli.common import COLOURS
from depute_worker.faces.listing import from_home, target_of
from depute_worker.faces.tables import cut, wrapped
from depute_worker.faces.terminal.markdown import rendered
from depute_worker.faces.terminal.patch import patch_sections

TASK_LINES = 5
OUTPUT_LINES = 12
LISTED_FILES = 30
#: Of one remark. It keeps a flood from being laid out.
REMARK_LENGTH = 4000


class Move(Enum):
    """Each value is its key."""

    LAND = "l"
    APPLY = "a"
    DISCARD = "d"
    FOLLOW_UP = "f"
    RETRY = "r"
    APPROVE = "y"
    DENY = "x"


@dataclass(frozen=True)
class Page:
    lines: list[str]
    #: The line at which each file of the patch starts, and its name.
    files: dict[int, str]


@dataclass
class Card:
    job: Job
    #: The conversation's turns up to the job.
    turns: list[Job]
    patch: bytes = b""
    #: Why the patch is missing, or why the last decision was refused.
    troubles: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, client: Client, job_id: str) -> "Card":
        turns = client.turns(job_id)
        job = client.get(job_id)
        card = cls(job, [turn for turn in turns if turn.number < job.number] + [job])
        try:
            card.patch = client.diff(job.id) if job.ended and job.changes else b""
        except DeputeError as error:
            card.troubles.append(str(error))
        return card

    def choices(self) -> dict[Move, str]:
        """Each with its name on the screen."""
        job = self.job
        if job.open_questions:
            if job.open_questions[0].kind == "permission":
                return {Move.APPROVE: "approve", Move.DENY: "deny"}
            return {Move.FOLLOW_UP: "answer", Move.DENY: "deny"}
        if job.review == "pending":
            return {
                Move.LAND: "open PR" if job.pr else "land",
                Move.APPLY: "apply",
                Move.DISCARD: "discard",
                Move.FOLLOW_UP: "follow up",
            }
        if job.state == State.FAILED:
            return {Move.RETRY: "retry", Move.FOLLOW_UP: "follow up"}
        return {Move.FOLLOW_UP: "reply", Move.DISCARD: "dismiss"} if job.ended else {}

    def page(self, width: int) -> Page:
        answer = whole_answer(self.job).strip()
        paragraphs = [
            [line for trouble in self.troubles for line in _remark("✗", trouble, width)],
            list(self._tasks(width)),
            list(self._verdict(width)),
            rendered(answer, width).split("\n") if answer else [],
            list(self._files(width)),
        ]
        lines = [line for paragraph in paragraphs if paragraph for line in (*paragraph, "")]
        files = {}
        for name, section in patch_sections(self.patch, width, f"depute diff {self.job.id}"):
            files[len(lines)] = name
            lines += section
        return Page(lines[:-1], files)

    def _tasks(self, width: int) -> Iterator[str]:
        """What was asked at first, and last. A request to mend was depute's own."""
        asked = [turn for turn in self.turns if not turn.mends] or self.turns
        for turn in asked[:1] + asked[1:][-1:]:
            lines = wrapped(printable((turn.task or "").strip()[:REMARK_LENGTH]), width - 2)
            lines = [line for line in lines if line.strip()]
            if len(lines) > TASK_LINES:
                lines[TASK_LINES - 1 :] = [
                    cut(f"… all of it: depute conversations show {turn.id}", width - 2)
                ]
            for index, line in enumerate(lines):
                yield click.style("> ", dim=True) + click.style(line, bold=not index)

    def _verdict(self, width: int) -> Iterator[str]:
        job = self.job
        for question in job.open_questions[:1]:
            yield from _marked("?", _in_full(question), width)
        if job.not_landed:
            yield from _remark("!", f"Not landed: {job.not_landed.text}", width)
            yield from _output(job.not_landed.output, width)
        check, command = self._last_check()
        if job.failure and not (check and job.failure.kind == FailureKind.CHECK_FAILED):
            yield from _remark(
                "✗", f"{describe_failure(job.failure).capitalize()}: {gist(job.failure.message)}", width
            )
        for caution in other_cautions(job):
            yield from _remark("!", caution.line.removeprefix("! "), width)
        if check and check.passed:
            alone = " on its own" if job.not_landed and job.not_landed.reason == "check_failed" else ""
            yield from _remark("✓", f"Check passed{alone}: {command}", width)
        elif check:
            yield from _remark("✗", f"Check failed: {command}", width)
            yield from _output(check.output, width)
        elif job.review == "pending":
            yield from _remark("·", "No check was run.", width)
        for note in job.by_product_notes:
            yield from _remark("·", note, width)
        yield from (click.style(line, dim=True) for line in wrapped(printable(self._facts()), width))

    def _last_check(self) -> tuple[Check | None, str | None]:
        """And its command. A follow-up that only read, and was not checked, leaves the verdict as it was."""
        for turn in reversed(self.turns):
            check = turn.attempts[-1].check if turn.attempts else None
            if check or turn.mode.writes:
                return check, turn.check
        return None, None

    def _facts(self) -> str:
        job = self.job
        costs = [turn.usage.cost_usd for turn in self.turns if turn.usage.cost_usd is not None]
        seconds = sum(attempt.seconds or 0 for turn in self.turns for attempt in turn.attempts)
        elsewhere = Path(job.workspace) != Path.cwd()
        branch = (job.land or current_branch(Path(job.workspace))) if job.review == "pending" else None
        landing = f"lands as a pull request for {branch}" if job.pr else f"lands on {branch}"
        facts = [
            target_of(job),
            spoken(seconds) if seconds else "",
            describe_cost(sum(costs)) if costs else "",
            describe_changes(job.changes) if job.changes else "",
            f"in {from_home(job.workspace)}" if elsewhere else "",
            landing if branch else "",
        ]
        return " · ".join(filter(None, facts))

    def _files(self, width: int) -> Iterator[str]:
        changes = self.job.changes or []
        for change in changes[:LISTED_FILES]:
            yield from wrapped(describe_change(change), width)
        if len(changes) > LISTED_FILES:
            yield cut(f"… and {len(changes) - LISTED_FILES:,} more: depute diff --stat {self.job.id}", width)


def _in_full(question: Question) -> str:
    """Never shortened, since an approval covers all of it."""
    options = (f"- {option}" for option in question.options)
    parts = [question.text.strip(), *options, question.diff.rstrip("\n"), question.arguments]
    return "\n".join(filter(None, parts))


def _remark(mark: str, text: str, width: int) -> Iterator[str]:
    return _marked(mark, shortened(text.strip(), REMARK_LENGTH), width)


def _marked(mark: str, text: str, width: int) -> Iterator[str]:
    for line in wrapped(printable(text), width - 2):
        yield f"{click.style(mark, fg=COLOURS.get(mark), bold=True)} {line}"
        mark = " "


def _output(text: str, width: int) -> Iterator[str]:
    """Its end, which is where a test runner sums up."""
    lines = wrapped(printable(text[-REMARK_LENGTH:].rstrip()), width - 4) if text.strip() else []
    for line in lines[-OUTPUT_LINES:]:
        yield click.style("  │ ", dim=True) + line
