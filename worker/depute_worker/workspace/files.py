"""Reading and writing a workspace's files without ever following a symlink."""

import errno
import os
import stat
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from depute.errors import Conflict
from depute.formats.files import sync
from depute_worker.workspace.disk import statuses
from depute_worker.workspace.git.objects import EXECUTABLE, FOLDER, REGULAR, SYMLINK
from depute_worker.workspace.paths import as_unicode, parents
from depute_worker.workspace.swapping import SPARE, swap

_DRAFT = ".depute-draft"
#: What lies beside a file while it is written, and after a crash until the next write there.
DRAFT_NAMES = (_DRAFT, SPARE)
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


@dataclass(frozen=True)
class File:
    """A regular file or a symlink, equal to another when git would say so."""

    mode: str
    data: bytes
    #: All the permission bits, where known. Git keeps only the executable one.
    permissions: int | None = field(default=None, compare=False)


class Edit(NamedTuple):
    """A path before and after. `None` is no file."""

    before: File | None
    after: File | None

    def reversed(self) -> "Edit":
        return Edit(self.after, self.before)


class EditedMeanwhile(Conflict):
    def __init__(self, path: str) -> None:
        super().__init__(f"{as_unicode(path)} was edited just now. Nothing was changed. Try again.")


def git_mode(status: os.stat_result) -> str | None:
    """`None` for what git cannot hold, such as a folder, a FIFO or a socket."""
    if stat.S_ISREG(status.st_mode):
        return EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR
    return SYMLINK if stat.S_ISLNK(status.st_mode) else None


def read_file(path: str, folder: int | None = None) -> File | None:
    with _unless_missing():
        status = os.lstat(path, dir_fd=folder)
        mode = git_mode(status)
        if mode == SYMLINK:
            return File(mode, os.readlink(os.fsencode(path), dir_fd=folder))
        if mode:
            with _open_plain(path, folder) as file:
                return File(mode, file.read() or b"", stat.S_IMODE(status.st_mode))
    return None


def _open_plain(path: str, folder: int | None) -> FileIO:
    """It may have become a FIFO or a symlink since it was looked at."""
    return FileIO(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder))


def make_folder(path: str, permissions: int | None, above: int | None = None) -> bool:
    """Returns whether it was missing. Its owner can always write there, or it could not be filled."""
    try:
        os.mkdir(path, 0o777 if permissions is None else 0o700, dir_fd=above)
    except FileExistsError:
        return False
    if permissions is not None:
        inherited = os.lstat(path, dir_fd=above).st_mode & stat.S_ISGID
        os.chmod(path, permissions | inherited | stat.S_IRWXU, dir_fd=above)
    return True


def folder_permissions(top: Path, folders: Iterable[str]) -> dict[str, int]:
    """Of those that are there."""
    found = statuses(top, folders)
    return {path: stat.S_IMODE(status.st_mode) for path, status in found if stat.S_ISDIR(status.st_mode)}


class Files:
    """The files below one folder. Every step down is opened by itself, so none can lead outside."""

    def __init__(
        self, top: Path, *, durable: bool = True, folder_permissions: Mapping[str, int] | None = None
    ) -> None:
        """A folder that can be made again need not be `durable`, which costs two syncs a file.

        `folder_permissions` are for the folders that a write has to make.
        """
        self.top = top
        self._durable = durable
        self._folder_permissions = folder_permissions or {}

    def read(self, path: str) -> File | None:
        with _unless_missing(), self._parent(path) as (folder, name):
            return read_file(name, folder)
        return None

    def kind(self, path: str) -> int | None:
        """The file type bits of whatever is there."""
        with _unless_missing(), self._parent(path) as (folder, name):
            return stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode)
        return None

    def below(self, path: str) -> Iterator[str]:
        """Everything but folders, at or under a path."""
        if self.kind(path) != stat.S_IFDIR:
            yield path
            return
        for name in os.listdir(self.top / path):
            yield from self.below(f"{path}/{name}")

    def write(self, path: str, file: File | None, over: File | None) -> None:
        """Put a file, or none, in place at one stroke, `over` that one or over folders that hold none.

        Raises `EditedMeanwhile` if a person has saved it, and then their save stays.
        """
        if file and self.kind(path) == stat.S_IFDIR:
            for empty, _, _ in os.walk(self.top / path, topdown=False):
                os.rmdir(empty)
        with self._parent(path, create=True) as (folder, name):
            _drop_drafts(folder)
            if file:
                self._write_draft(folder, file)
            is_written = _occupant(name, folder) == over and _trade(folder, name, over)
            _drop_drafts(folder)
            self._sync(folder)
        if not is_written:
            raise EditedMeanwhile(path)

    def remove(self, path: str) -> None:
        with _unless_missing(), self._parent(path) as (folder, name):
            os.unlink(name, dir_fd=folder)
            self._sync(folder)

    def drop_drafts(self, path: str) -> None:
        """Remove what a killed write left beside a path."""
        with _unless_missing(), self._parent(path) as (folder, _):
            _drop_drafts(folder)

    def tidy(self, path: str, keep: Container[str] = ()) -> None:
        """Remove the drafts beside a path, and the folders above it that are now empty."""
        self.drop_drafts(path)
        for parent in parents(path):
            if parent not in keep:
                with suppress(OSError), self._parent(parent) as (folder, name):
                    os.rmdir(name, dir_fd=folder)

    def _write_draft(self, folder: int, file: File) -> None:
        if file.mode == SYMLINK:
            os.symlink(file.data, _DRAFT, dir_fd=folder)
            return
        usual = 0o777 if file.mode == EXECUTABLE else 0o666
        descriptor = os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, usual, dir_fd=folder)
        with open(descriptor, "wb") as draft:
            if file.permissions is not None:
                os.fchmod(descriptor, file.permissions)
            draft.write(file.data)
            draft.flush()
            self._sync(descriptor)

    def _sync(self, descriptor: int) -> None:
        if self._durable:
            sync(descriptor)

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *steps, name = path.split("/")
        folder = os.open(self.top, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for depth, step in enumerate(steps, start=1):
                if create:
                    make_folder(step, self._folder_permissions.get("/".join(steps[:depth])), folder)
                above, folder = (
                    folder,
                    os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder),
                )
                os.close(above)
            yield folder, name
        finally:
            os.close(folder)


def _trade(folder: int, name: str, old: File | None) -> bool:
    """Give the name the draft, or nothing if there is none. False if it turns out not to have held `old`.

    No system compares and renames at one stroke. So the two trade places, what was displaced is looked at,
    and a save is traded back.
    """
    was_old, new = True, _occupant(_DRAFT, folder)
    while True:
        swap(folder, _DRAFT, name)
        displaced = _occupant(_DRAFT, folder)
        if displaced == old:
            return was_old
        was_old, old, new = False, new, displaced


def _occupant(name: str, folder: int) -> File | None:
    """A folder, or anything else that is no file, equals no file and is not nothing."""
    with _unless_missing():
        os.lstat(name, dir_fd=folder)
        return read_file(name, folder) or File(FOLDER, b"")
    return None


def _drop_drafts(folder: int) -> None:
    for name in DRAFT_NAMES:
        with _unless_missing():
            os.unlink(name, dir_fd=folder)


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_THERE:
            raise
