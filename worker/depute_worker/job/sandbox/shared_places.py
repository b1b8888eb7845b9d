"""What every job may write, because ordinary tools do: devices, temporary folders and caches."""

import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from depute.formats.files import write_whole

_MACOS = sys.platform == "darwin"
#: Not all of /dev, where root would find the disks.
_DEVICES = (
    *("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "mqueue"),
    *("dri", "kfd", "dxg", "kvm"),
    *(("fd", "dtracehelper") if _MACOS else ()),
)
_TEMPORARY = ("/tmp", "/var/tmp", "/private/var/folders")


class _Cache(NamedTuple):
    #: What fills it. If that is installed, a missing folder is made.
    program: str
    #: The program's folder, in the home folder.
    usual: str
    #: What moves that folder.
    variable: str = ""
    #: The caches in it, where it holds more than those.
    parts: tuple[str, ...] = ("",)


#: Stands for the many programs that share a folder.
_ANY = "sh"
_CACHES = (
    _Cache(_ANY, ".cache", "XDG_CACHE_HOME"),  # pip, uv, Go's builds and most others.
    *([_Cache(_ANY, "Library/Caches")] if _MACOS else []),
    _Cache("npm", ".npm", "npm_config_cache"),
    _Cache("pnpm", "Library/pnpm" if _MACOS else ".local/share/pnpm", "PNPM_HOME", parts=("store",)),
    _Cache("yarn", ".yarn/berry", "YARN_GLOBAL_FOLDER"),
    _Cache("bun", ".bun", "BUN_INSTALL", parts=("install/cache",)),
    _Cache("cargo", ".cargo", "CARGO_HOME", parts=("registry", "git")),
    _Cache("go", "go", "GOPATH", parts=("pkg",)),
    _Cache("mvn", ".m2", parts=("repository", "wrapper")),
    _Cache("java", ".gradle", "GRADLE_USER_HOME"),
    _Cache("dotnet", ".nuget/packages", "NUGET_PACKAGES"),
)
#: Each names a folder by itself.
_FOLDER_VARIABLES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "NPM_CONFIG_CACHE"),
    *("YARN_CACHE_FOLDER", "GOCACHE", "GOMODCACHE", "CCACHE_DIR", "SCCACHE_DIR", "DENO_DIR"),
)


@cache
def system_places() -> list[Path]:
    graphics_cards = [name for name in os.listdir("/dev") if name.startswith("nvidia")]
    devices = [f"/dev/{name}" for name in (*_DEVICES, *graphics_cards)]
    # A browser's own sandbox writes to /proc/self. Only root could change the system there.
    places = [*devices, *_TEMPORARY, *(["/proc"] if os.geteuid() else [])]
    return [Path(place).resolve() for place in places if os.path.exists(place)]


def caches(env: Mapping[str, str], home: Path) -> Iterator[tuple[str, Path]]:
    """Each with the program that fills it."""
    for kind in _CACHES:
        folder = home / (env.get(kind.variable) or kind.usual)
        yield from ((kind.program, folder / part) for part in kind.parts)
    yield from ((_ANY, home / env[name]) for name in _FOLDER_VARIABLES if env.get(name))


def lockless_gpg(env: Mapping[str, str], home: Path, shims: Path) -> Path | None:
    """A folder for PATH. To sign a commit, gpg would make a lock beside the keys, which no job may touch."""
    has_keys = os.path.isdir(env.get("GNUPGHOME") or home / ".gnupg")
    program = has_keys and shutil.which("gpg", path=env.get("PATH"))
    if not program:
        return None
    shim = shims / hashlib.sha256(os.fsencode(program)).hexdigest()[:16] / "gpg"
    if not os.access(shim, os.X_OK):
        write_whole(shim, os.fsencode(f'#!/bin/sh\nexec {shlex.quote(program)} --lock-never "$@"\n'))
        shim.chmod(0o700)
    return shim.parent


def make_for(program: str, folder: Path, env: Mapping[str, str]) -> None:
    """Only what exists can be granted, and the program could not make it from inside."""
    if not os.path.exists(folder) and shutil.which(program, path=env.get("PATH")):
        with suppress(OSError):
            folder.mkdir(parents=True)
