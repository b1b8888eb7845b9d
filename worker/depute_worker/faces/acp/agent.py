"""The requests that an editor makes. Jobs go on when it closes."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import acp
from acp import schema

from depute import __version__
from depute.aio import AsyncClient
from depute.client import Client
from depute.errors import BadInput, DeputeError, NotFound
from depute.formats.text import fenced, one_line, printable
from depute.job import State
from depute.options import Options
from depute.report import describe_failure
from depute_worker.faces.acp.prompts import Block
from depute_worker.faces.acp.session import Session
from depute_worker.faces.acp.updates import said

#: A session's id is its conversation's label.
LABEL_PREFIX = "editor-"
#: Each is the `Client` method of that name, on the session's result.
COMMANDS = {
    "apply": "Bring the worktree's changes into your files",
    "land": "Make the worktree's changes a checked commit, on this branch or the one that you name",
    "revert": "Take this conversation's changes out of your files",
    "discard": "Reject the worktree's changes",
}
INVALID_PARAMS, INTERNAL_ERROR = -32602, -32603


@asynccontextmanager
async def _explained() -> AsyncIterator[None]:
    """An editor shows an error's message, and the SDK would make that "Internal error"."""
    try:
        yield
    except DeputeError as error:
        code = INVALID_PARAMS if isinstance(error, BadInput) else INTERNAL_ERROR
        raise acp.RequestError(code, printable(str(error))) from None


class Agent:
    _editor: acp.Client

    def __init__(self, client: AsyncClient, given: Options) -> None:
        self._client, self._given = client, given
        self._sessions: dict[str, Session] = {}
        self._announcing: asyncio.Task[None] | None = None

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="depute", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
            ),
        )

    @_explained()
    async def new_session(self, cwd: str, **_: Any) -> schema.NewSessionResponse:
        session = await self._open(LABEL_PREFIX + secrets.token_hex(5), cwd)
        return schema.NewSessionResponse(
            session_id=session.label, modes=session.choices.modes(), config_options=[*session.choices.menus()]
        )

    @_explained()
    async def load_session(self, cwd: str, session_id: str, **_: Any) -> schema.LoadSessionResponse:
        if not session_id.startswith(LABEL_PREFIX):
            raise acp.RequestError.session_not_found(session_id)
        choices = (await self._open(session_id, cwd)).choices
        return schema.LoadSessionResponse(modes=choices.modes(), config_options=[*choices.menus()])

    async def _open(self, label: str, cwd: str) -> Session:
        if label in self._sessions:
            self._sessions.pop(label).close()
        session = Session(self._client, self._editor, label, os.path.realpath(cwd))
        await session.load(self._given)
        self._sessions[label] = session
        self._announcing = asyncio.create_task(self._announce_commands(label, asyncio.current_task()))
        return session

    async def _announce_commands(self, label: str, request: asyncio.Task[Any] | None) -> None:
        if request:  # An editor knows of a new session only once it has the reply.
            await asyncio.wait([request])
        commands = [schema.AvailableCommand(name=name, description=about) for name, about in COMMANDS.items()]
        await self._editor.session_update(label, schema.AvailableCommandsUpdate(available_commands=commands))

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise acp.RequestError.session_not_found(session_id)
        return self._sessions[session_id]

    @_explained()
    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        return schema.ListSessionsResponse(
            sessions=[
                schema.SessionInfo(
                    session_id=each.label,
                    cwd=each.workspace,
                    title=printable(each.last_job.title),
                    updated_at=each.last_job.created_at.isoformat(),
                )
                for each in await self._client.conversations()
                if each.label.startswith(LABEL_PREFIX)
                and (not cwd or each.workspace == os.path.realpath(cwd))
            ]
        )

    @_explained()
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        self._session(session_id).choices.choose("mode", mode_id)

    @_explained()
    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        choices = self._session(session_id).choices
        choices.choose(config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=[*choices.menus()])

    @_explained()
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        session = self._session(session_id)
        # An editor may attach its open files to any prompt.
        words = " ".join(block.text for block in prompt if isinstance(block, schema.TextContentBlock)).split()
        if words and words[0] in [f"/{name}" for name in COMMANDS]:
            await self._review(session, words[0].removeprefix("/"), " ".join(words[1:]))
            return schema.PromptResponse(stop_reason="end_turn")
        job = await session.prompt(prompt)
        if job.state == State.FAILED and job.failure:
            why = one_line(job.failure.message, 300)
            raise DeputeError(f"Job {job.id} failed: {describe_failure(job.failure)}. {why}")
        return schema.PromptResponse(stop_reason="cancelled" if job.state == State.CANCELLED else "end_turn")

    async def _review(self, session: Session, action: str, rest: str) -> None:
        if rest and action != "land":
            raise BadInput(f"/{action} takes nothing after it. To choose files, use `depute {action}`.")
        jobs = await session.jobs()
        if not jobs:
            raise NotFound("This conversation has changed nothing yet. Give it a task first.")
        last = jobs[-1]
        options = {"onto": rest or last.land, "pr": last.pr} if action == "land" else {}
        done = await getattr(self._client, action)(last.id, **options)
        await self._editor.session_update(session.label, said(fenced(done.text())))

    async def cancel(self, session_id: str, **_: Any) -> None:
        await self._session(session_id).cancel()


async def serve(given: Options) -> None:
    """Until the editor closes stdin."""
    async with AsyncClient(Client(source="acp")) as client:
        # The SDK answers for the methods that an agent lacks, but its type names them all.
        await acp.run_agent(cast(acp.Agent, Agent(client, given)))
