"""Keeping Cargo's builds apart. It goes by file times, so a shared build folder passes for any checkout's."""

from collections.abc import Mapping
from pathlib import Path

from depute.config.repository import read_git_file
from depute_worker.workspace.git.repository import top_of

_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")


def own_target(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The variable that overrides a shared one. `env` is turned already, and `folder` is in the checkout."""
    named = next(filter(None, map(env.get, _VARIABLES)), None)
    home = Path(env.get("CARGO_HOME") or f"{env.get('HOME', '/')}/.cargo")
    if not (named or any("target-dir" in read_git_file(home / name) for name in ("config.toml", "config"))):
        return {}
    top = top_of(folder)
    if named and (top / named).resolve().is_relative_to(top):
        return {}
    return {"CARGO_TARGET_DIR": str(top / ".git" / "cargo-target")}  # The project may not ignore `target`.
