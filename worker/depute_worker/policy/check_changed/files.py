"""The job's folder as it was and as it is, as text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from posixpath import join, normpath

#: A larger file is never parsed. If it bears on the check, any change to it is a reason.
MAX_BYTES = 1024 * 1024

Content = Callable[[], bytes | None]


@dataclass(frozen=True)
class ChangedFile:
    #: Relative to the folder in which the check runs, with `/`.
    path: str
    #: Where it was, if it was renamed.
    old_path: str | None
    #: Each gives None where there is no file, and is called only for a file that may bear on the check.
    old: Content
    new: Content


def resolve(folder: str, word: str) -> str:
    """The path that a word names in a folder."""
    return normpath(join(folder, word))


class FileStates:
    """Both states of any path. A rename is one path that went and one that came."""

    def __init__(self, changed: Sequence[ChangedFile], read: Callable[[str], bytes | None]) -> None:
        self._read = cache(read)
        self._old = {file.old_path or file.path: cache(file.old) for file in changed}
        self._new = {file.path: cache(file.new) for file in changed}
        self.changed = self._old.keys() | self._new.keys()

    def old(self, path: str) -> str | None:
        return _text(self._bytes(path, self._old))

    def new(self, path: str) -> str | None:
        return _text(self._bytes(path, self._new))

    def too_large(self, path: str) -> bool:
        return any(len(self._bytes(path, side) or b"") > MAX_BYTES for side in (self._old, self._new))

    def _bytes(self, path: str, side: Mapping[str, Content]) -> bytes | None:
        if path in self.changed:
            return side[path]() if path in side else None
        outside = path.startswith("/") or path.partition("/")[0] in ("", ".", "..") or "\0" in path
        return None if outside else self._read(path)


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
