"""How a command's output reaches its file. Like the monitor, this uses only the standard library."""

import fcntl
import os
import sys
from contextlib import suppress

#: Some programs drop what does not fit in the pipe when they exit.
PIPE_BYTES = 2**20


def _open(name: str) -> int:
    return os.open(name, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)


class Output:
    """On Linux, `echo > /dev/stderr` opens a file anew, and empties it. A pipe in between prevents that."""

    def __init__(self, name: str, *, piped: bool = True) -> None:
        self._file = _open(name)
        #: What the command writes to, and the pipe's other end if there is one.
        self.writer, self._reader = self._file, None
        self._unwritten = b""
        if piped and sys.platform == "linux":
            self._reader, self.writer = os.pipe()
            os.set_blocking(self._reader, False)
            with suppress(OSError):
                fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    @property
    def awaited(self) -> list[int]:
        """What to watch for more. While the disk is full there is nothing, and the command has to wait."""
        return [] if self._reader is None or self._unwritten else [self._reader]

    def copy(self) -> None:
        """All that the pipe holds now. If the disk refuses some, that is kept for the next call."""
        self._write()
        if self._reader is not None:
            with suppress(BlockingIOError):
                self._unwritten = os.read(self._reader, PIPE_BYTES)
        self._write()

    def redirect(self, name: str) -> None:
        """What comes through the pipe from now on goes to another file."""
        os.close(self._file)
        self._file = _open(name)

    def _write(self) -> None:
        while self._unwritten:
            self._unwritten = self._unwritten[os.write(self._file, self._unwritten) :]
