"""The dashboard's files and signing in, which are served without the token."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from depute.request import Name
from depute_worker.faces.web.credentials import Credentials
from depute_worker.faces.web.errors import Unauthorized

STATIC = Path(__file__).parent / "static"
INDEX = STATIC / "index.html"
PAGES = (
    "/",
    "/jobs",
    "/jobs/{id}",
    "/conversations/{id}",
    "/flows",
    "/flows/{id}",
    "/new",
    "/usage",
    "/settings",
)

router = APIRouter()
files = StaticFiles(directory=STATIC)


async def page() -> FileResponse:
    """One file for them all: its script reads the address."""
    return FileResponse(INDEX)


for path in PAGES:
    router.add_api_route(path, page)


@router.post("/sign-in")
def sign_in(request: Request, ticket: Annotated[Name, Body(embed=True)]) -> dict[str, str]:
    credentials: Credentials = request.app.state.credentials
    if not credentials.redeem(ticket):
        raise Unauthorized(
            "This link has been used, or is too old. `depute token --link` prints a new one.",
            code="used_link",
        )
    return {"token": credentials.token}
