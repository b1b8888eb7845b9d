"""Putting a command behind a boundary, by whatever means this system has, and seeing that it holds."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from depute.causes import coded
from depute.config.home import private_temporary_folder
from depute.errors import BadInput, DeputeError
from depute_worker.process import landlock, seatbelt
from depute_worker.process.boundary import Boundary

WAY_OUT = "To run without it: --no-sandbox, or `depute config set sandbox.enabled false`"
_TRIAL = 'true > "$1/inside/new"; true > "$1/new"; rm -f "$1/kept"'
_TRIES = 3


class NoSandbox(DeputeError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            coded(
                "The sandbox cannot be used here: {why}. {advice}",
                code="no_sandbox",
                why=cause,
                advice=WAY_OUT,
            )
        )
        self.cause = cause


def confined(argv: Sequence[str], boundary: Boundary) -> list[str]:
    """A command that runs `argv` behind the boundary."""
    if sys.platform == "linux":
        return [sys.executable, "-I", "-S", landlock.__file__, json.dumps(_paths(boundary)), *argv]
    return seatbelt.command(boundary, argv)


def for_monitor(argv: Sequence[str], boundary: Boundary | None) -> dict[str, object]:
    """The same as fields of a monitor's command. It applies Landlock itself, which saves starting Python."""
    if boundary and sys.platform == "linux":
        return {"argv": argv, "landlock": _paths(boundary)}
    return {"argv": confined(argv, boundary) if boundary else argv}


def _paths(boundary: Boundary) -> list[list[str]]:
    return [list(map(str, boundary.writable)), list(map(str, boundary.protected))]


@cache
def prove() -> str:
    """Try writes on both sides of a boundary. Returns what enforces it, or raises `NoSandbox`."""
    means = _means()
    try:
        temporary = private_temporary_folder()
    except (BadInput, OSError) as error:
        raise NoSandbox(
            coded("it needs a folder of its own in /tmp ({error})", code="sandbox_needs_tmp", error=error)
        ) from None
    with tempfile.TemporaryDirectory(dir=temporary) as name:
        folder = Path(name).resolve()
        (folder / "inside").mkdir()
        (folder / "kept").touch()
        command = confined(["/bin/sh", "-c", _TRIAL, "sh", str(folder)], Boundary((folder / "inside",)))
        done = _run_trial(command)
        was_killed = done.returncode < 0
        if was_killed or not (folder / "inside" / "new").exists():
            said = signal.strsignal(-done.returncode) if was_killed else done.stderr.strip().split("\n")[-1]
            raise NoSandbox(
                coded(
                    "{means} let no command work ({said})", code="sandbox_too_tight", means=means, said=said
                )
            )
        if (folder / "new").exists() or not (folder / "kept").exists():
            raise NoSandbox(coded("{means} did not stop a write", code="sandbox_leaks", means=means))
    return means


def _run_trial(command: list[str]) -> subprocess.CompletedProcess[str]:
    """One that is killed has shown nothing either way, so it is run again."""
    for _ in range(_TRIES):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode >= 0:
            break
    return done


def _means() -> str:
    if sys.platform != "linux":
        if not Path(seatbelt.PROGRAM).exists():
            raise NoSandbox(coded("it needs Linux or macOS", code="sandbox_platform"))
        return "Seatbelt"
    try:
        version = landlock.version()
    except OSError as error:
        raise NoSandbox(
            coded(
                "the kernel offers no Landlock ({error}). It takes Linux 5.19 or later, with landlock"
                " in its lsm= setting, and a container's seccomp profile must allow the landlock_* "
                "calls",
                code="no_landlock",
                error=error.strerror,
            )
        ) from None
    if version < landlock.MOVES_SINCE:
        raise NoSandbox(
            coded(
                "this kernel's Landlock lets no file move between folders. Upgrade to Linux 5.19",
                code="old_landlock",
            )
        )
    return f"Landlock {version}"


def weakness() -> str | None:
    """What the sandbox cannot stop here, though it can elsewhere."""
    if sys.platform == "linux" and landlock.version() < landlock.TRUNCATION_SINCE:
        return coded(
            "Before Linux 6.2, the sandbox cannot stop a program from emptying a file with truncate(2)",
            code="weak_sandbox",
        )
    return None
