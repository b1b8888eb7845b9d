"""This machine: its trusted workspaces, its backends and their models, and its settings."""

from pathlib import Path
from typing import Annotated, Any

import tomlkit
from fastapi import APIRouter, Body, Query, Response

from depute.formats.text import printable
from depute_worker.faces.tables import table
from depute_worker.faces.web.routes.common import Format, Sync, reads, show
from depute_worker.faces.web.settings import OpenSettings, change_settings, open_settings
from depute_worker.machine.backends import BackendInfo, inspect_backends, list_models
from depute_worker.machine.cursor_quota import Quota, cursor_quota

Refresh = Annotated[bool, Query(description="Ask the CLIs again, though their last answer is recent.")]
EXAMPLE_CHANGE = {"chain": ["pi", "claude:sonnet"], "limits": {"stall": "2m", "idle": None}}

router = APIRouter(tags=["machine"])


@router.get("/workspaces", **reads(list[str]))
def workspaces(client: Sync, format: Format = "json") -> Response:
    """The trusted folders. Only `depute trust` and the config add to them."""
    folders = [printable(str(folder)) for folder in client.trusted()]
    return show(folders, format, lambda: "\n".join(f"- {folder}" for folder in folders) or "None is trusted.")


@router.get("/projects", **reads(list[str]))
def projects(client: Sync, format: Format = "json") -> Response:
    """The folders that have jobs, and the trusted ones above them."""
    used = {Path(folder) for folder in client.workspaces()}
    above = {parent for folder in used for parent in folder.parents}.intersection(client.trusted())
    folders = [printable(str(folder)) for folder in sorted(used | above)]
    return show(folders, format, lambda: "\n".join(f"- {folder}" for folder in folders) or "No jobs.")


@router.get("/backends", **reads(list[BackendInfo]))
def backends(client: Sync, refresh: Refresh = False, format: Format = "json") -> Response:
    """Each backend: whether it is installed and signed in, and the fix if not."""
    found = inspect_backends(client.home, refresh)
    rows = [(each.name, each.path, each.version, each.signed_in, each.fix) for each in found]
    return show(found, format, lambda: table([("BACKEND", "PATH", "VERSION", "SIGNED IN", "FIX"), *rows]))


@router.get("/models", **reads(dict[str, list[str] | None]))
def models(client: Sync, refresh: Refresh = False, format: Format = "json") -> Response:
    """The models of each installed backend, or null where its CLI lists none."""
    found = list_models(client.home, refresh=refresh)
    targets = [f"{name}:{model}" if model else name for name in found for model in found[name] or [""]]
    return show(found, format, lambda: printable("\n".join(f"- {target}" for target in targets)))


@router.get("/quota", **reads(Quota | None))
def quota(client: Sync, format: Format = "json") -> Response:
    """How much of a Cursor plan is used, or null while `cursor_quota` is off."""
    used = cursor_quota(client.home)
    return show(used, format, lambda: used.text() if used else "Off: depute config set cursor_quota true")


@router.get("/settings", **reads(OpenSettings))
def get_settings(client: Sync, format: Format = "json") -> Response:
    """The settings that are open to HTTP callers."""
    shown = open_settings(client.home)
    return show(shown, format, lambda: f"```toml\n{tomlkit.dumps(shown.model_dump(exclude_none=True))}```")


@router.patch("/settings")
def update_settings(
    client: Sync, changes: Annotated[dict[str, Any], Body(examples=[EXAMPLE_CHANGE])]
) -> OpenSettings:
    """Change settings, all or none, from the next job on. Null restores a default."""
    change_settings(client.home, changes)
    return open_settings(client.home)
