"""Asking for the local stack. It runs as a subprocess, so the producer never imports the worker."""

import hashlib
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from depute.causes import coded
from depute.config.caller import is_shut_out
from depute.config.home import Home
from depute.errors import BadInput, Unreachable
from depute.operations.origin import Origin, why_outdated

START_SECONDS = 10

#: All that the stack inherits, so that a stray API key in the shell that started it never decides who pays.
INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "TMPDIR", "XDG_*", "PYTHONPATH"),
    *("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"),  # For desktop notifiers.
    *("SSL_CERT_*", "NODE_EXTRA_CA_CERTS", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "*_proxy"),
)

_WATCHING_SINCE: ContextVar[float] = ContextVar("watching_since", default=math.inf)


def control_pipe(home: Home) -> Path:
    return home.folder("stack") / "control"


def redis_identity(outside: str | None) -> bytes:
    return hashlib.sha256(os.fsencode(outside or "")).digest()


def redis_record(home: Home) -> Path:
    """Holds the `redis_identity` of the running stack."""
    return home.folder("stack") / "serves"


def _serves(home: Home, outside: str | None) -> bool:
    """Whether the last stack here was for that Redis. A mere producer has no folder, and gets none."""
    with suppress(OSError):
        return (home.data / "stack").is_dir() and redis_record(home).read_bytes() == redis_identity(outside)
    return False


def redis_trouble(home: Home) -> Path:
    """Holds the supervisor's words on why Redis last failed."""
    return home.folder("stack") / "trouble"


def detached_runs(home: Home) -> Path:
    """Holds an order for each workflow run that the stack is to keep going, under the run's id."""
    return home.folder("detached")


def stop_marker(home: Home) -> Path:
    """Touched by `depute down`."""
    return home.folder("stack") / "stopped"


def refuse_if_stopped(home: Home, since: float) -> None:
    """A wait restarts a stack that has crashed, but not one that a person has stopped under it."""
    with suppress(FileNotFoundError):
        if stop_marker(home).stat().st_mtime > since:
            raise Unreachable(
                "The stack was stopped by `depute down`. Its jobs are kept. Start it with: depute up",
                code="stopped",
            )


@contextmanager
def only_watching(since: float) -> Iterator[None]:
    """Within this block, nothing starts a stack that a person has stopped since that time."""
    token = _WATCHING_SINCE.set(since)
    try:
        yield
    finally:
        _WATCHING_SINCE.reset(token)


def stack_environment(home: Home, outside: str | None) -> Mapping[str, str]:
    env = {k: v for k, v in os.environ.items() if any(fnmatchcase(k, pattern) for pattern in INHERITED)}
    if home != Home.default():
        env["DEPUTE_HOME"] = str(home.data)
    if outside:
        env["DEPUTE_REDIS_URL"] = outside
    return env


def _tell(home: Home, wish: str, outside: str | None) -> bool:
    """A pipe opens for writing only while it has a reader, so this also finds out whether the stack is up."""
    try:
        pipe = os.open(control_pipe(home), os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        if redis_record(home).read_bytes() != redis_identity(outside):
            raise Unreachable(
                "The stack here was started for another DEPUTE_REDIS_URL. Use that, or: depute down"
            )
        os.write(pipe, f"{wish}\n".encode())
    except BlockingIOError:
        pass  # The supervisor is paused, and has this wish many times over.
    except BrokenPipeError:
        return False
    finally:
        os.close(pipe)
    return True


def ensure_stack(home: Home, wish: Literal["serve", "work", "resize"], outside: str | None = None) -> None:
    """Have the server run; with `work`, a worker too. Any number of callers may race."""
    if os.name != "posix":
        raise BadInput("The local stack needs Linux, macOS or WSL. Set DEPUTE_REDIS_URL to a worker's Redis.")
    if is_shut_out(home):  # A stack that it started would be in its sandbox, and end with it.
        if wish == "work":
            return
        raise Unreachable("The stack is not running, and a job cannot start it. Ask the user for: depute up")
    deadline = time.monotonic() + START_SECONDS
    while not _tell(home, wish, outside):
        refuse_if_stopped(home, _WATCHING_SINCE.get())
        if not _start(home, outside) or time.monotonic() > deadline:
            raise _no_start(home)


def renew_stack(home: Home, outside: str | None = None) -> None:
    """Have a running stack start afresh if it is outdated. Its workers, queues and agents carry on."""
    if not _serves(home, outside) or is_shut_out(home):
        return
    if not why_outdated(home) or not _tell(home, "serve", outside):
        return
    origin = Origin.read(home)
    if origin and origin.managed and not origin.removed:  # It must remain its manager's own process.
        _tell(home, "renew", outside)
        deadline = time.monotonic() + START_SECONDS
        while why_outdated(home) and time.monotonic() < deadline:
            time.sleep(0.05)
    elif os.path.exists(sys.executable) and not _start(home, outside, "renew"):
        raise _no_start(home)


def supervisor_command(*args: str) -> list[str]:
    return [sys.executable, "-P", "-m", "depute_worker.stack.supervisor", *args]


def supervisor_log(home: Home) -> Path:
    return home.folder("logs") / "supervisor.log"


def _no_start(home: Home) -> Unreachable:
    return Unreachable(
        coded("The local stack did not start. See {log}.", code="stack_failed", log=supervisor_log(home))
    )


def _start(home: Home, outside: str | None, *args: str) -> bool:
    """A supervisor returns once it listens, or has found that another does."""
    with supervisor_log(home).open("ab") as output:
        started = subprocess.run(
            supervisor_command(*args),
            env=stack_environment(home, outside),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    return started.returncode == 0
