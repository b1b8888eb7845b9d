"""What a notification says: a few lines for a person, and the same news as JSON for a program."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from depute.events import Event, EventType
from depute.flow.folder import FlowRun
from depute.formats.text import one_line, printable, shortened
from depute.job import Job, State
from depute.outcome import Usage
from depute.report import describe_changes, describe_cost, next_command

Tone = Literal["info", "success", "warning", "failure"]

#: How much of an answer a program gets, and how much of any text a person does.
ANSWER_LENGTH, GIST_LENGTH = 4000, 500
TITLE_LENGTH = 80
LISTED_JOBS = 5
#: A person hears of these in their batch's summary, and not job by job.
_SUMMED_UP = frozenset({EventType.FINISHED, EventType.FAILOVER, EventType.REATTACHED})
_ENDINGS: dict[str, Tone] = {State.SUCCEEDED: "success", State.FAILED: "failure"}
#: What a chat takes for a mention or a link: `@everyone`, `<!channel>`, `<https://…|words>`, `[words](…)`.
_CHAT_MARKUP = re.compile(r"@|<(?=\S)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"


@dataclass(frozen=True)
class Notice:
    type: str
    id: str
    subject: str
    message: str
    tone: Tone
    #: What a program is told besides.
    facts: Mapping[str, object]
    for_people: bool = True

    def json(self) -> bytes:
        whole = {"type": self.type, "id": self.id, "text": f"{self.subject}\n{self.message}", **self.facts}
        return json.dumps(whole).encode() + b"\n"


TEST = Notice("test", "test", "A test from depute", "Alerts will arrive here.", "info", {})


def _inert(*lines: str) -> str:
    """Tasks and answers are other people's text, which must not ring a whole channel."""
    return _CHAT_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", printable("\n".join(filter(None, lines))))


def notice_of(alert: Event, job: Job) -> Notice:
    facts = alert.model_dump(mode="json", exclude_none=True, exclude={"cursor"})
    facts |= {"title": job.title, "workspace": job.workspace, "state": job.state}
    if job.batch:
        facts["batch"] = job.batch
    if alert.type == EventType.FINISHED:
        del facts["text"]  # A bare "succeeded" would be all that a chat's hook shows.
        if job.answer:
            facts["answer"] = shortened(job.answer, ANSWER_LENGTH)
        news, lines, tone = str(job.state), _outcome(job), _ENDINGS.get(job.state, "info")
        if job.state == State.SUCCEEDED and job.not_landed:
            news, lines, tone = "not landed", [one_line(job.not_landed.text, GIST_LENGTH), *lines], "warning"
    else:
        news, lines, tone = alert.type.replace("_", " "), [alert.text], "warning"
    return Notice(
        type=alert.type,
        id=alert.id or "",
        subject=_inert(f"{news.capitalize()}: {shortened(job.title, TITLE_LENGTH)}"),
        message=_inert(f"Job {job.id} in {PurePath(job.workspace).name}", *lines),
        tone=tone,
        facts=facts,
        for_people=not (job.batch and alert.type in _SUMMED_UP),
    )


def _outcome(job: Job) -> list[str]:
    failed = job.failure if job.state == State.FAILED else None
    return [
        one_line(failed.message if failed else job.answer or "", GIST_LENGTH),
        ", ".join(filter(None, [describe_changes(job.changes), job.review])) if job.changes else "",
        *(one_line(caution.line, GIST_LENGTH) for caution in job.cautions),
        f"Next: {next_command(job)}",
    ]


def notice_of_run(run: FlowRun, error: str) -> Notice:
    """For a workflow run that has ended. Its `error` is given apart, since that has to be masked."""
    return Notice(
        type="flow_finished",
        id=f"{run.id}:flow_finished:{run.lives}",
        subject=_inert(f"{run.state.capitalize()}: workflow {shortened(run.name, TITLE_LENGTH)}"),
        message=_inert(
            f"Run {run.id} in {PurePath(run.workspace).name}",
            one_line(error, GIST_LENGTH),
            f"Next: depute flow view {run.id}",
        ),
        tone=_ENDINGS.get(run.state, "info"),
        facts={"run": run.id, "title": run.name, "workspace": run.workspace, "state": run.state},
    )


def _fate(job: Job) -> str:
    if job.state == State.SUCCEEDED and job.review in ("landed", "pending"):
        return job.review
    return job.state


def summary_of(batch: str, jobs: Sequence[Job], last: Job) -> Notice:
    """For a batch whose `last` job has ended."""
    counts = Counter(map(_fate, jobs))
    tally = ", ".join(f"{count:,} {fate}" for fate, count in counts.most_common())
    open_jobs = [job for job in jobs if _fate(job) in ("pending", State.FAILED)]
    lines = [
        f"{job.id} {_fate(job)}: {shortened(job.title, TITLE_LENGTH)}" for job in open_jobs[:LISTED_JOBS]
    ]
    if len(open_jobs) > LISTED_JOBS:
        lines.append(f"… and {len(open_jobs) - LISTED_JOBS:,} more")
    cost = Usage.total(job.usage for job in jobs).cost_usd
    return Notice(
        type="batch_finished",
        id=f"{last.id}:batch_finished",
        subject=_inert(f"{shortened(PurePath(batch).name, TITLE_LENGTH)} has ended: {tally}"),
        message=_inert(
            f"In {PurePath(last.workspace).name}" + (f", for {describe_cost(cost)}" if cost else ""),
            *lines,
            "Next: depute review",
        ),
        tone="failure" if counts[State.FAILED] else "success",
        facts={
            "job": last.id,
            "title": batch,
            "workspace": last.workspace,
            "state": last.state,
            "batch": batch,
            "counts": counts,
        },
    )
