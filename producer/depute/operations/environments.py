"""A submitter's environment, on its way to the worker. It travels in a private file, never through Redis."""

import json
import os
from collections.abc import Iterable, Sequence

from depute.config.home import Home
from depute.formats.files import sync_folder, write_whole

#: Set for an agent, so that depute knows when a job is the one submitting.
JOB_VARIABLE = "DEPUTE_JOB"
DEPTH_VARIABLE = "DEPUTE_DEPTH"
#: Carries the submitter's umask along with their variables.
UMASK_VARIABLE = "DEPUTE_UMASK"


class Environments:
    def __init__(self, home: Home) -> None:
        self.folder = home.folder("environments")

    def capture(self, job_ids: Sequence[str]) -> None:
        """One file with a name for each job: a large batch costs one write, and the last job frees it."""
        first, *others = (os.path.join(self.folder, job_id) for job_id in job_ids)
        os.umask(umask := os.umask(0o077))
        env = os.environ | {UMASK_VARIABLE: str(umask)}
        # The standard library's JSON, unlike pydantic's, carries values that are not UTF-8.
        write_whole(self.folder / job_ids[0], json.dumps(env).encode())
        for other in others:
            os.link(first, other)
        if others:
            sync_folder(self.folder)

    def read(self, job_id: str) -> dict[str, str] | None:
        try:
            return dict(json.loads((self.folder / job_id).read_bytes()))
        except FileNotFoundError:
            return None

    def discard(self, job_ids: Iterable[str]) -> None:
        for job_id in job_ids:
            (self.folder / job_id).unlink(missing_ok=True)
