"""Mending the end of Redis's append-only file, which a power cut can leave torn."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

#: Each of depute's operations is logged as one transaction, which starts with this.
TRANSACTION = b"\r\nMULTI\r\n"


class Damaged(Exception):
    """The damage is not only at the end, so cutting there would lose jobs that were accepted."""


def mend_tail(folder: Path, server: str) -> Path | None:
    """Cut off a last write that was never finished, and so never confirmed. Returns the copy that is kept."""
    logs = list(folder.glob("appendonlydir/*.incr.aof"))
    if not logs:
        return None
    log = max(logs, key=lambda path: int(path.name.split(".")[-3]))
    # Both servers are their own checker, when they are called by that name.
    checked = subprocess.run(["redis-check-aof", log], executable=server, capture_output=True)
    sound = re.search(rb"ok_up_to=(\d+)", checked.stdout)
    if not checked.returncode or not sound:
        return None
    with log.open("r+b") as file:
        file.seek(int(sound[1]))
        if file.read().count(TRANSACTION) > 1:
            raise Damaged(
                f"{log} is damaged at byte {int(sound[1]):,}, and has later jobs behind that. Restore it"
                " from a backup. Or copy it, and give those jobs up with: redis-check-aof --fix FILE"
            )
        copy = Path(shutil.copy(log, folder / time.strftime("damaged-%Y%m%d-%H%M%S.aof")))
        os.ftruncate(file.fileno(), int(sound[1]))
    return copy
