"""How a command's output reaches its file. Like the monitor, this uses only the standard library.

There are two ways, and on Linux each can lose output. A file is emptied when it is opened anew, as by
`echo > /dev/stdout`. A pipe is not, but Node drops at its exit whatever a full one has not taken, and what it
holds dies with the monitor. So each way says whether it has lost any.
"""

import fcntl
import os
import re
import select
import sys
from collections.abc import Iterable
from contextlib import suppress

#: The most that Linux gives an ordinary user.
PIPE_BYTES = 2**20
#: A file starts with this, so that it cannot be emptied without a trace. Terminals and JSON readers skip it.
SEAL = b"\r"
HEAD_BYTES, SCRIPT_BYTES = 2**12, 2**16
_OWN_STDOUT = re.compile(rb"/dev/stdout|/(dev|proc/self)/fd/1\b")


def opens_stdout_anew(words: Iterable[str], folder: str) -> bool:
    """Whether a command names its own stdout as a file, in its words or in a script among them."""
    return any(_OWN_STDOUT.search(os.fsencode(word) + _script(os.path.join(folder, word))) for word in words)


def _script(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with suppress(OSError), open(path, "rb") as file:
        return b" " + file.read(SCRIPT_BYTES).partition(b"\0")[0]
    return b""


def _open(name: str) -> int:
    return os.open(name, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)


class FileOutput:
    """The command writes straight into the file."""

    def __init__(self, name: str, *, sealed: bool) -> None:
        self.writer = _open(name)
        self.awaited: list[int] = []
        self._sealed, self._head, self._overwritten = False, b"", False
        if sealed:
            with suppress(OSError):  # A full disk must not keep the command from starting.
                self._sealed = bool(os.write(self.writer, SEAL))

    def tend(self) -> None:
        head = os.pread(self.writer, HEAD_BYTES, 0)
        self._overwritten |= self._head != SEAL and not head.startswith(self._head)
        self._head = head

    @property
    def damage(self) -> str | None:
        """`reopened` if no output is known to have been there when it was emptied."""
        if not self._sealed or self._head.startswith(SEAL):
            return None
        wrote_as_given = os.lseek(self.writer, 0, os.SEEK_CUR) > len(SEAL)
        return "emptied" if wrote_as_given or self._overwritten else "reopened"


class PipeOutput:
    """The monitor copies what the command writes."""

    def __init__(self, name: str) -> None:
        self._file = _open(name)
        self._reader, self.writer = os.pipe()
        self._unwritten, self._was_full = b"", False
        os.set_blocking(self._reader, False)
        with suppress(OSError):
            fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    @property
    def awaited(self) -> list[int]:
        """What to watch for more. While the disk is full there is nothing, and the command has to wait."""
        return [] if self._unwritten else [self._reader]

    def tend(self) -> None:
        """Copy all that the pipe holds now. If the disk refuses some, that is kept for the next call."""
        self._write()
        has_room = select.select([], [self.writer], [], 0)[1]
        with suppress(BlockingIOError):
            self._unwritten = os.read(self._reader, PIPE_BYTES)
            # It may have filled up since the look.
            self._was_full = not has_room or len(self._unwritten) > 0.95 * PIPE_BYTES
        self._write()

    @property
    def damage(self) -> str | None:
        """A command that waits for a full pipe writes again. One that has dropped the rest does not."""
        return "overflowed" if self._was_full else None

    def redirect(self, name: str) -> None:
        """What comes through the pipe from now on goes to another file."""
        os.close(self._file)
        self._file = _open(name)

    def _write(self) -> None:
        while self._unwritten:
            self._unwritten = self._unwritten[os.write(self._file, self._unwritten) :]


def open_output(name: str, *, piped: bool) -> FileOutput | PipeOutput:
    if sys.platform != "linux":  # Elsewhere, opening a stream anew only copies its descriptor.
        return FileOutput(name, sealed=False)
    return PipeOutput(name) if piped else FileOutput(name, sealed=True)
