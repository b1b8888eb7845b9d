"""What most routes share: the client, a job's id, and the two ways to answer."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from depute.aio import AsyncClient
from depute.client import Client


async def _async_client(request: Request) -> AsyncClient:
    client: AsyncClient = request.app.state.client
    return client


async def _sync_client(request: Request) -> Client:
    return (await _async_client(request)).sync


#: For the routes that wait, and so must not hold a thread.
Async = Annotated[AsyncClient, Depends(_async_client)]
Sync = Annotated[Client, Depends(_sync_client)]
JobId = Annotated[str, Path(description="A job's id, or a unique prefix of it.")]
Format = Annotated[Literal["json", "md"], Query(description="`md` is text for a person or a model.")]


class Input(BaseModel):
    """A request's body, in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid")


def reads(model: object, *other_types: str) -> dict[str, Any]:
    """How a route that answers with `show` is described."""
    content: dict[str, object] = {kind: {} for kind in ("text/markdown", *other_types)}
    return {"response_model": model, "responses": {200: {"content": content}}}


def show(value: object, format: str, text: Callable[[], str]) -> Response:
    if format == "md":
        return Response(f"{text()}\n", media_type="text/markdown")
    return Response(to_json(value), media_type="application/json")
