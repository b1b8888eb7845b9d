"""The application: the guard, then the API's routes or the dashboard's files."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from depute.aio import AsyncClient
from depute.client import Client
from depute_worker.faces.web import dashboard, monitoring
from depute_worker.faces.web.credentials import Credentials
from depute_worker.faces.web.errors import ErrorBody, handle_errors
from depute_worker.faces.web.feeds import Feeds
from depute_worker.faces.web.guard import Guard
from depute_worker.faces.web.pulses import announcing_runs
from depute_worker.faces.web.rendering import renderer
from depute_worker.faces.web.routes import changes, conversations, flows, jobs, machine, overview, progress


def create_app(client: Client, credentials: Credentials, exposed_as: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def connected(app: FastAPI) -> AsyncIterator[None]:
        async with (
            AsyncClient(client) as app.state.client,
            aclosing(renderer.Renderer()) as app.state.renderer,
            announcing_runs(app.state.client),
        ):
            app.state.feeds = Feeds(app.state.client)
            yield

    app = FastAPI(
        title="depute",
        summary="Hand coding tasks to agent CLIs, and follow them.",
        version=version("depute"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # Those pages load their scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=connected,
    )
    app.state.credentials = credentials
    for routes in (overview, jobs, progress, changes, conversations, flows, machine):
        app.include_router(
            routes.router,
            prefix="/api",
            # This only describes the token. The guard checks it, before any body is read.
            dependencies=[Depends(HTTPBearer(auto_error=False))],
            responses={
                "4XX": {"model": ErrorBody, "description": "The request was refused."},
                "5XX": {"model": ErrorBody, "description": "It could not be done."},
            },
        )
    app.include_router(dashboard.router, include_in_schema=False)
    app.include_router(renderer.router, include_in_schema=False)
    app.include_router(monitoring.router, include_in_schema=False)
    app.mount("/static", dashboard.files)
    handle_errors(app, dashboard.INDEX)
    app.add_middleware(Guard, credentials, exposed_as)
    return app
