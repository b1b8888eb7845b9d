"""The night in one screen. It is the first thing that `depute review` shows, so it imports little."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from depute.config.repository import ask_git
from depute.formats.text import printable
from depute.formats.units import time_of_day
from depute.job import Job, State
from depute.night import Night, Standing
from depute.outcome import NotLandedReason
from depute.report import describe_cost, describe_failure, describe_files
from depute_worker.faces.tables import cut, table

_MARKS = {
    Standing.ASKING: "?",
    Standing.PENDING: "!",
    Standing.ANSWERED: "?",
    Standing.FAILED: "✗",
    Standing.PARKED: "…",
    Standing.RUNNING: "▶",
    Standing.QUEUED: "…",
    Standing.LANDED: "✓",
    Standing.DONE: "✓",
    Standing.DROPPED: "■",
}
#: These are counted even where there are none.
_HEADLINE = (Standing.LANDED, Standing.PENDING, Standing.FAILED)
#: The lines of a screen that are not jobs, with the prompt that follows.
OTHER_LINES = 10
NAMED_IDS = 3
NAMED_BRANCHES = 2


def summary(night: Night, place: str, width: int, scope: Sequence[str] = ()) -> str:
    if not night.standings:
        return printable(f"Nothing to review in {place}. For every folder: depute review --all")
    since = f" since {night.since.astimezone():%a %d %b %H:%M}" if night.since else ""
    heading = cut(printable(" ".join(place.split())), width - len(since)) + since
    paragraphs = [
        f"{heading}\n{tally(night, width)}",
        _examples(night, width),
        "\n".join(next_steps(night, scope)),
    ]
    return "\n\n".join(filter(None, paragraphs))


def tally(night: Night, width: int) -> str:
    counts = dict.fromkeys(_HEADLINE, 0) | {standing: len(ids) for standing, ids in night.standings.items()}
    cost = "cost unknown" if night.cost_usd is None else describe_cost(night.cost_usd)
    lines = [""]
    for part in [*(f"{count:,} {standing}" for standing, count in counts.items()), cost]:
        if len(lines[-1]) + len(part) > width:
            lines.append("")
        lines[-1] += f"{part} · "
    return "\n".join(line.removesuffix(" · ") for line in lines)


def next_steps(night: Night, scope: Sequence[str]) -> Iterator[str]:
    """`scope` is the options that chose these jobs."""
    failed = night.standings.get(Standing.FAILED, [])
    if failed:
        listing = shlex.join(["depute", "review", *scope, "--ids", "failed"])
        which = " ".join(failed) if len(failed) <= NAMED_IDS else f"$({listing})"
        yield printable(f"To run what failed again: depute retry {which}")
    for branch in islice(filter(_has_news, night.branches), NAMED_BRANCHES):
        yield printable(f"To take what has landed: git merge {shlex.quote(branch)}")


def _has_news(branch: str) -> bool:
    """Whether merging it here would bring anything."""
    return bool(ask_git(Path.cwd(), "rev-list", "--max-count=1", f"HEAD..refs/heads/{branch}", "--"))


def _examples(night: Night, width: int) -> str:
    jobs = {job.id: job for job in night.examples}
    rows = [
        (f"{_MARKS[standing]} {standing}", job_id, jobs[job_id].title, _remark(jobs[job_id], standing))
        for standing, ids in night.standings.items()
        for job_id in ids
        if job_id in jobs
    ]
    more = sum(map(len, night.standings.values())) - len(rows)
    return table(rows, width) + (f"\n  … and {more:,} more" if more else "") if rows else ""


def _remark(job: Job, standing: Standing) -> str:
    """Why it stands there."""
    if job.questions:
        return job.questions[0].text
    if job.parked_until:
        return f"until {time_of_day(job.parked_until)}"
    if not job.ended:
        return f"waits for {job.waiting_for}" if job.waiting_for else ""
    if standing == Standing.LANDED:
        return job.pull_request or f"on {job.landed_on}{_without(job) if job.check else ', unchecked'}"
    if standing == Standing.DROPPED:
        return job.review or job.state
    if job.not_landed and job.not_landed.reason != NotLandedReason.JOB_FAILED:
        return job.not_landed.reason.replace("_", " ")
    if job.failure and job.state != State.SUCCEEDED:
        return describe_failure(job.failure)
    if job.cautions:
        return job.cautions[0].kind.replace("_", " ")
    return describe_files(job.size) if job.size else ""


def _without(job: Job) -> str:
    """No card is shown of what has landed, so this is the only sign of a file that the commit may need."""
    for note in job.by_product_notes:
        paths = job.note_causes[note]["facts"]["paths"]
        return f", without {paths if isinstance(paths, str) else 'the files of its check'}"
    return ""
