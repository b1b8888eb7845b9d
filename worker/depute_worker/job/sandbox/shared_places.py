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

from depute.formats.files import write_whole

#: Not all of /dev, where root would find the disks.
_DEVICES = (
    *("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "mqueue"),
    *("dri", "kfd", "dxg", "kvm"),
    *(("fd", "dtracehelper") if sys.platform == "darwin" else ()),
)
_TEMPORARY = ("/tmp", "/var/tmp", "/private/var/folders")

#: The program, the variable that moves its folder, that folder in the home folder, and the caches in it.
#: pip, uv, Go's builds and most others keep theirs in the first.
_CACHES = (
    ("sh", "XDG_CACHE_HOME", ".cache", ""),
    ("sh", "", "Library/Caches" if sys.platform == "darwin" else "", ""),
    ("npm", "npm_config_cache", ".npm", ""),
    ("pnpm", "PNPM_HOME", "Library/pnpm" if sys.platform == "darwin" else ".local/share/pnpm", "store"),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
    ("bun", "BUN_INSTALL", ".bun", "install/cache"),
    ("cargo", "CARGO_HOME", ".cargo", "registry git"),
    ("go", "GOPATH", "go", "pkg"),
    ("mvn", "", ".m2", "repository wrapper"),
    ("java", "GRADLE_USER_HOME", ".gradle", ""),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", ""),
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
    for program, variable, usual, inside in _CACHES:
        if base := env.get(variable) or usual:
            yield from ((program, home / base / name) for name in inside.split(" "))
    yield from (("sh", home / env[name]) for name in _FOLDER_VARIABLES if env.get(name))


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
