"""One conversation in an editor. Its jobs and its choices are stored, so it can be loaded at any time."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import acp

from depute.aio import AsyncClient
from depute.errors import NotFound
from depute.job import Job
from depute.options import Options
from depute_worker.faces.acp.choices import Choices
from depute_worker.faces.acp.narrator import Narrator
from depute_worker.faces.acp.prompts import Block, read_prompt


class Session:
    choices: Choices

    def __init__(self, client: AsyncClient, editor: acp.Client, label: str, workspace: str) -> None:
        self._client, self._editor = client, editor
        self.label, self.workspace = label, workspace
        #: Shows the jobs that had not ended when the session was loaded.
        self._catching_up: asyncio.Task[None] | None = None
        self._submitting = asyncio.Lock()

    async def jobs(self) -> list[Job]:
        try:
            return await self._client.turns(self.label, self.workspace)
        except NotFound:
            return []

    def _narrator(self, job: Job) -> Narrator:
        return Narrator(self._client, self._editor, self.label, job)

    async def load(self, given: Options) -> None:
        """Show the conversation so far. What is still going on is shown as it happens."""
        jobs = await self.jobs()
        last = jobs[-1] if jobs else None
        home = self._client.sync.home
        self.choices = await self._client.call(Choices, home, self.label, self.workspace, given, last)
        while jobs and jobs[0].ended:
            await self._narrator(jobs.pop(0)).follow(with_task=True)
        if jobs:
            running = self._narrator(jobs[0])
            await running.replay()
            self._catching_up = asyncio.create_task(self._catch_up(running, jobs[1:]))

    async def _catch_up(self, running: Narrator, queued: list[Job]) -> None:
        await running.follow()
        for job in queued:
            await self._narrator(job).follow(with_task=True)

    def close(self) -> None:
        if self._catching_up:
            self._catching_up.cancel()

    async def prompt(self, blocks: list[Block]) -> Job:
        """The job, once it has ended."""
        async with self._submitting:
            with TemporaryDirectory() as scratch:
                task, images = read_prompt(blocks, self.workspace, Path(scratch))
                options: Options = {"park": 0, **self.choices.options}  # Somebody is waiting.
                options |= {
                    "workspace": self.workspace,
                    "label": self.label,
                    "continue_": True,
                    "image": images,
                }
                job = await self._client.submit(task, **options)
        if self._catching_up:
            await asyncio.wait([self._catching_up])
        return await self._narrator(job).follow()

    async def cancel(self) -> None:
        async with self._submitting:  # A cancel may come on the heels of its prompt.
            await self._client.cancel_many([job.id for job in await self.jobs() if not job.ended])
