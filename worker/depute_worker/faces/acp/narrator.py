"""Showing one job in an editor as it goes, and putting its agent's requests to the person there."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import acp
from acp import schema

from depute.aio import AsyncClient
from depute.errors import Conflict, DeputeError
from depute.events import START, Event, EventType, Question
from depute.formats.text import fenced, one_line, printable
from depute.job import Job, State
from depute.review import Diff
from depute_worker.faces.acp.updates import TITLE_LENGTH, Narration, Update, asked, said, verbatim

#: After this many quiet seconds, a job that is still queued says why.
QUIET_SECONDS = 2
APPROVE, DENY = "approve", "deny"


class Narrator:
    def __init__(self, client: AsyncClient, editor: acp.Client, session_id: str, job: Job) -> None:
        self._client, self._editor, self._session_id, self._job = client, editor, session_id, job
        self._narration, self._cursor = Narration(job.id), START
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._waited_for: str | None = None

    async def replay(self) -> None:
        """Its task, and what has happened so far."""
        await self._tell([asked(self._job.task or "")])
        async for event in self._client.events(self._job.id):
            await self._show(event)

    async def follow(self, *, with_task: bool = False) -> Job:
        """The job, once it has ended."""
        if with_task:
            await self._tell([asked(self._job.task or "")])
        self._ask_what_is_open()
        try:
            events = self._client.events(self._job.id, after=self._cursor, follow=True, tick=QUIET_SECONDS)
            async for event in events:
                if event.type in (EventType.STARTED, EventType.NEEDS_INPUT, EventType.TICK):
                    await self._look_again()
                await self._show(event)
        finally:
            for task in self._asking.values():
                task.cancel()
        job = await self._client.get(self._job.id)
        await self._tell(self._narration.closing(job, await self._diff(job)))
        return job

    async def _show(self, event: Event) -> None:
        self._cursor = event.cursor or self._cursor
        await self._tell(self._narration.of(event, self._job.folder))

    async def _tell(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self._editor.session_update(self._session_id, update)

    async def _look_again(self) -> None:
        self._job = job = await self._client.get(self._job.id)
        self._ask_what_is_open()
        if job.state == State.QUEUED and job.waiting_for != self._waited_for:
            self._waited_for = job.waiting_for
            await self._tell([said(fenced(printable(f"Waiting for {job.waiting_for}")))])

    async def _diff(self, job: Job) -> Diff | None:
        with suppress(DeputeError):  # The report says why there is none.
            return await self._client.changes(job.id, turn=True) if job.changes else None
        return None

    def _ask_what_is_open(self) -> None:
        for question in self._job.open_questions:
            if question.id not in self._asking:
                self._asking[question.id] = asyncio.create_task(self._ask(question))

    async def _ask(self, question: Question) -> None:
        """ACP has requests for permission, so a question's answers are offered as ways to allow."""
        is_permission = question.kind == "permission"
        answers = {APPROVE: "Allow"} if is_permission else {str(n): a for n, a in enumerate(question.options)}
        own_words = "" if is_permission else f"\n\nFor another answer: depute answer {self._job.id} TEXT"
        call = schema.ToolCallUpdate(
            tool_call_id=f"{self._job.id}:{question.id}",
            title=printable(one_line(question.text, TITLE_LENGTH)),
            content=[verbatim(question.text + own_words)],
        )
        options = [
            schema.PermissionOption(option_id=key, name=name, kind="allow_once")
            for key, name in answers.items()
        ]
        options.append(schema.PermissionOption(option_id=DENY, name="Deny", kind="reject_once"))
        outcome = (await self._editor.request_permission(self._session_id, call, options)).outcome
        chosen = answers.get(outcome.option_id) if isinstance(outcome, schema.AllowedOutcome) else None
        with suppress(Conflict):  # It has run out, or was settled elsewhere.
            if chosen is None:
                await self._client.respond(self._job.id, "deny", question=question.id)
            elif is_permission:
                await self._client.respond(self._job.id, "approve", question=question.id)
            else:
                await self._client.respond(self._job.id, "answer", chosen, question=question.id)
        ended = schema.ToolCallProgress(
            tool_call_id=call.tool_call_id, status="completed" if chosen else "failed"
        )
        await self._tell([ended])
