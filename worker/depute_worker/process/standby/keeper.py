"""The monitor's side of a standby. Standard library only.

A standby has an entry in the pool's folder, which its monitor keeps locked, and a socket beside it. Whoever
renames the entry decides its fate: the monitor, to serve another run, or a worker, to end it.
"""

import fcntl
import glob
import json
import os
import select
import signal
import socket
import time
from contextlib import ExitStack, chdir, suppress

from depute_worker.process.standby import family

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

ENTRY, SOCKET = ".json", ".socket"
#: In the folder of a run that has taken a standby over: its entry.
INHERITED = "inherited"

#: After its last word, how long an agent has to come to rest, and to let go of its processes and locks.
BUSY_SECONDS, SETTLE_SECONDS = 3.0, 0.5
FREEZE_SECONDS = 0.2
LOOK_SECONDS = 0.25


class Keeper:
    """Serves one agent, through all its runs."""

    def __init__(self, marker: str) -> None:
        self._marker, self._began = marker, time.time()
        #: The agent and its MCP servers. Any process that came later is a tool's.
        self._own: set[family.Member] | None = None
        self._frozen: set[family.Member] = set()
        self._place = ExitStack()

    @property
    def is_standing_by(self) -> bool:
        return bool(self._frozen)

    def note_own_processes(self) -> None:
        """Before the agent is sent its first prompt."""
        if self._own is None:
            self._own = family.descendants()

    def try_to_stand_by(self, entry: "dict[str, Any]", waited: float) -> bool:
        """Freeze the agent and enter it in the pool, if that can do no harm. False once it is too late."""
        members = family.descendants()
        if family.thread_states(members) & family.RUNNING:  # It may be saving the conversation.
            return waited < BUSY_SECONDS
        if members <= (self._own or set()):
            if _freeze(members) and not self._is_in_the_way(members, entry):
                with suppress(OSError):  # The disk is full, or `depute down` has removed the pool.
                    for member in members:  # Frozen, they would never notice that their monitor has gone.
                        self._place.enter_context(family.dying_with_us(member))
                    self._enter(entry | {"marker": self._marker})
                    self._frozen = members
                    return True
                self.leave_pool()
            family.signal_all(members, signal.SIGCONT)
        return waited < SETTLE_SECONDS

    def _is_in_the_way(self, members: set[family.Member], entry: "dict[str, Any]") -> bool:
        """Others would wait for its lock, or want a port of its, unless that was picked for it at random."""
        return (
            any(map(family.holds_write_lock, members))
            or any(_has_lock_folder(folder, self._began) for folder in entry["state"])
            or any(family.ports_of(member) - {entry["port"]} for member in members)
        )

    def _enter(self, entry: "dict[str, Any]") -> None:
        self._path = path = entry["path"]
        self._deadline = time.time() + entry["seconds"]  # The machine's sleep counts.
        self._listener = self._place.enter_context(socket.socket(socket.AF_UNIX))
        file = self._place.enter_context(open(path, "w"))  # noqa: SIM115
        for ending in ("", ENTRY, SOCKET):
            self._place.callback(_remove, path + ending)
        with chdir(os.path.dirname(path)):  # A socket's address must be short.
            self._listener.bind(os.path.basename(path) + SOCKET)
        self._listener.listen(1)
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(entry, file)
        file.flush()
        os.rename(path, path + ENTRY)

    def await_worker(self, is_shut_down: "Callable[[], bool]") -> socket.socket | None:
        """The line to a worker that has another run for the agent. `None` if the agent is to be ended."""
        while time.time() < self._deadline and self._is_intact() and not is_shut_down():
            if select.select([self._listener], [], [], LOOK_SECONDS)[0]:
                return self._listener.accept()[0]
        return None

    def _is_intact(self) -> bool:
        is_frozen = family.thread_states(self._frozen) <= family.STOPPED
        return is_frozen and all(map(family.is_alive, self._frozen)) and os.path.exists(self._path + ENTRY)

    def claim_for(self, run_folder: str) -> bool:
        with suppress(OSError):
            if self._is_intact():
                os.rename(self._path + ENTRY, os.path.join(run_folder, INHERITED))
                self.leave_pool()
                return True
        return False

    def leave_pool(self) -> None:
        with suppress(OSError):  # On a full disk, closing fails as writing did.
            self._place.close()

    def thaw(self) -> None:
        family.signal_all(self._frozen, signal.SIGCONT)
        self._frozen = set()


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def _freeze(members: set[family.Member]) -> bool:
    """Whether they are now stopped, with no process beside them."""
    family.signal_all(members, signal.SIGSTOP)
    deadline = time.monotonic() + FREEZE_SECONDS
    while not family.thread_states(members) <= family.STOPPED:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return family.descendants() == members


def _has_lock_folder(state: str, since: float) -> bool:
    """Node programs lock by making a folder. One from before the agent's start was left by another."""
    for pattern in ("*.lock/", "*/*.lock/"):
        for name in glob.glob(pattern, root_dir=state, include_hidden=True):
            with suppress(OSError):
                if os.stat(os.path.join(state, name)).st_mtime >= since:
                    return True
    return False
