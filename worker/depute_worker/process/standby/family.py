"""A monitor's descendants, as Linux shows them. Standard library only, since the monitor uses it."""

import fcntl
import os
import signal
from collections import namedtuple
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

#: An id can be used again, but not with the same time of birth.
Member = namedtuple("Member", "pid born")

RUNNING, STOPPED = frozenset("RD"), frozenset("TZX")
TCP_LISTEN = "0A"


def _status(path: str) -> list[str]:
    """The fields that follow the program's name, or none if it has gone."""
    with suppress(OSError), open(f"/proc/{path}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].decode().split()
    return []


def _is_dead(fields: list[str]) -> bool:
    """A process also shows as a zombie when only its first thread has ended."""
    return fields[0] == "Z" and fields[17] == "1"


def _listing(path: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(f"/proc/{path}")
    return []


def _children_by_parent() -> dict[int, list[Member]]:
    found: dict[int, list[Member]] = {}
    for name in filter(str.isdigit, _listing("")):
        fields = _status(name)
        if fields and not _is_dead(fields):
            found.setdefault(int(fields[1]), []).append(Member(int(name), fields[19]))
    return found


def children() -> list[int]:
    return [member.pid for member in _children_by_parent().get(os.getpid(), [])]


def descendants() -> set[Member]:
    by_parent = _children_by_parent()
    found = by_parent.pop(os.getpid(), [])
    for member in found:
        found += by_parent.pop(member.pid, [])
    return set(found)


def is_alive(member: Member) -> bool:
    fields = _status(str(member.pid))
    return bool(fields) and fields[19] == member.born and not _is_dead(fields)


def signal_all(members: set[Member], number: int) -> None:
    for member in filter(is_alive, members):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(member.pid, number)


def thread_states(members: set[Member]) -> set[str]:
    threads = (f"{pid}/task/{thread}" for pid, _ in members for thread in _listing(f"{pid}/task"))
    return {state for thread in threads for state in _status(thread)[:1]}


def holds_write_lock(member: Member) -> bool:
    for descriptor in _listing(f"{member.pid}/fdinfo"):
        with suppress(OSError), open(f"/proc/{member.pid}/fdinfo/{descriptor}") as lines:
            if any(line.startswith("lock:") and "WRITE" in line for line in lines):
                return True
    return False


def _target(pid: int, descriptor: str) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    return ""


def ports_of(member: Member) -> set[int]:
    """Those on which it listens."""
    held = {_target(member.pid, descriptor) for descriptor in _listing(f"{member.pid}/fd")}
    rows = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/{member.pid}/net/{table}") as lines:
            rows += [row for row in map(str.split, lines) if row[3] == TCP_LISTEN]
    return {int(row[1].partition(":")[2], 16) for row in rows if f"socket:[{row[9]}]" in held}


@contextmanager
def dying_with_us(member: Member) -> Iterator[None]:
    """The system kills it if this process dies meanwhile.

    When one end of a pipe closes, the other signals its owner. Either may be closed first, so both are set.
    """
    with ExitStack() as ends:
        pipe = os.pipe()
        for end in pipe:
            ends.callback(os.close, end)
        for end in pipe:
            ends.callback(fcntl.fcntl, end, fcntl.F_SETFL, 0)
            fcntl.fcntl(end, fcntl.F_SETOWN, member.pid)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield
