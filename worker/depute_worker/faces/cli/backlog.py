"""What `submit --batch` says of a backlog."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator

from depute.backlog.items import Backlog, Intake, IntakeEntry
from depute.formats.text import counted, printable
from depute.formats.units import time_of_day
from depute.job import State
from depute_worker.faces.cli.common import show

LISTED = 10


def show_entries(intake: Intake, as_json: bool) -> None:
    for entry in intake.entries:
        show(entry, as_json, lambda: _line(entry))  # noqa: B023


def _line(entry: IntakeEntry) -> str:
    job = f" (job {entry.job.id}, {entry.job.state})" if entry.job else ""
    return printable(f"{entry.status:5}  {entry.place}: {entry.title}{job}")


def remarks(backlog: Backlog, intake: Intake, *, dry_run: bool) -> Iterator[str]:
    name = shlex.quote(_shortest_name(intake.batch))
    yield _summary(intake, name, dry_run)
    failed = [job.id for job in intake.jobs if job.state == State.FAILED and job.given_up]
    if failed:
        yield f"! What has failed is not queued again. To retry it: depute retry {' '.join(failed)}"
    if intake.possible_repeats:
        yield '! This batch had jobs already. A JSON line is queued each time, unless it has a "key".'
    if intake.withdrawn:
        ids = _some([job.id for job in intake.withdrawn])
        yield f"{'Would cancel' if dry_run else 'Cancelled'}, since ticked or edited before starting: {ids}"
    if intake.orphans:
        ids = " ".join(job.id for job in intake.orphans)
        yield f"! Still queued, though no longer in the backlog. To drop them: depute cancel {ids}"
    if backlog.passed_over:
        lines = _some([str(number) for number in backlog.passed_over])
        yield f"Text outside the list is no task, and no agent sees it (at line {lines})."
    if backlog.skipped:
        yield f"These are in the folder, and are not taken as tasks: {_some(backlog.skipped)}"


def _summary(intake: Intake, name: str, dry_run: bool) -> str:
    counts = Counter(entry.status for entry in intake.entries)
    start = f", to start at {time_of_day(intake.start)}" if intake.start else ""
    parts = [
        f"{'Would queue' if dry_run else 'Queued'} {counted(counts['new'], 'job')} in batch {name}{start}."
    ]
    if counts["known"]:
        parts.append(f"Left out {counted(counts['known'], 'item')} queued before.")
    if counts["done"]:
        parts.append(f"Skipped {counts['done']:,} marked as done.")
    return " ".join(parts)


def _shortest_name(batch: str) -> str:
    """A path names its batch from any folder, and in any spelling."""
    return min(batch, os.path.relpath(batch), key=len) if os.path.isabs(batch) else batch


def _some(words: list[str]) -> str:
    return ", ".join(words[:LISTED]) + (f" and {len(words) - LISTED:,} more" if len(words) > LISTED else "")
