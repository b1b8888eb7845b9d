"""What a process has from its parent that bears on a command. The warm process must match its caller's.

The entry point imports this, so it too uses only what the interpreter has built in.
"""

import os
import resource
import sys

_NAMESPACES = ("mnt", "net", "pid", "user", "uts", "ipc", "time", "cgroup")
_RIGHTS = (b"Cap", b"NoNewPrivs", b"Seccomp", b"Cpus_allowed:")
_QUOTAS = ("memory.max", "cpu.max")

#: The priority, and each resource's soft and hard limit.
Allowance = tuple[int, dict[int, tuple[int, int]]]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", 0) as file:
            return file.read()
    except OSError:
        return b""


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _quotas() -> list[bytes]:
    """Those of its control group and the groups above. The groups' names differ from terminal to terminal."""
    group, quotas = os.fsdecode(_read("/proc/self/cgroup").partition(b"0::")[2].strip()), []
    while group.strip("/"):
        quotas += [_read(f"/sys/fs/cgroup{group}/{name}") for name in _QUOTAS]
        group = os.path.dirname(group)
    return [quota for quota in quotas if quota[:1].isdigit()]


def confinement() -> list[object]:
    """What no process can take on from another: who it is, what it sees, and what it is kept from."""
    found: list[object] = [os.geteuid(), os.getegid(), sorted(os.getgroups())]
    found += [_identity("/"), sys.getfilesystemencoding()]
    if sys.platform == "linux":
        found += [_identity(f"/proc/self/ns/{name}") for name in _NAMESPACES]
        found += [line for line in _read("/proc/self/status").splitlines() if line.startswith(_RIGHTS)]
        found += [_read("/proc/self/attr/current"), os.sched_getscheduler(0), _quotas()]
    return found


def allowance() -> Allowance:
    kinds = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
    return os.getpriority(os.PRIO_PROCESS, 0), {kind: resource.getrlimit(kind) for kind in kinds}


def take_on(wanted: Allowance) -> bool:
    """False if the system does not let this process have as much."""
    priority, limits = wanted
    try:
        os.setpriority(os.PRIO_PROCESS, 0, priority)
        for kind, limit in limits.items():
            if resource.getrlimit(kind) != limit:
                resource.setrlimit(kind, limit)
    except (OSError, ValueError):
        return False
    return True
