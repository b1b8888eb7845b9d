"""A job's events and changes, as the updates that an editor shows."""

import os
import re
from collections.abc import Iterator
from typing import Literal

from acp import schema

from depute.events import ALERTS, Event, EventType, ToolKind
from depute.formats.text import fenced, one_line, printable
from depute.job import Job
from depute.report import describe_changes, report
from depute.review import Diff
from depute_worker.faces.patches import parts_for

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
)
Status = Literal["completed", "failed"]

TITLE_LENGTH = 200
#: Beyond these, `depute diff` has the rest.
SHOWN_FILES, SHOWN_PATCH_BYTES = 50, 2**20
_KINDS: dict[ToolKind | None, Literal["read", "edit", "execute"]] = {
    "read": "read",
    "edit": "edit",
    "shell": "execute",
}
_HUNK = re.compile(r"^@@ .*\n", re.MULTILINE)


def asked(task: str) -> Update:
    return schema.UserMessageChunk(content=schema.TextContentBlock(text=task))


def said(text: str) -> Update:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=f"{text}\n\n"))


def verbatim(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(printable(text))))


class Narration:
    """Of one job. It is given each event once, in order."""

    def __init__(self, job_id: str) -> None:
        self._job_id = job_id
        self._open_calls: set[str] = set()
        self._words: list[str] = []

    def of(self, event: Event, folder: str) -> Iterator[Update]:
        call = f"{self._job_id}:{event.attempt}:{event.call_id or event.cursor}"
        status: Status = "failed" if event.ok is False or event.denied else "completed"
        match event.type:
            case EventType.TEXT:
                self._words += event.text.split()
                yield said(event.text)
            case EventType.THINKING:
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=f"{event.text}\n\n"))
            case EventType.TOOL_START:
                yield self._start(call, event, folder)
            case EventType.TOOL_END:
                if call not in self._open_calls:  # Some CLIs show a tool only when it is over.
                    yield self._start(call, event, folder)
                self._open_calls.remove(call)
                output = [verbatim(event.text)] if event.text else []
                yield schema.ToolCallProgress(tool_call_id=call, status=status, content=[*output])
            case EventType.CHECK:
                yield schema.ToolCallStart(
                    tool_call_id=call,
                    title="Check",
                    kind="execute",
                    status=status,
                    content=[verbatim(event.text)],
                )
            case EventType.STARTED | EventType.FINISHED:
                yield from self._cut_off()
            case kind if kind in ALERTS - {EventType.NEEDS_INPUT}:
                yield said(fenced(printable(f"! {event.text}")))

    def _start(self, call: str, event: Event, folder: str) -> Update:
        self._open_calls.add(call)
        return schema.ToolCallStart(
            tool_call_id=call,
            title=printable(one_line(f"{event.tool or 'Tool'} {event.text}", TITLE_LENGTH)),
            kind=_KINDS.get(event.tool_kind, "other"),
            status="in_progress",
            locations=[
                schema.ToolCallLocation(path=os.path.join(folder, path)) for path in event.paths or ()
            ],
        )

    def _cut_off(self) -> Iterator[Update]:
        """The tools of an attempt that is over will never end."""
        while self._open_calls:
            yield schema.ToolCallProgress(tool_call_id=self._open_calls.pop(), status="failed")

    def closing(self, job: Job, diff: Diff | None) -> Iterator[Update]:
        # A timeline holds only the start of a long answer.
        if job.answer and "".join(job.answer.split()) not in "".join(self._words):
            yield said(job.answer)
        if diff and diff.changes:
            yield schema.ToolCallStart(
                tool_call_id=f"{job.id}:changes",
                title=f"Changes{' in a worktree' if job.worktree else ''}: {describe_changes(diff.changes)}",
                kind="edit",
                status="completed",
                content=[*_hunks(diff, job.workspace)],
            )
        yield said(fenced(report(job.model_copy(update={"answer": None, "earlier_answers": []}))))


def _hunks(diff: Diff, workspace: str) -> Iterator[schema.FileEditToolCallContent]:
    if len(diff.patch) > SHOWN_PATCH_BYTES:
        return
    for change in [change for change in diff.changes if change.in_patch][:SHOWN_FILES]:
        for part in parts_for([change.path], diff.patch):
            for hunk in _HUNK.split(part.decode(errors="replace"))[1:]:
                yield schema.FileEditToolCallContent(
                    path=os.path.join(workspace, change.path),
                    old_text=None if change.operation == "added" else _side(hunk, "-"),
                    new_text=_side(hunk, "+"),
                )


def _side(hunk: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n") if line.startswith((" ", sign)))
