"""What the local stack was started from, by which a later command tells whether to start it afresh."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

from depute.config.home import Home
from depute.formats.files import file_version, write_whole

_PACKAGES = ("depute", "depute_worker")
#: The limits that can harm a job. Past these values a limit is ample, and terminals differ in such.
_AMPLE = {
    **dict.fromkeys(("RLIMIT_AS", "RLIMIT_CPU", "RLIMIT_DATA", "RLIMIT_FSIZE"), math.inf),
    "RLIMIT_NOFILE": 1024,
    "RLIMIT_NPROC": 4096,
    "RLIMIT_STACK": 8 * 10**6,
}


def stamps_of(paths: Iterable[str]) -> dict[str, str]:
    return {path: file_version(path) for path in paths}


def unchanged(stamps: dict[str, str]) -> bool:
    return stamps_of(stamps) == stamps


def _code_in(folder: str) -> Iterator[str]:
    """A file that comes later is of no account until one of these is changed to use it."""
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names if name.endswith((".py", ".lua")))


def _room() -> dict[str, float]:
    """What this process may use, and its children would. More is always looser."""
    import resource  # Windows has none.

    room: dict[str, float] = {"priority": -os.getpriority(os.PRIO_PROCESS, 0)}
    for name, ample in _AMPLE.items():
        soft, _ = resource.getrlimit(getattr(resource, name))
        room[name] = ample if soft == resource.RLIM_INFINITY else min(soft, ample)
    if sys.platform == "linux":
        room["processors"] = len(os.sched_getaffinity(0))
    return room


def _record(home: Home) -> Path:
    return home.folder("stack") / "origin.json"


@dataclass(frozen=True)
class Origin:
    python: str
    packages: list[str]
    #: The files of depute's code, each with its stamp.
    code: dict[str, str]
    room: dict[str, float]
    #: A service manager or a container runs it, and has chosen its limits.
    managed: bool

    @classmethod
    def here(cls, *, managed: bool) -> "Origin":
        folders = [os.path.dirname(spec.origin or "") for spec in filter(None, map(find_spec, _PACKAGES))]
        code = stamps_of(path for folder in folders for path in _code_in(folder))
        return cls(sys.executable, folders, code, _room(), managed)

    @classmethod
    def read(cls, home: Home) -> "Origin | None":
        """`None` for a stack that a release before format 2 started."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return cls(**json.loads(_record(home).read_bytes()))
        return None

    def write(self, home: Home) -> None:
        write_whole(_record(home), json.dumps(asdict(self)).encode(), durable=False)

    @property
    def removed(self) -> bool:
        needed = [self.python, *(f"{folder}/__init__.py" for folder in self.packages)]
        return not all(map(os.path.exists, needed))

    @property
    def upgraded(self) -> bool:
        return not unchanged(self.code)

    @property
    def cramped(self) -> bool:
        """Whether it has less room than this process, and more in nothing. So no two callers take turns."""
        ours = _room()
        return ours != self.room and all(ours[name] >= self.room.get(name, -math.inf) for name in ours)


def why_outdated(home: Home) -> str | None:
    """Why a running stack should make way for one that this process starts, if it should."""
    origin = Origin.read(home)
    if origin is None:
        return "it was started by an earlier release"
    if origin.removed:
        return "the installation that started it has been removed"
    if origin.upgraded:
        return "depute has been upgraded since it started"
    if not origin.managed and origin.cramped:
        return "it has the limits or the low priority of the command that started it"
    return None
