"""Finding the processes of one stack. Nothing is signalled that has not come through here."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from depute_worker.stack.services import Service


class Processes:
    def __init__(self, stack):
        self._folder, self._home = stack.folder, stack.client.home

    def _own(self, process):
        """By its HOME; or by its folder, since Redis overwrites its environment with its title."""
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                ours = process.environ().get("HOME") == str(self._folder)
                return ours or (
                    process.name().endswith("-server") and Path(process.cwd()).parent == self._home.data
                )
        return False

    def among(self, pids):
        found = []
        for pid in filter(None, pids):
            with suppress(psutil.Error):
                found += filter(self._own, [psutil.Process(pid)])
        return found

    def all(self):
        return self.among(psutil.pids())

    def services(self, pattern):
        locks = sorted(self._home.folder("stack").glob(f"{pattern}.lock"))
        return self.among([Service(self._home, lock.stem).pid for lock in locks])

    def monitors(self):
        """Each live monitor of a job, with the job id and run that it serves."""
        found = {}
        for process in self.all():
            with suppress(psutil.Error):
                if (folder := Path(process.cwd())).parent.parent == self._home.data / "runs":
                    found[process] = (folder.parent.name, folder.name)
        return found

    def actors(self):
        found = []
        for process in self.all():
            with suppress(psutil.Error):
                found += [process] * ("DEPUTE_RUN" in process.environ())
        return found

    def freeze(self):
        """Stop them all, with any that they were just starting, so that none sees another die."""
        frozen = set()
        while running := set(self.all()) - frozen:
            frozen |= running
            for process in running:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
        return frozen


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
