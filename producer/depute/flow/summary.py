"""A run in words."""

from collections.abc import Sequence

from pydantic_core import to_json

from depute.flow.folder import FlowRun
from depute.flow.journal import JournalEntry
from depute.formats.text import counted, printable
from depute.job import Job
from depute.outcome import Usage
from depute.report import describe_usage


def describe_entry(entry: JournalEntry) -> str:
    return printable(f"── {entry.text}" if entry.type == "phase" else entry.text)


def describe_result(run: FlowRun) -> str:
    return printable(run.result if isinstance(run.result, str) else to_json(run.result, indent=2).decode())


def describe_end(run: FlowRun, entries: Sequence[JournalEntry]) -> str:
    jobs = {entry.job: Job.model_validate(entry.value) for entry in entries if entry.type == "agent"}
    usage = describe_usage(Usage.total(job.usage for job in jobs.values()))
    facts = "; ".join(filter(None, [f"{counted(len(jobs), 'job')} ended", usage]))
    lines = [f"Run {run.id} of {run.name} {run.state}: {facts}", run.error]
    if run.state in ("interrupted", "cancelled") or (run.state == "failed" and entries):
        retry = " --retry-failed" if run.error and any(entry.has_failed for entry in entries) else ""
        lines.append(f"Next: depute flow resume {run.id}{retry}")
    return printable("\n".join(filter(None, lines)))


def summarise(run: FlowRun, entries: Sequence[JournalEntry]) -> str:
    """Each job is shown once, as it last stood."""
    latest = {entry.job or entry.key: entry for entry in entries if entry.type != "waiting"}
    timeline = "\n".join(filter(None, map(describe_entry, latest.values())))
    result = "" if run.result is None else describe_result(run)
    return "\n\n".join(filter(None, [describe_end(run, entries), timeline, result])) + "\n"
