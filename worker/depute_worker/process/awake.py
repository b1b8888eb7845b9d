"""Keeping the machine from going to sleep, with the system's own tool."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

#: Work that is over sooner needs no tool to be started.
DELAY_SECONDS = 1.0
#: It exists only where systemd is the running init system.
SYSTEMD = "/run/systemd/system"


def inhibitor() -> list[str] | None:
    """A command that holds off sleep until its input closes, as it does when a worker is killed too."""
    if sys.platform == "darwin":
        return ["caffeinate", "-i", "cat"]
    if os.path.isdir(SYSTEMD):
        return ["systemd-inhibit", "--what=idle:sleep", "--who=depute", "--why=A job is at work", "cat"]
    return None


class KeepAwake:
    """It is held across a row of jobs, since a machine that has long been idle sleeps in the first gap."""

    def __init__(self) -> None:
        self._release: threading.Event | None = None

    def set(self, wanted: bool) -> None:
        if self._release and not wanted:
            self._release.set()
            self._release = None
        elif wanted and not self._release and (command := inhibitor()):
            self._release = threading.Event()
            threading.Thread(target=_hold, args=[command, self._release], daemon=True).start()


def _hold(command: list[str], release: threading.Event) -> None:
    """If the system refuses, the tool says so in the stack's log, and the jobs go on."""
    if not release.wait(DELAY_SECONDS):
        with suppress(OSError), subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            release.wait()
