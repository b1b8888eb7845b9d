"""A monitor's descendants, as Linux shows them. Standard library only, since the monitor uses it."""

import os
from collections import namedtuple
from contextlib import suppress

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


def _target(pid: int, descriptor: object) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    return ""


def sharing_stdout(members: set[Member], descriptor: int) -> set[Member]:
    """Those whose output goes where this process's `descriptor` leads."""
    return {member for member in members if _target(member.pid, 1) == _target(os.getpid(), descriptor)}


def listens_on_port(member: Member) -> bool:
    held = {_target(member.pid, descriptor) for descriptor in _listing(f"{member.pid}/fd")}
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/{member.pid}/net/{table}") as lines:
            if any(row[3] == TCP_LISTEN and f"socket:[{row[9]}]" in held for row in map(str.split, lines)):
                return True
    return False
