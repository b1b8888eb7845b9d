"""A submitter's environment, on its way to the worker. It travels in a private file, never through Redis."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from depute.config.caller import can_write, is_shut_out
from depute.config.home import Home, private_temporary_folder
from depute.errors import BadInput
from depute.formats.files import sync_folder, write_whole

#: How many jobs deep an agent is.
DEPTH_VARIABLE = "DEPUTE_DEPTH"
#: Carries the submitter's umask along with their variables.
UMASK_VARIABLE = "DEPUTE_UMASK"
#: The one folder of the data folder that all its stack's jobs may write.
HANDOVER = "handover"


def handover_folders(home: Home) -> list[Path]:
    """Where a submitter in a sandbox leaves its environment. The last is for the jobs of other stacks."""
    shared = private_temporary_folder() / "environments"
    shared.mkdir(mode=0o700, exist_ok=True)
    return [home.data / HANDOVER, shared]


def current_umask() -> int:
    """`os.umask` tells it only by changing it, for every thread of the program."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_bytes().partition(b"\nUmask:")[2].split()[0], 8)
    return int(subprocess.check_output(["/bin/sh", "-c", "umask"]), 8) if os.name == "posix" else 0o022


def current_environment() -> dict[str, str]:
    return os.environ | {UMASK_VARIABLE: str(current_umask())}


class Environments:
    def __init__(self, home: Home) -> None:
        self._home = home
        if is_shut_out(home):
            own, shared = handover_folders(home)
            self.folder = own if can_write(own) else shared
        else:
            self.folder = home.folder("environments")

    @cached_property
    def folders(self) -> list[Path]:
        """Wherever a job's may be."""
        with suppress(OSError, BadInput):
            if os.name == "posix":
                return [self.folder, *handover_folders(self._home)]
        return [self.folder]

    def capture(self, job_ids: Sequence[str]) -> None:
        """One file with a name for each job: a large batch costs one write, and the last job frees it."""
        first, *others = (os.path.join(self.folder, job_id) for job_id in job_ids)
        # The standard library's JSON, unlike pydantic's, carries values that are not UTF-8.
        write_whole(self.folder / job_ids[0], json.dumps(current_environment()).encode())
        for other in others:
            os.link(first, other)
        if others:
            sync_folder(self.folder)

    def read(self, job_id: str) -> dict[str, str] | None:
        for folder in self.folders:
            with suppress(FileNotFoundError):
                return dict(json.loads((folder / job_id).read_bytes()))
        return None

    def discard(self, job_ids: Iterable[str]) -> None:
        for job_id in job_ids:
            for folder in self.folders:
                # A sandboxed caller may not delete it, and retention will.
                with suppress(FileNotFoundError, PermissionError):
                    (folder / job_id).unlink()
