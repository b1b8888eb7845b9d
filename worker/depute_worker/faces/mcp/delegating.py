"""`delegate` and `wait`: the tools that block, and say what is going on while they do."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from depute.client import Client
from depute.errors import DeputeError
from depute.events import EventType
from depute.formats.text import counted, one_line, printable
from depute.job import Job
from depute.request import JobRequest, Name, Text, Texts
from depute_worker.faces.mcp.results import ToolResult, many_reports, one_report
from depute_worker.faces.mcp.tool import DIRECTS_AN_AGENT, READS, Tool, ToolContext

#: Most hosts give up on a call after 60 s.
WAIT_SECONDS = 45
PROGRESS_SECONDS = 2
MAX_AWAITED = 100
#: The alerts that the caller can do something about.
CALLS_FOR_ACTION = frozenset({EventType.STALLED, EventType.NEEDS_INPUT})


def _doing(client: Client, ids: Sequence[str]) -> str:
    def line(job: Job) -> str:
        detail = f"waiting for {job.waiting_for}" if job.waiting_for else job.last_action
        return f"{job.id} {job.state}: {detail}" if detail else f"{job.id} {job.state}"

    return printable(one_line("; ".join(line(client.get(job_id)) for job_id in ids[:3]), 300))


async def _show_progress(call: ToolContext, ids: Sequence[str], seconds: float) -> None:
    began = time.monotonic()
    with suppress(DeputeError):  # The wait meets the same error, and reports it.
        while True:
            doing = await call.client.call(_doing, call.client.sync, ids)
            await call.progress(time.monotonic() - began, seconds, doing)
            await asyncio.sleep(PROGRESS_SECONDS)


async def watch(call: ToolContext, ids: Sequence[str], seconds: float, *, first: bool = True) -> list[Job]:
    """The jobs, once there is news of them or the time is up."""
    progress = asyncio.create_task(_show_progress(call, ids, seconds))
    try:
        return (await call.client.wait_many(ids, first=first, alerts=CALLS_FOR_ACTION, timeout=seconds)).jobs
    finally:
        progress.cancel()


class Blocking(Tool):
    wait_seconds: float = Field(WAIT_SECONDS, ge=0, description=f"Default {WAIT_SECONDS}. 0 returns at once.")


class DelegateTool(Blocking, JobRequest):
    """Hand a coding task to another agent CLI. It sees none of your conversation, so make `task`
    self-contained: goal, files, constraints. Give `workspace` as an absolute path. Returns the report
    (answer, measured changes, cost), or the id and progress if the job is still going: then call `wait`.
    Repeating an unfinished task returns the same job. To start several, set wait_seconds 0. To follow up
    on an ended job, set `from`.
    """

    hints = DIRECTS_AN_AGENT

    async def run(self, call: ToolContext) -> ToolResult:
        client = call.client
        options = self.model_dump(exclude_unset=True, exclude={"wait_seconds"})
        options.setdefault("park", 0)  # The caller is waiting, and would rather hear of a usage limit now.
        job = await client.submit(join_unfinished=True, **options)
        [job] = await watch(call, [job.id], self.wait_seconds)
        return await client.call(one_report, client.sync, job)


class WaitTool(Blocking):
    """Wait until one of the jobs ends, stalls or asks something, and return their reports. Running out of
    time cancels nothing: call again. Without `ids`, takes the jobs delegated in `workspace` whose results
    you have not seen, from earlier sessions too.
    """

    hints = READS

    ids: Texts = Field([])
    batch: Name | None = Field(None, description="Instead, this batch's unfinished jobs.")
    all: bool = Field(False, description="Wait for every end, not only the first.")
    workspace: Text = Field(".", description="Default: the current folder.")

    async def run(self, call: ToolContext) -> ToolResult:
        client = call.client
        ids, remark = await client.call(self._chosen, client.sync)
        if ids:
            jobs = await watch(call, ids, self.wait_seconds, first=not self.all)
            reply = await client.call(many_reports, client.sync, jobs)
        else:
            reply = ToolResult("No delegated job here is unfinished or unseen.", {"jobs": [], "pending": []})
        return replace(reply, text=reply.text + remark)

    def _chosen(self, client: Client) -> tuple[list[str], str]:
        """The ids to wait for, and a remark on the jobs that are left out."""
        if self.ids:
            return self.ids, ""
        if not self.batch:
            return self._unseen(client)
        jobs = client.batch(self.batch)
        ids = [job.id for job in jobs if not job.ended][:MAX_AWAITED]
        others = len(jobs) - len(ids)
        return ids, f"\n\nThe batch has {counted(others, 'other job')}. See status." if others else ""

    def _unseen(self, client: Client) -> tuple[list[str], str]:
        """Those in other folders may be another parent's to collect."""
        folder = Path(os.path.realpath(os.path.expanduser(self.workspace)))
        unseen = client.unseen()
        ids = [job.id for job in unseen if Path(job.workspace).is_relative_to(folder)][:MAX_AWAITED]
        others = len(unseen) - len(ids)
        return ids, f"\n\nBesides these: {counted(others, 'unseen job')}. See status." if others else ""
