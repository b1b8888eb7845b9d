"""A run's agent calls, as keyed jobs: submitting a key again finds the job instead of launching another."""

import asyncio
import itertools
from collections.abc import Iterable
from functools import partial

from depute.aio import AsyncClient
from depute.errors import Forbidden
from depute.flow.folder import FlowRun
from depute.flow.journal import Journal, JournalEntry
from depute.job import FlowTag, Job, State
from depute.report import MARKS, describe_failure
from depute.request import JobRequest

#: How long a call waits before it says what for.
QUIET_SECONDS = 15
STOP_SECONDS = 30


class Calls:
    def __init__(self, client: AsyncClient, run: FlowRun, journal: Journal) -> None:
        self._client, self._run, self._journal = client, run, journal
        self._room = asyncio.Semaphore(run.terms.concurrency)
        #: The key of each call that has a job, by the job's id.
        self._keys = {entry.job: entry.key for entry in journal.entries if entry.type == "submitted"}
        self._withdrawn = {entry.job for entry in journal.entries if entry.type == "withdrawn"}
        self._stopping: list[str] = []

    @property
    def client(self) -> AsyncClient:
        return self._client

    async def make(self, key: str, request: JobRequest, phase: str | None) -> Job:
        tag = FlowTag(run=self._run.id, name=self._run.name, phase=phase)
        return Job.model_validate(
            await self._journal.once(key, partial(self._see_through, key, request, tag))
        )

    async def _see_through(self, key: str, request: JobRequest, tag: FlowTag) -> JournalEntry:
        async with self._room:
            for take in itertools.count(1):
                job = await self._wait(key, self._submit(key, take, request, tag))
                if job.state == State.SUCCEEDED or job.id not in self._withdrawn:
                    break
        why = f" ({describe_failure(job.failure)})" if job.failure else ""
        text = f"{MARKS[job.state]} {job.id} {job.title}{why}"
        return JournalEntry(type="agent", key=key, job=job.id, text=text, value=job)

    def _submit(self, key: str, take: int, request: JobRequest, tag: FlowTag) -> Job:
        """Not on a thread: a branch that is cancelled meanwhile would leave a job that nobody knows of."""
        if len({*self._keys.values(), key}) > (limit := self._run.terms.max_agents):
            raise Forbidden(
                f"The run has reached its limit of {limit} agent calls. Raise --max-agents.",
                code="too_many_agents",
                limit=limit,
            )
        options = request.model_dump(exclude_unset=True, exclude={"key"})
        job = self._client.sync.submit(key=f"{self._job_key(key)}{take}", flow=tag, **options)
        if job.id not in self._keys:
            self._keys[job.id] = key
            self._journal.add(
                JournalEntry(type="submitted", key=key, job=job.id, text=f"… {job.id} {job.title}")
            )
        return job

    def _job_key(self, key: str) -> str:
        return f"flow:{self._run.id}:{key}"

    async def _wait(self, key: str, job: Job) -> Job:
        said = None
        try:
            while not job.ended:
                [job] = (await self._client.wait_many([job.id], timeout=QUIET_SECONDS)).jobs
                if job.waiting and job.waiting != said:
                    said = job.waiting
                    self._journal.add(
                        JournalEntry(type="waiting", key=key, text=f"… {job.id} waits for {said.text}")
                    )
        except asyncio.CancelledError:
            self._withdraw([job])
            raise
        return job

    def _withdraw(self, jobs: Iterable[Job]) -> None:
        """Noted first, so that a resume does not take the cancellation for the call's result."""
        for job in jobs:
            if job.id not in self._stopping:
                text = f"■ {job.id} {job.title}"
                self._journal.add(
                    JournalEntry(type="withdrawn", key=self._keys.get(job.id, ""), job=job.id, text=text)
                )
                self._stopping.append(job.id)
                self._client.sync.cancel(job.id)

    async def stop(self, under: str = "") -> None:
        """Cancel the unfinished jobs whose keys start so, those of earlier lives too, and see them end."""
        for state in (State.QUEUED, State.RUNNING):
            jobs = self._client.sync.list(state=state, flow=self._run.id, limit=len(self._keys) + 1)
            self._withdraw(job for job in jobs if (job.key or "").startswith(self._job_key(under)))
        if self._stopping:
            await self._client.wait_many(self._stopping, timeout=STOP_SECONDS)

    def forget_failures(self) -> None:
        """Have the calls whose jobs or commands did not succeed made again."""
        for entry in list(self._journal.results.values()):
            if entry.has_failed and entry.type == "shell":
                self._journal.add(JournalEntry(type="withdrawn", key=entry.key, text=f"↻ {entry.text[2:]}"))
            elif entry.has_failed:
                self._withdrawn.add(entry.job)
                text = f"↻ {entry.job} {entry.value['title']}"
                self._journal.add(JournalEntry(type="withdrawn", key=entry.key, job=entry.job, text=text))
