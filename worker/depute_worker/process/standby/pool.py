"""A worker's side of the standbys on this machine: finding one, giving it a run, and ending it."""

import os
import shutil
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from depute.config.home import Home
from depute.formats.locks import is_held
from depute.outcome import Record
from depute_worker.process.spawner import send_command
from depute_worker.process.standby.keeper import ENTRY, SOCKET
from depute_worker.process.strays import kill_strays

#: An agent can take several hundred megabytes.
MAX_STANDBYS = 3
#: What an entry's name ends with once a worker has begun to end it.
DISMISSED = ".dismissed"
EXIT_SECONDS = 2


class StandbyTerms(Record):
    """On which a run's agent may stand by afterwards."""

    #: Of its entry, less the ending.
    path: str
    seconds: float
    #: A digest of all that it was started with.
    fingerprint: str
    program: str
    #: The CLI's own folders, where it keeps its locks.
    state: list[str]
    #: The one on which it was told to listen.
    port: int | None


class StandbyEntry(StandbyTerms):
    """What is known of a standby."""

    #: The folder of its first run, which marks its processes.
    marker: str
    conversation_id: str
    #: What its last driver left for the next.
    memo: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "StandbyEntry | None":
        with suppress(FileNotFoundError, ValueError):  # A power cut can leave it empty.
            return cls.model_validate_json(file.read_bytes())
        return None


class Standby:
    def __init__(self, file: Path, entry: StandbyEntry) -> None:
        self.file, self.entry = file, entry

    def is_up_to_date(self, saved: Sequence[Path]) -> bool:
        """Whether these files of its conversation are all from before it was frozen."""
        with suppress(OSError):
            frozen_at = self.file.stat().st_ctime_ns
            return all(file.stat().st_ctime_ns <= frozen_at for file in saved)
        return False

    def spawn(self, command: Mapping[str, object], lock: BinaryIO) -> None:
        """As a spawner does. If the command is lost, the standby is gone, and the next try starts afresh."""
        try:
            with socket.socket(socket.AF_UNIX) as line:
                self._connect(line)
                send_command(line, command, lock)
        except OSError:
            self.dismiss()

    def _connect(self, line: socket.socket) -> None:
        folder = os.open(self.file.parent, os.O_RDONLY)
        try:  # A socket's address must be short.
            line.connect(f"/proc/self/fd/{folder}/{self.file.stem}{SOCKET}")
        finally:
            os.close(folder)

    def dismiss(self) -> None:
        """It is killed as it lies, so it never runs outside an attempt. One just taken over is left alone."""
        dismissed = self.file.with_suffix(DISMISSED)
        try:
            self.file.rename(dismissed)
        except FileNotFoundError:
            return
        kill_strays(self.entry.marker)
        deadline = time.monotonic() + EXIT_SECONDS
        while is_held(dismissed) and time.monotonic() < deadline:
            time.sleep(0.005)
        for file in (self.file.with_suffix(SOCKET), dismissed):
            file.unlink(missing_ok=True)


class StandbyPool:
    def __init__(self, home: Home) -> None:
        self._folder = home.data / "standby"

    def new_place(self) -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return str(self._folder / f"{time.time_ns()}-{os.getpid()}")

    def standbys(self) -> list[Standby]:
        """Oldest first."""
        self.tidy()
        return self._listed(ENTRY)

    def tidy(self) -> None:
        """Clear away those whose monitor has died, and those whose dismissal was cut short."""
        abandoned = [standby for standby in self._listed(ENTRY) if not is_held(standby.file)]
        for standby in (*abandoned, *self._listed(DISMISSED)):
            standby.dismiss()

    def _listed(self, ending: str) -> list[Standby]:
        entries = {file: StandbyEntry.read(file) for file in sorted(self._folder.glob(f"*{ending}"))}
        return [Standby(file, entry) for file, entry in entries.items() if entry]

    def make_room(self) -> None:
        """For one more."""
        for standby in self.standbys()[: 1 - MAX_STANDBYS]:
            standby.dismiss()

    def close(self) -> None:
        """Without the folder, an agent that is about to stand by cannot."""
        for standby in self.standbys():
            standby.dismiss()
        shutil.rmtree(self._folder, ignore_errors=True)
