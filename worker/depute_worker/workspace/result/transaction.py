"""Changing a workspace all or nothing.

The backup is written first, then a `pending` note that points to it, then the files. Removing the note is
the commit. Whoever finds a note rolls its change back: a guard process that outlives a killed writer, or,
if that died too, the next caller of `recover`.
"""

import os
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from depute.causes import coded
from depute.formats.files import sync_folder
from depute.formats.locks import locked_folder
from depute_worker.workspace.disk import explained, read_json, write_json, write_synced
from depute_worker.workspace.files import Edit, EditedMeanwhile, Files
from depute_worker.workspace.paths import folders_above
from depute_worker.workspace.result.backup import DONE, Backup

#: Waits on a pipe. A line says that all is well, and the end of the pipe that the writer has died.
_GUARD = 'read _ || exec "$0" -P -c "$1" "$2"'
_RECOVER = "import sys, pathlib, depute_worker.workspace as w; w.recover(pathlib.Path(sys.argv[1]))"


def recover(root: Path) -> None:
    """Roll back an apply, revert or undo that was cut short. Costs one `stat` when there is none."""
    if _note(root).exists():
        with sole_writer(root):
            pass


@contextmanager
def sole_writer(root: Path) -> Iterator[None]:
    with locked_folder(_note(root).parent):
        _roll_back(root)
        yield


def commit(backup: Backup, shelf: Path, keep_folders: Collection[str] = ()) -> Path:
    """Make a backup's edits, as the `sole_writer`. Returns where the backup is."""
    folder = backup.save(shelf)
    with _guarded(backup.root):
        try:
            write_json(_note(backup.root), str(folder))
            write_edits(backup.files, backup.edits, keep_folders)
            write_synced(folder / DONE, b"")
            sync_folder(folder)
            _clear_note(backup.root)
        except BaseException:
            _roll_back(backup.root)
            raise
    return folder


def write_edits(files: Files, edits: Mapping[str, Edit], keep_folders: Collection[str] = ()) -> None:
    # Emptied and filled again, a folder would lose its permissions, and any shell that is in it.
    keep_folders = {*keep_folders, *folders_above(path for path, edit in edits.items() if edit.after)}
    for path, edit in _removals_first(edits):
        if files.read(path) != edit.before:
            raise EditedMeanwhile(path)
        _put(files, path, edit, keep_folders)


def _roll_back(root: Path) -> None:
    if not (noted := read_json(_note(root))):
        return
    folder = Path(noted)
    action = coded(
        "roll back a change (restore {backup} by hand, then delete {note})",
        code="roll_back",
        backup=folder / "before",
        note=_note(root),
    )
    with explained(action):
        if backup := Backup.load(folder):
            (folder / DONE).unlink(missing_ok=True)
            _restore(backup)
        _clear_note(root)


def _restore(backup: Backup) -> None:
    files = backup.files
    for path in backup.edits:
        files.tidy(path, backup.folders)
    for path, edit in _removals_first({path: edit.reversed() for path, edit in backup.edits.items()}):
        # Anything else was never written, or the user has edited it since the crash.
        if files.read(path) == edit.before:
            # The user may be editing it right now, or may have removed its folder.
            with suppress(EditedMeanwhile, FileNotFoundError, NotADirectoryError):
                _put(files, path, edit, backup.folders)


def _put(files: Files, path: str, edit: Edit, keep_folders: Collection[str]) -> None:
    files.write(path, edit.after, edit.before)
    if not edit.after:
        files.tidy(path, keep_folders)


def _removals_first(edits: Mapping[str, Edit]) -> list[tuple[str, Edit]]:
    """A file may have to make way for a folder, or the other way round."""
    return sorted(edits.items(), key=lambda item: (item[1].after is not None, item[0]))


@contextmanager
def _guarded(root: Path) -> Iterator[None]:
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, sys.executable, _RECOVER, os.path.abspath(root)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield
        finally:
            guard.communicate(b"\n")


def _note(root: Path) -> Path:
    return root / "journal" / "pending"


def _clear_note(root: Path) -> None:
    _note(root).unlink()
    sync_folder(_note(root).parent)
