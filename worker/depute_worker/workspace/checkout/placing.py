"""Writing one file into a checkout, as a copy that shares nothing writable with its original."""

import ctypes
import errno
import fcntl
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.files import make_folder

#: Larger files are not searched for paths.
MAX_TEXT_BYTES = 2**20
#: Added to a rewritten file's time. Python believes its compiled copy of one with the same time and size.
REWRITTEN_NS = 2 * 10**9
_FICLONE = 0x40049409

_PACKAGES = re.compile(r"(^|/)(site-packages|node_modules|vendor|\.git)/")
#: Where installers write down the folder in which they ran. The packages' own code is never rewritten.
_WIRING = re.compile(
    r"site-packages/([^/]*\.(pth|egg-link)|[^/]*editable[^/]*\.py|[^/]*/direct_url\.json)$"
    r"|node_modules/(\.bin/[^/]*|\.modules\.yaml|\.pnpm-workspace-state[^/]*)$"
    r"|(^|/)pyvenv\.cfg$"
)


class Placer:
    def __init__(
        self,
        top: Path,
        checkout: Path,
        relocation: Relocation,
        folder_permissions: Callable[[str], int | None] = lambda path: None,
    ) -> None:
        self._folder_permissions = folder_permissions
        self._top = top
        self._checkout = checkout
        self._relocation = relocation
        self._folders = {""}
        self._can_clone = True
        #: The paths whose content now names the checkout.
        self.relocated: set[str] = set()

    def write(self, path: str, data: bytes, permissions: int, modified_ns: int | None = None) -> None:
        descriptor = os.open(self._target(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions)
        try:  # A file object would take longer to make than a small file does.
            while data:
                data = data[os.write(descriptor, data) :]
            os.fchmod(descriptor, permissions)
            if modified_ns:
                os.utime(descriptor, ns=(modified_ns, modified_ns))
        finally:
            os.close(descriptor)

    def write_measured(self, path: str, data: bytes, permissions: int, modified_ns: int | None) -> None:
        """A file of the snapshot stays as it is, unless it is of dependencies that git does not ignore."""
        if self._relocation.names_any(data) and (_WIRING.search(path) or self._is_venv_script(path)):
            data = self._relocate(path, data)
        self.write(path, data, permissions, modified_ns)

    def link(self, path: str, target: str, source: str) -> None:
        """`source` is the user's link. A target that climbs out of the project is made absolute."""
        leaves = os.path.normpath(os.path.join(os.path.dirname(path), target)).startswith("../")
        reached = os.path.normpath(os.path.join(os.path.dirname(source), target)) if leaves else target
        turned = self._relocation.link(reached)
        if turned != target:
            self.relocated.add(path)
        os.symlink(turned, self._target(path))

    def folder(self, path: str) -> None:
        """Make it, step by step, so that no symlink can lead a write elsewhere."""
        if path not in self._folders:
            place = self._target(path)
            is_new = make_folder(place, self._folder_permissions(path))
            if not (is_new or stat.S_ISDIR(os.lstat(place).st_mode)):
                raise NotADirectoryError(errno.ENOTDIR, "Not a folder", place)
            self._folders.add(path)

    def copy(self, source: str, path: str) -> None:
        """What has gone, cannot be read or is there already is passed over, as are sockets and FIFOs."""
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError, FileExistsError):
            status = os.lstat(source)
            if stat.S_ISDIR(status.st_mode):
                self.folder(path)
            elif stat.S_ISLNK(status.st_mode):
                self.link(path, os.readlink(source), source)
            elif stat.S_ISREG(status.st_mode):
                self._copy_file(source, path, status)

    def _copy_file(self, source: str, path: str, status: os.stat_result) -> None:
        permissions = stat.S_IMODE(status.st_mode)
        if status.st_size <= MAX_TEXT_BYTES and (_WIRING.search(path) or not _PACKAGES.search(path)):
            data = self._relocate(path, Path(source).read_bytes())
            later = REWRITTEN_NS if path in self.relocated else 0
            self.write(path, data, permissions, status.st_mtime_ns + later)
            return
        target = self._target(path)
        if os.path.lexists(target):
            return
        self._can_clone = self._can_clone and _clone(source, target)
        if not self._can_clone:
            shutil.copyfile(source, target)
        os.chmod(target, permissions)
        os.utime(target, ns=(status.st_mtime_ns, status.st_mtime_ns))

    def _relocate(self, path: str, data: bytes) -> bytes:
        turned = self._relocation.file(data)
        if turned != data:
            self.relocated.add(path)
        return turned

    def _is_venv_script(self, path: str) -> bool:
        return ((self._top / path).parent.parent / "pyvenv.cfg").is_file()

    def _target(self, path: str) -> str:
        self.folder(path.rpartition("/")[0])
        return f"{self._checkout}/{path}"


def _clone(source: str, target: str) -> bool:
    """Copy on write, if the file system can."""
    if sys.platform == "darwin":
        return not _libc().clonefile(os.fsencode(source), os.fsencode(target), 0)
    with open(source, "rb") as original, open(target, "xb") as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        except OSError:
            return False
    return True


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
