"""A user who goes on working in the project, and notes in a ledger of their own all that they have saved."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

import psutil

from tests.chaos.cast.craft import SHARED
from tests.chaos.project import NOTES

#: Each line that the user writes starts so.
MINE = "Mine"


class User:
    def __init__(self, arena):
        self._arena, self._project, self._ledger = arena, arena.project, arena.user_ledger
        self._numbers = itertools.count(1)

    def act(self, random):
        deeds = {
            lambda: self.save(SHARED): 8,
            lambda: self.save(NOTES): 3,
            lambda: self.save(f"draft{random.randrange(5)}.md"): 1,
            lambda: self.save(f"ignored{random.randrange(5)}.log"): 1,
            lambda: self.commit(random.choice([SHARED, NOTES])): 2,
            lambda: self.stage(f"staged{random.randrange(5)}.md"): 1,
        }
        [deed] = random.choices([*deeds], deeds.values())
        deed()

    def save(self, path):
        """Add a line. It counts as saved only if the file that got it is then still the one at that path."""
        line, file = f"{MINE} {next(self._numbers)}.", self._project.folder / path
        with file.open("a") as opened:
            print(line, file=opened, flush=True)
            if os.path.samestat(os.fstat(opened.fileno()), file.stat()):
                self._ledger.note("saved", path=path, line=line)

    def commit(self, path):
        message = f"{MINE} {next(self._numbers)}."
        self.save(path)
        if self._git("commit", "-qm", message, "--", path):
            self._ledger.note("committed", message=message)

    def stage(self, path):
        """The index then has a version that is in no file and no commit."""
        self.save(path)
        if self._git("add", path):
            self._ledger.note("staged", path=path, text=(self._project.folder / path).read_text())
        self.save(path)

    def _git(self, *args):
        """It fails while depute's git has a lock, or if the branch has moved meanwhile."""
        done = self._project.run_git(*args)
        if done.returncode:
            self._ledger.note("git failed", args=args, said=done.stderr)
            self._remove_stale_locks()
        return done.returncode == 0

    def _remove_stale_locks(self):
        """As git's message advises, where a git that was killed has left one."""
        locks = self._locks()
        if not any(map(self._is_git_at_work_here, self._arena.processes.all())):
            for lock, _ in locks & self._locks():
                lock.unlink()
                self._ledger.note("unlocked", path=str(lock))

    def _locks(self):
        git_dir, found = self._project.folder / ".git", set()
        for lock in [*git_dir.glob("*.lock"), *git_dir.glob("refs/heads/*.lock")]:
            with suppress(FileNotFoundError):
                found.add((lock, lock.stat().st_ctime_ns))
        return found

    def _is_git_at_work_here(self, process):
        with suppress(psutil.Error):
            return process.name() == "git" and Path(process.cwd()).is_relative_to(self._project.folder)
        return False
