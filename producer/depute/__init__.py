"""A task queue for coding agents. Start with `Client`."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from depute.aio import AsyncClient as AsyncClient
    from depute.client import Client as Client
    from depute.errors import DeputeError as DeputeError
    from depute.events import Event as Event
    from depute.job import Job as Job
    from depute.request import JobRequest as JobRequest

# Loaded on first use, so that the supervisor and `--help` pay for neither pydantic nor redis.
_MODULES = {
    "AsyncClient": "aio",
    "Client": "client",
    "DeputeError": "errors",
    "Event": "events",
    "Job": "job",
    "JobRequest": "request",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'depute' has no attribute {name!r}")
    return getattr(import_module(f"depute.{_MODULES[name]}"), name)
