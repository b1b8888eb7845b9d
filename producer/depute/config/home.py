"""Where depute keeps things on this machine."""

import hashlib
import os
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import platformdirs

from depute.errors import BadInput, Unwritable
from depute.formats.files import write_whole

MAX_SOCKET_PATH_BYTES = 100
#: The name of the local server's socket in its own folder.
REDIS_SOCKET = "socket"
#: The name of a turn's record in its job's folder.
TURN_RECORD = "turn.zip"
#: An empty file beside a record in which no secret was found. Without it, no other machine gets the record.
CLEARED = "turn.cleared"


def machine_queue(machine: str) -> str:
    """The queue that only one machine's workers serve."""
    return f"machine:{machine}"


def private_temporary_folder() -> Path:
    """For paths that must be short, as a socket's. Any job may empty it, so nothing here must last."""
    folder = Path(f"/tmp/depute-{os.getuid()}")  # Not under TMPDIR, which differs from shell to shell.
    folder.mkdir(mode=0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise BadInput(f"{folder} is not private to you. Remove it.")
    return folder


@dataclass(frozen=True)
class Home:
    config: Path
    data: Path

    @classmethod
    def find(cls, folder: str | Path | None = None) -> "Home":
        """Everything under `folder` or `DEPUTE_HOME`, or else in the platform's own places."""
        if folder := folder or os.environ.get("DEPUTE_HOME"):
            root = Path(os.path.expanduser(folder)).absolute()
            return cls(root, root)
        return cls.default()

    @classmethod
    def default(cls) -> "Home":
        return cls(platformdirs.user_config_path("depute"), platformdirs.user_data_path("depute"))

    def folder(self, name: str) -> Path:
        """A private folder of the data folder, made on first use."""
        path = self.data / name
        if not path.is_dir():
            try:
                self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.mkdir(mode=0o700, exist_ok=True)
            except OSError as error:
                raise Unwritable(
                    f"Cannot create {path}: {error.strerror}. Point DEPUTE_HOME at a writable folder."
                ) from None
        return path

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    def job_folder(self, job_id: str) -> Path:
        return self.folder("runs") / job_id

    def run_folder(self, job_id: str, run: int | str) -> Path:
        """Where an attempt, a check or a set-up command leaves its output."""
        return self.job_folder(job_id) / str(run)

    def patch_file(self, job_id: str) -> Path:
        return self.job_folder(job_id) / "changes.patch"

    def output_file(self, job_id: str) -> Path:
        """A structured value that holds a secret, and so is not in Redis."""
        return self.job_folder(job_id) / "output.json"

    @property
    def archive_file(self) -> Path:
        return self.data / "archive" / "jobs.sqlite"

    def unmigrated(self) -> list[str]:
        """The jobs whose changes are still stored as format 1 stored them."""
        return [file.stem for file in self.data.glob("shadows/*/jobs/*.ending")]

    @property
    def redis_socket(self) -> Path:
        """A path to connect by. Where the socket's own is too long, that is a link, made again if it goes."""
        path = self.folder("redis").resolve() / REDIS_SOCKET
        if len(os.fsencode(path)) <= MAX_SOCKET_PATH_BYTES:
            return path
        link = private_temporary_folder() / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        if path.exists():
            with suppress(FileExistsError):
                link.symlink_to(path)
        return link

    @property
    def redis_url(self) -> str:
        """Of the local stack's own server."""
        return f"unix://{quote(bytes(self.redis_socket))}"

    @property
    def machine_file(self) -> Path:
        return self.data / "identity" / "machine"

    @cached_property
    def machine(self) -> str:
        """This machine's identity. It lives with the data, so a recreated container keeps it."""
        return self._settled(self.machine_file, secrets.token_hex(4))

    @cached_property
    def host(self) -> str:
        """The host's name when it was first asked for. A laptop's changes with its network."""
        return self._settled(self.machine_file.with_name("host"), socket.gethostname())

    def _settled(self, path: Path, proposal: str) -> str:
        if not path.exists():
            self.folder(path.parent.name)
            candidate = path.with_name(secrets.token_hex(4))
            write_whole(candidate, proposal.encode())
            with suppress(FileExistsError):  # A link, unlike a rename, lets only the first racer win.
                os.link(candidate, path)
            candidate.unlink()
        return path.read_text()

    @property
    def queue(self) -> str:
        return machine_queue(self.machine)
