"""A CLI's state: its sign-in, conversations and caches, which it must be able to write in any mode."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_XDG_DEFAULTS = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}


@dataclass(frozen=True)
class CliState:
    #: Made before the start if they are missing, since the CLI cannot make them from inside the sandbox.
    folders: tuple[Path, ...] = ()
    #: Files or folders that count only if they exist. A file can be rewritten, but not replaced.
    existing: tuple[Path, ...] = ()


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def located(env: Mapping[str, str], variable: str, default: str) -> Path:
    """The place that `variable` names, or else `default` in the home folder."""
    return Path(env[variable]) if env.get(variable) else home(env) / default


def cache_folder(env: Mapping[str, str], name: str) -> Path:
    macos = sys.platform == "darwin"
    return (home(env) / "Library/Caches" if macos else located(env, "XDG_CACHE_HOME", ".cache")) / name


def xdg_folders(env: Mapping[str, str], name: str) -> tuple[Path, ...]:
    """A program's config, data, state and cache folders, by the XDG convention."""
    return tuple(located(env, f"XDG_{kind}_HOME", default) / name for kind, default in _XDG_DEFAULTS.items())


def named(env: Mapping[str, str], *variables: str) -> tuple[Path, ...]:
    """The places that those of `variables` that are set name."""
    return tuple(Path(env[variable]) for variable in variables if env.get(variable))


def settings_layers(users: Path, projects: Path) -> tuple[Path, ...]:
    """The settings files in these two folders, as Claude Code and its imitators have them."""
    return users / "settings.json", projects / "settings.json", projects / "settings.local.json"


def keychains(env: Mapping[str, str]) -> Path:
    """Where macOS keeps the sign-ins of the CLIs that use its keychain."""
    return home(env) / "Library/Keychains"


def usual_state(env: Mapping[str, str], program: str) -> CliState:
    """Where a program of this name keeps its state by convention."""
    return CliState(existing=(home(env) / f".{program}", *xdg_folders(env, program)))
