"""Keeping depute's own files whole through crashes."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from depute.causes import cause_of, coded
from depute.formats.files import sync, write_whole
from depute_worker.workspace.git.command import WorkspaceError


def write_json(path: Path, value: object, *, durable: bool = True) -> None:
    # The standard library, unlike pydantic, round-trips the surrogates of a name that is not UTF-8.
    write_whole(path, json.dumps(value).encode(), durable=durable)


def read_json(path: Path) -> Any:
    """A file's value, or `None` where there is no file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise WorkspaceError(
            f"{path} is damaged ({error}). Delete it and try again.",
            code="file_damaged",
            path=path,
            error=error,
        ) from error


def write_synced(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        sync(file.fileno())


def statuses(folder: Path, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Each of the paths that is there, with its status."""
    top = f"{folder}/"
    for path in paths:
        try:
            status = os.lstat(top + path)
        except OSError:
            continue
        yield path, status


def size_of(folder: Path) -> int:
    """The bytes that removing a folder would free. A file with a hard link elsewhere counts for none."""
    total = 0
    for above, _, names in os.walk(folder):
        total += sum(status.st_size for _, status in statuses(Path(above), names) if status.st_nlink == 1)
    return total


def stamp(path: str | Path) -> str:
    """Unlike `file_version`, it sees a link as itself, a new mode, and an edit that restores the time."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn a full disk or a missing permission into an error that says what was being done.

    In another language, an `action` with no code is just work on files. The system's words name the file.
    """
    try:
        yield
    except OSError as error:
        deed = action if cause_of(action) else coded("work on files", code="work_on_files")
        raise WorkspaceError(
            f"Could not {action}: {error}", code="could_not", action=deed, error=error
        ) from error


def remove_tree(folder: Path) -> None:
    """Remove one of our folders if it is there, even where a tool such as Go has made parts read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        folder.chmod(0o700)
        for above, inner, _ in os.walk(folder):
            for path in (Path(above, name) for name in inner):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder)


def remove_whole(folder: Path, trash: Path) -> None:
    """By way of `trash`, for a folder of which half, left by a crash, would pass for the whole."""
    remove_tree(trash)
    if os.path.lexists(folder):
        remove_tree(folder.rename(trash))
