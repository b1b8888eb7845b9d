"""The dashboard's files and signing in, which are served without the token."""

from hashlib import sha256
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from depute.request import Name
from depute_worker.faces.web import bundles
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


@router.get("/dashboard.js")
def script(request: Request) -> Response:
    return _unless_cached(request, bundles.script(STATIC / "js"), "text/javascript")


@router.get("/dashboard.css")
def styles(request: Request) -> Response:
    return _unless_cached(request, bundles.styles(STATIC / "css"), "text/css")


def _unless_cached(request: Request, text: str, media_type: str) -> Response:
    headers = {"ETag": f'"{sha256(text.encode()).hexdigest()}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(text, headers=headers, media_type=media_type)


@router.post("/sign-in")
def sign_in(request: Request, ticket: Annotated[Name, Body(embed=True)]) -> dict[str, str]:
    credentials: Credentials = request.app.state.credentials
    if not credentials.redeem(ticket):
        raise Unauthorized(
            "This link has been used, or is too old. `depute token --link` prints a new one.",
            code="used_link",
        )
    return {"token": credentials.token}
