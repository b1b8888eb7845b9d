"""Keeping a worker's memory flat. By default glibc keeps what each thread and each large read has freed."""

import ctypes
import platform

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8
#: A block of this size goes back to the system as soon as it is freed.
LARGE_BYTES = 2**16


def give_back_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
        mallopt(M_ARENA_MAX, 1)
