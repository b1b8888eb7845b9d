"""What tools return. The caller pays for every character, so nothing here is unbounded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mcp import types
from pydantic_core import to_json

from depute.client import Client
from depute.errors import BadInput
from depute.job import Job
from depute.report import ANSWER_LENGTH, report

#: About 4,000 tokens, well under the size at which hosts cut a result or warn about it.
PAGE_LENGTH = 16_000


@dataclass(frozen=True)
class ToolResult:
    text: str
    facts: dict[str, Any] = field(default_factory=dict)

    def result(self) -> types.CallToolResult:
        # Some hosts show their model only the structured content, so the text goes there as well.
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=self.text)],
            structured_content={**self.facts, "text": self.text},
        )


def job_facts(job: Job) -> dict[str, Any]:
    """What a program would branch on, under the names that `--json` uses. The rest is in the report."""
    shown: dict[str, Any] = {"failure": {"kind"}, "stalled": True, "questions": {"__all__": {"id", "kind"}}}
    shown |= {"review": True, "cautions": {"__all__": {"kind"}}}
    if len(to_json(job.output)) <= ANSWER_LENGTH:
        shown["output"] = True
    rest = job.model_dump(mode="json", include=shown, exclude_defaults=True)
    return {"id": job.id, "state": job.state.value, **rest}


def _advice(ids: Sequence[str]) -> str:
    return f"To go on, call wait with ids {to_json(ids).decode()}."


def one_report(client: Client, job: Job) -> ToolResult:
    if not job.ended:
        return ToolResult(f"{report(job)}\n\nStill {job.state}. {_advice([job.id])}", job_facts(job))
    client.mark_seen([job.id])
    return ToolResult(report(job), job_facts(job))


def many_reports(client: Client, jobs: Sequence[Job]) -> ToolResult:
    """As many as fit a page, the most pressing first. Only those count as seen."""
    shown: list[Job] = []
    texts: list[str] = []
    for job in sorted(jobs, key=lambda job: (not (job.questions or job.stalled), not job.ended)):
        text = report(job)
        if texts and sum(map(len, texts)) + len(text) > PAGE_LENGTH:
            break
        shown.append(job)
        texts.append(text)
    delivered = [job.id for job in shown if job.ended]
    client.mark_seen(delivered)
    if pending := [job.id for job in jobs if job.id not in delivered]:
        unfinished = sum(not job.ended for job in jobs)
        unshown = f", {len(pending) - unfinished} ended but not shown" if len(pending) > unfinished else ""
        texts.append(f"{unfinished} still running or queued{unshown}. {_advice(pending)}")
    return ToolResult(
        "\n\n---\n".join(texts), {"jobs": [job_facts(job) for job in shown], "pending": pending}
    )


def page(text: str, offset: int, **facts: Any) -> ToolResult:
    """From `offset` to the last whole line that fits."""
    if offset > len(text):
        raise BadInput(f"offset is past the end, which is at {len(text)}. Start again from 0.")
    if len(text) - offset <= PAGE_LENGTH:
        return ToolResult(text[offset:], facts)
    end = text.rfind("\n", offset, offset + PAGE_LENGTH) + 1 or offset + PAGE_LENGTH
    more = f"\n… {len(text) - end:,} more characters: call again with offset {end}."
    return ToolResult(text[offset:end] + more, facts | {"next_offset": end})
