"""Reading files from a workspace into a tree, within the size limits."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from depute.causes import coded
from depute_worker.workspace.files import git_mode, read_file
from depute_worker.workspace.git.objects import SYMLINK, Objects, put, remove
from depute_worker.workspace.paths import covers, is_git_data

MAX_FILE_BYTES = 64 * 2**20
#: What one snapshot may have to read. The largest files are the first to be left out.
MAX_FILES = 1_000_000
MAX_TOTAL_BYTES = 4 * 2**30

PROGRESS_SECONDS = 2.0
_SMALL_BYTES = 2**20

UNREADABLE_FOLDER = coded("in a folder that cannot be read", code="in_unreadable_folder")
_UNREADABLE = coded("unreadable", code="unreadable")
_REFUSED_NAME = coded("named in a way that git refuses", code="refused_name")


def _too_large() -> str:
    return coded("larger than {size} MiB", code="larger_than", size=f"{MAX_FILE_BYTES / 2**20:.0f}")


def _past_the_limit() -> str:
    files, size = f"{MAX_FILES:,}", MAX_TOTAL_BYTES >> 30
    return coded("past the limit of {files} files or {size} GiB", code="past_limit", files=files, size=size)


def explained_skip(stored: str) -> str:
    """A reason that a baseline has stored, with its cause again."""
    reasons = (UNREADABLE_FOLDER, _UNREADABLE, _REFUSED_NAME, _too_large(), _past_the_limit())
    return next((reason for reason in reasons if reason == stored), stored)


class Progress:
    """Passes a message on now and then, and none while the work is still young."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._last = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() - self._last >= PROGRESS_SECONDS:
            self._report(
                coded(
                    "Taking a snapshot of the workspace: {done:,} of {total:,} files",
                    code="taking_snapshot",
                    done=done,
                    total=total,
                )
            )
            self._last = time.monotonic()


class Capture:
    """Some paths of a workspace, sorted into those to read, those that are gone and those to skip."""

    def __init__(self, workspace: Path, paths: Iterable[str], unreadable_folders: Collection[str]) -> None:
        self._top = f"{workspace}/"
        self._real_folders = {"": True}
        self._gone: list[str] = []
        self.sizes: dict[str, int] = {}
        #: Why each path was left out of the tree.
        self.skipped = dict.fromkeys(unreadable_folders, UNREADABLE_FOLDER)
        for path in sorted(paths):
            if not (unreadable_folders and covers(unreadable_folders, path)):
                self._classify(path)
        self._enforce_totals()

    @property
    def is_small(self) -> bool:
        return sum(self.sizes.values()) <= _SMALL_BYTES

    def __len__(self) -> int:
        return len(self.sizes) + len(self._gone)

    def store(
        self, objects: Objects, base: str, without: Iterable[str] = (), progress: Progress | None = None
    ) -> str:
        """The base, with these paths as they are on disk."""
        write = objects.write_small_tree if self.is_small else objects.write_tree
        return write(base, self._edits(without, progress))

    def _classify(self, path: str) -> None:
        try:
            status = os.lstat(self._top + path) if self._is_real_folder(path.rpartition("/")[0]) else None
        except (FileNotFoundError, NotADirectoryError):
            status = None
        except OSError:
            self.skipped[path] = _UNREADABLE
            return
        if not status or not (mode := git_mode(status)):
            self._gone.append(path)
        elif is_git_data(path) or (mode == SYMLINK and "/.gitmodules/" in f"/{path.lower()}/"):
            self.skipped[path] = _REFUSED_NAME
        elif status.st_size > MAX_FILE_BYTES:
            self.skipped[path] = _too_large()
        else:
            self.sizes[path] = status.st_size

    def _is_real_folder(self, folder: str) -> bool:
        """Where a symlink has taken a folder's place, what lies behind it is not in the workspace."""
        if folder not in self._real_folders:
            above = self._is_real_folder(folder.rpartition("/")[0])
            self._real_folders[folder] = above and stat.S_ISDIR(os.lstat(self._top + folder).st_mode)
        return self._real_folders[folder]

    def _enforce_totals(self) -> None:
        total = 0
        for count, path in enumerate(sorted(self.sizes, key=self.sizes.__getitem__), start=1):
            total += self.sizes[path]
            if count > MAX_FILES or total > MAX_TOTAL_BYTES:
                del self.sizes[path]
                self.skipped[path] = _past_the_limit()

    def _edits(self, without: Iterable[str], progress: Progress | None) -> Iterator[bytes]:
        # Removals come first, since a file may have become a folder.
        yield from map(remove, sorted({*without, *self._gone, *self.skipped}))
        for done, path in enumerate(self.sizes):
            if progress:
                progress(done, len(self.sizes))
            try:
                file = read_file(self._top + path)
            except OSError:
                file = None
                self.skipped[path] = _UNREADABLE
            yield from put(path, file.mode, file.data) if file else [remove(path)]
