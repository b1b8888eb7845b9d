"""Standard input. It is read only when an argument is `-`, so that a `while read` loop keeps its lines."""

import os
import select
import stat
import struct
import sys
from collections.abc import Iterable
from typing import Any

from depute.errors import BadInput
from depute.formats.files import STDIN
from depute_worker.faces.cli.common import say


def check_stdin(arguments: Iterable[str | None], options: dict[str, Any]) -> None:
    """Refuse two readers of it, and say so if there is input and no reader."""
    files = [*arguments, *options.get("context", ()), *options.get("image", ())]
    readers = sum(name in (STDIN, "/dev/stdin") for name in files)
    if readers > 1:
        raise BadInput("Standard input can be read only once. Give - once, and put the rest in files.")
    if not readers and _has_input():
        say("! The piped input was not read. To add it to the task: --context -")


def _has_input() -> bool:
    """Without taking any. A pipe whose writer is still at work counts, since a test run is slow to print."""
    if os.name != "posix" or not sys.stdin:
        return False
    import fcntl
    import termios

    mode = os.fstat(0).st_mode
    if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode)):
        return False
    silent = not select.select([0], [], [], 0)[0]
    [waiting] = struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    return waiting > 0 or (silent and stat.S_ISFIFO(mode))
