"""Linux's way for a process to give up the right to write, for itself and all its descendants.

Standard library only, since the monitor uses it. Run as a script, it confines itself and becomes a command.
"""

import ctypes
import json
import os
import signal
import stat
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence

# From <linux/landlock.h>. The calls have these numbers on every architecture but Alpha and MIPS.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = RULE_PATH_BENEATH = 1
WRITE_FILE, TRUNCATE = 1 << 1, 1 << 14
#: Bits 4 to 13: removing entries, making each kind of entry, and moving one between folders.
CHANGE_ENTRIES = (1 << 14) - (1 << 4)
PR_SET_NO_NEW_PRIVS = 38

#: Before this version, no file can be moved between folders. Before the next, any file can be truncated.
MOVES_SINCE, TRUNCATION_SINCE = 2, 3

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _call(*arguments: int | bytes | None) -> int:
    return _checked(_libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def version() -> int:
    """Raises `OSError` where the kernel has no Landlock, or a filter keeps this process from it."""
    return _call(CREATE_RULESET, None, 0, ASK_VERSION)


def around(place: str, protected: Sequence[str]) -> Iterator[str]:
    """As much of `place` as can be granted without the protected paths.

    A grant covers all that is below it, and cannot be taken back. So a folder above a protected path gets
    none, and what it now holds is granted entry by entry.
    """
    if place in protected:
        return
    prefix = os.path.join(place, "")
    below = [path for path in protected if path.startswith(prefix)]
    if not below:
        yield place
    elif os.access(place, os.R_OK) and os.path.isdir(place):
        for name in os.listdir(place):
            yield from around(prefix + name, below)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:  # What is not there cannot be granted.
        return
    try:
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISLNK(mode):
            allowed = rights if stat.S_ISDIR(mode) else rights & ~CHANGE_ENTRIES
            _call(ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", allowed, descriptor), 0)
    finally:
        os.close(descriptor)


def make_ruleset(writable: Iterable[str], protected: Sequence[str]) -> int:
    """The paths must be real ones, with no symlinks in them."""
    rights = WRITE_FILE | CHANGE_ENTRIES | (TRUNCATE if version() >= TRUNCATION_SINCE else 0)
    ruleset = _call(CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    for place in writable:
        for path in around(place, protected):
            _grant(ruleset, path, rights)
    return ruleset


def enter(ruleset: int) -> None:
    """For good. Without root, the kernel also wants the promise that no `sudo` will gain privileges."""
    _checked(_libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _call(RESTRICT_SELF, ruleset, 0)


if __name__ == "__main__":
    enter(make_ruleset(*json.loads(sys.argv[1])))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which the command would inherit.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(sys.argv[2], sys.argv[2:])
