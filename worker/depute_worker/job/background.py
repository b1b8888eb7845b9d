"""Telling a server that an agent has left running from a build that it is waiting for.

To the CLI both are background commands, and it waits for either. Only their processes show the difference.
"""

import os
from contextlib import suppress
from typing import NamedTuple

import psutil

from depute_worker.process.run import Run
from depute_worker.process.strays import strays_of

LOOK_SECONDS = 1
#: A command is at work if it uses this share of a core. A server that only watches files uses far less.
BUSY_SHARE = 0.1
#: How long commands that all listen on a port may do nothing before they count as servers.
SERVER_SECONDS = 10


class _Load(NamedTuple):
    cpu_seconds: float
    listens: bool


class BackgroundCommands:
    """Times are awake seconds since the attempt began."""

    def __init__(self, run: Run, idle_limit: float) -> None:
        self._run, self._idle_limit = run, idle_limit
        self._looked_at = self._busy_at = 0.0
        self._cpu_seconds = 0.0

    def never_end(self, now: float) -> bool:
        """Whether they are all servers at rest, or have done nothing for as long as an agent may."""
        elapsed = now - self._looked_at
        if elapsed < LOOK_SECONDS:
            return False
        loads = [_load(command) for command in _commands(strays_of(self._run.marker))]
        cpu_seconds = sum(load.cpu_seconds for load in loads)
        unwatched = elapsed > SERVER_SECONDS / 2
        if unwatched or abs(cpu_seconds - self._cpu_seconds) > BUSY_SHARE * elapsed:
            self._busy_at = now
        self._looked_at, self._cpu_seconds = now, cpu_seconds
        servers = loads and all(load.listens for load in loads)
        return 0 < (SERVER_SECONDS if servers else self._idle_limit) <= now - self._busy_at


def _commands(processes: list[psutil.Process]) -> list[psutil.Process]:
    """The CLI starts each in a process group of its own, and its MCP servers in the group that it is in."""
    groups, parents, started = {}, {}, {}
    for process in processes:
        with suppress(psutil.Error, OSError):
            found = os.getpgid(process.pid), process.ppid(), process.create_time()
            groups[process.pid], parents[process.pid], started[process.pid] = found
    if not started:
        return []
    clis_group = groups[min(started, key=started.__getitem__)]
    return [
        process
        for process in set(processes)
        if groups.get(process.pid, clis_group) != clis_group
        and groups.get(parents[process.pid]) == clis_group
    ]


def _load(command: psutil.Process) -> _Load:
    """Of the command and all that it has started."""
    cpu_seconds, listens = 0.0, False
    with suppress(psutil.Error):
        for process in (command, *command.children(recursive=True)):
            with suppress(psutil.Error):
                times = process.cpu_times()
                cpu_seconds += times.user + times.system + times.children_user + times.children_system
                listens = listens or any(
                    socket.status == psutil.CONN_LISTEN for socket in process.net_connections("tcp")
                )
    return _Load(cpu_seconds, listens)
