"""The `context` and `image` files of one submission. Each is read once, however many jobs name it."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from depute.errors import BadInput, Conflict, Forbidden
from depute.formats.files import STDIN, decode_text, read_bytes
from depute.formats.images import image_suffix
from depute.request import MAX_BATCH_BYTES, MAX_TASK_BYTES, JobRequest
from depute.store.jobs import Jobs

MAX_IMAGE_BYTES = 20 * 2**20


@cache
def _piped(limit: int) -> bytes:
    """It can be read only once, and a submission starts again after the question of trust."""
    return read_bytes(None, limit)


class Attachments:
    def __init__(self, *, confined: bool, takes_stdin: bool) -> None:
        """A `confined` caller can name only files in the job's workspace."""
        self._confined, self._takes_stdin = confined, takes_stdin
        #: By digest, which is how a record names them.
        self.contents: dict[str, bytes] = {}
        self._size = 0
        self._text, self._image = cache(self._read_text), cache(self._read_image)

    def context(self, request: JobRequest, workspace: str) -> dict[str, str]:
        """Each file's digest, by the name that the agent is told."""
        digests, size = {}, len(request.task.encode())
        for name in request.context:
            path = self._path(name, workspace)
            digests[name if path else "stdin"] = digest = self._text(path)
            size += len(self.contents[digest])
            if size > MAX_TASK_BYTES:
                raise BadInput(
                    "The task and its context are over 4 MiB. Name the files in the task instead.",
                    code="context_too_large",
                )
        return digests

    def images(self, request: JobRequest, workspace: str) -> list[str]:
        """Each file's digest, followed by the suffix of its kind."""
        digests = [self._image(self._path(name, workspace)) for name in request.image]
        if sum(len(self.contents[digest]) for digest in digests) > MAX_IMAGE_BYTES:
            raise BadInput(
                "The images are over 20 MiB together. Scale them down, or give fewer.",
                code="images_too_large",
            )
        return digests

    def reuse(self, jobs: Jobs, job_id: str, digests: Iterable[str]) -> None:
        """An earlier job's files are sent again, since they may have left Redis with that job."""
        for digest in digests:
            if digest not in self.contents:
                data = jobs.file(digest) or jobs.archived_file(job_id, digest)
                if self._keep(data, Path(digest).suffix) != digest:
                    raise Conflict(
                        f"A file that came with job {job_id} is gone. Submit its task again.",
                        code="attachment_gone",
                        job=job_id,
                    )

    def _path(self, name: str, workspace: str) -> Path | None:
        """`None` stands for standard input."""
        if name == STDIN and self._takes_stdin:
            return None
        if not self._confined:
            return Path(os.path.expanduser(name))
        path = Path(os.path.realpath(os.path.join(workspace, name)))
        if not (path.is_relative_to(workspace) and os.path.isfile(path)):
            raise Forbidden(
                f"{name} is not a file in the workspace. Name one that is.",
                code="not_in_workspace",
                file=name,
            )
        return path

    def _read_text(self, path: Path | None) -> str:
        data = read_bytes(path, MAX_TASK_BYTES) if path else _piped(MAX_TASK_BYTES)
        return self._keep(decode_text(data, str(path or "The input")).encode())

    def _read_image(self, path: Path | None) -> str:
        data = read_bytes(path, MAX_IMAGE_BYTES) if path else _piped(MAX_IMAGE_BYTES)
        suffix = image_suffix(data)
        if not suffix:
            raise BadInput(
                f"{path or 'The input'} is not a PNG, JPEG, GIF or WebP image. Convert it to one.",
                code="not_an_image",
                file=path or STDIN,
            )
        return self._keep(data, suffix)

    def _keep(self, data: bytes, suffix: str = "") -> str:
        digest = hashlib.sha256(data).hexdigest() + suffix
        if digest not in self.contents:
            self.contents[digest] = data
            self._size += len(data)
        if self._size > MAX_BATCH_BYTES:
            raise BadInput("The files that this batch names are over 256 MiB together. Split it.")
        return digest
