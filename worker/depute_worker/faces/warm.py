"""The warm process: the CLI with its imports done, forked for each command that `entry` hands over."""

import gc
import io
import marshal
import os
import select
import signal
import socket
import sqlite3  # noqa: F401  (Ahead of any command that reads the archive.)
import sys
import threading
import time
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from typing import NoReturn

from depute.config.home import Home
from depute.config.settings import load_settings
from depute.errors import DeputeError
from depute.operations.origin import stamps_of, unchanged
from depute.operations.stack import redis_record
from depute_worker.faces import entry
from depute_worker.faces.cli.main import Part, execute, preload
from depute_worker.faces.cli.progress import caller_in_background
from depute_worker.faces.surroundings import confinement, take_on

STALE = b"stale"
LOOK_SECONDS = 10
#: The command that has just been handed over has the processor first.
REHEARSAL_DELAY_SECONDS = 0.05


def _sources() -> dict[str, str]:
    modules = [module for name, module in sys.modules.items() if name.startswith("depute")]
    return stamps_of(module.__file__ for module in modules if module.__file__)


def _rehearse() -> None:
    """Most of a fresh fork's time goes on copying the pages that it touches, so touch them while idle."""
    # Given as an outside server, so that a failure to reach it starts nothing.
    os.environ["DEPUTE_REDIS_URL"] = os.environ.get("DEPUTE_REDIS_URL") or Home.find().redis_url
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        execute(["list", "--limit", "1"])
        execute(["submit", "--dry-run", "--batch", os.devnull])
    with suppress(DeputeError):
        load_settings(Home.find())


class _TerminalInput(io.FileIO):
    """Job control cannot reach this process, which would take what is typed for the shell."""

    def readinto(self, _: object = None, /) -> NoReturn:
        sys.exit(entry.DECLINED)

    readall = readinto


def _become_caller(line: socket.socket, ours: list[object]) -> list[str] | None:
    """Take on the caller's limits, streams, folder and environment. Returns its arguments, if that worked."""
    length, streams, _, _ = socket.recv_fds(line, entry.LENGTH_BYTES, 3)
    args, confined, allowed, caller = marshal.loads(line.recv(int.from_bytes(length), socket.MSG_WAITALL))
    folder, env, umask, encoding = caller
    if confined != ours or not take_on(allowed):
        return None
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    source = (_TerminalInput if os.isatty(0) else io.FileIO)(0, closefd=False)
    sys.stdin = io.TextIOWrapper(io.BufferedReader(source), encoding)
    sys.stdout, sys.stderr = (open(n, "w", 1, encoding, closefd=False) for n in (1, 2))  # noqa: SIM115  (For life.)
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environb.update(env)
    time.tzset()
    return list(args)


def _relay_signals(line: socket.socket) -> None:
    """Ctrl-Z holds the main thread rather than stop the process, which must still see its caller go."""
    continued = threading.Semaphore(0)

    def relay() -> None:
        with suppress(OSError):
            while number := line.recv(1):
                if number[0] == signal.SIGCONT:
                    continued.release()
                elif number[0] == entry.BACKGROUND:
                    caller_in_background.set()
                elif number[0] == entry.FOREGROUND:
                    caller_in_background.clear()
                else:
                    signal.pthread_kill(threading.main_thread().ident or 0, number[0])
        os._exit(1)  # The caller is gone, as a command of its own would be.

    signal.signal(signal.SIGTSTP, lambda *_: continued.acquire())
    threading.Thread(target=relay, daemon=True).start()


def _serve_one(
    listener: socket.socket, parent: socket.socket, sources: dict[str, str], greeting: bytes
) -> None:
    # The service's lock must not stay held by a command that outlives the stack.
    low, high = sorted((listener.fileno(), parent.fileno()))
    for first, beyond in ((3, low), (low + 1, high), (high + 1, 1024)):
        os.closerange(first, beyond)
    os.setsid()
    for number in (signal.SIGCHLD, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not select.select([listener, parent], [], [], REHEARSAL_DELAY_SECONDS)[0]:
        _rehearse()
    confined = confinement()
    if parent in select.select([listener, parent], [], [])[0]:
        return
    line, _ = listener.accept()
    listener.close()
    line.send(greeting)
    is_stale = not unchanged(sources)  # Then the caller runs the upgraded code itself.
    if is_stale:
        parent.send(STALE)
    args = _become_caller(line, confined)
    _relay_signals(line)
    parent.close()
    code = execute(args, Part.OPENING) if args and not is_stale else entry.DECLINED
    with suppress(OSError):
        sys.stdout.flush()
    os.closerange(0, 3)  # Or a pipe's reader would wait for this process, not for the caller.
    line.send(bytes([code]))


def serve() -> NoReturn:
    preload(entry.WARM_COMMANDS)
    sources = _sources()
    greeting = entry.ACCEPTED + bytes(redis_record(Home.find()))
    path = Home.find().folder("stack") / entry.warm_socket()
    path.unlink(missing_ok=True)

    def leave() -> NoReturn:
        path.unlink(missing_ok=True)
        os._exit(0)

    listener = socket.socket(socket.AF_UNIX)
    with chdir(path.parent):
        listener.bind(path.name)
    listener.listen(128)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: leave())
    gc.freeze()  # So that a child's collector does not copy every page.
    while True:
        ours, theirs = socket.socketpair()
        if os.fork() == 0:  # Ahead of the call, so that no caller waits for it.
            try:
                ours.close()
                _serve_one(listener, theirs, sources, greeting)
            finally:
                os._exit(0)
        theirs.close()
        with ours:
            while not select.select([ours], [], [], LOOK_SECONDS)[0]:
                if not path.exists():  # The supervisor starts another, which makes it anew.
                    leave()
            if ours.recv(len(STALE)):
                leave()


if __name__ == "__main__":
    serve()
