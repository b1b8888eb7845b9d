"""Finding a run's processes by a mark in their environment, where no monitor has adopted them.

Run as a script, it kills those of the run folder that it is given.
"""

import sys
import time
from contextlib import suppress

import psutil

from depute_worker.process.monitor import SWEEP_SECONDS

#: In the environment of every process of a run. Its value is the run's folder.
MARKER_VARIABLE = "DEPUTE_RUN"


def strays_of(folder: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(MARKER_VARIABLE) == folder:
                found += [process, *process.children(recursive=True)]
    return found


def kill_strays(folder: str) -> None:
    deadline = time.monotonic() + SWEEP_SECONDS
    while (left := strays_of(folder)) and time.monotonic() < deadline:
        for process in left:
            with suppress(psutil.Error):
                process.kill()  # psutil checks first that the id has not been reused.
        time.sleep(0.005)


if __name__ == "__main__":
    kill_strays(sys.argv[1])
