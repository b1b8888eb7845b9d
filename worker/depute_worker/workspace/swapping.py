"""Trading two names in a folder at one stroke, so that no file is unlinked before it has been looked at."""

import ctypes
import errno
import os
import sys
from contextlib import suppress

#: Where the system cannot swap, this name holds a file on its way.
SPARE = ".depute-spare"
_CALL, _EXCHANGE, _NO_REPLACE = ("renameatx_np", 2, 4) if sys.platform == "darwin" else ("renameat2", 2, 1)
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_libc = ctypes.CDLL(None, use_errno=True)


def swap(folder: int, own: str, other: str) -> None:
    """Afterwards each name has what the other had, which may be nothing. Anybody may be writing `other`."""
    try:
        while not _swapped(folder, own, other):
            pass
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        _swap_in_steps(folder, own, other)


def _swapped(folder: int, own: str, other: str) -> bool:
    """False if `other` came into being meanwhile."""
    if not _exists(folder, own):
        with suppress(FileNotFoundError):
            os.rename(other, own, src_dir_fd=folder, dst_dir_fd=folder)
        return True
    with suppress(FileNotFoundError):
        _rename(folder, own, other, _EXCHANGE)
        return True
    with suppress(FileExistsError):
        _rename(folder, own, other, _NO_REPLACE)
        return True
    return False


def _swap_in_steps(folder: int, own: str, other: str) -> None:
    """As on NFS. A hard link is tried first, since with it `other` is never missing."""
    try:
        os.link(other, SPARE, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
    except OSError:
        with suppress(FileNotFoundError):
            os.rename(other, SPARE, src_dir_fd=folder, dst_dir_fd=folder)
    os.rename(own, other, src_dir_fd=folder, dst_dir_fd=folder)
    with suppress(FileNotFoundError):
        os.rename(SPARE, own, src_dir_fd=folder, dst_dir_fd=folder)


def _rename(folder: int, source: str, target: str, flag: int) -> None:
    call = getattr(_libc, _CALL, None)
    if not call or call(folder, os.fsencode(source), folder, os.fsencode(target), flag):
        number = ctypes.get_errno() if call else errno.ENOSYS
        raise OSError(number, os.strerror(number), target)


def _exists(folder: int, name: str) -> bool:
    with suppress(FileNotFoundError):
        return bool(os.lstat(name, dir_fd=folder))
    return False
