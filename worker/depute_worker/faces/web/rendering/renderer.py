"""The server's side. Some texts keep a lexer busy for minutes, so a process of its own does the parsing."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request, Response
from pydantic import Field

from depute_worker.faces.web.routes.common import Input

PATH = "/api/render"
#: `rendered.js` knows the first two. Past the third, a browser would take too long to lay it out.
MAX_TEXTS, MAX_TEXT_LENGTH, MAX_NODES_BYTES = 50, 200_000, 2 * 2**20
AS_WRITTEN = b"null"

router = APIRouter()


class Source(Input):
    kind: Literal["markdown", "terminal", "code"]
    text: str = Field(max_length=MAX_TEXT_LENGTH)
    #: Of the file that code is from.
    name: str = Field("", max_length=4096)


class Renderer:
    def __init__(self) -> None:
        self._process: Process | None = None
        self._turn = asyncio.Lock()

    async def render(self, source: Source) -> bytes:
        """The JSON of its nodes, or `AS_WRITTEN` if that costs too much."""
        async with self._turn:
            if self._process is None or self._process.returncode is not None:
                self._process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", __package__),
                    stdin=PIPE,
                    stdout=PIPE,
                    limit=MAX_NODES_BYTES,
                    start_new_session=True,  # Ctrl-C is for the server.
                )
            assert self._process.stdin
            assert self._process.stdout
            self._process.stdin.write(json.dumps(dict(source)).encode() + b"\n")
            try:
                return await self._process.stdout.readuntil()
            except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                await self.aclose()
                return AS_WRITTEN

    async def aclose(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()


@router.post(PATH)
async def render(request: Request, sources: Annotated[list[Source], Body(max_length=MAX_TEXTS)]) -> Response:
    renderer: Renderer = request.app.state.renderer
    rendered = [await renderer.render(source) for source in sources]
    return Response(b"[" + b",".join(rendered) + b"]", media_type="application/json")
