"""The copy that is taken before a workspace is changed. It is also the journal of that change."""

import os
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from depute.formats.files import sync_folder
from depute_worker.workspace.disk import read_json, write_json, write_synced
from depute_worker.workspace.files import Edit, File, Files, folder_permissions
from depute_worker.workspace.paths import folders_above

_INDEX = "backup.json"
#: Files in a backup that say that its action went through, and that it has been taken back.
DONE, UNDONE = "done", "undone"


@dataclass(frozen=True, kw_only=True)
class Backup:
    #: The shadows' folder.
    root: Path
    workspace: Path
    edits: dict[str, Edit]
    #: The folders above the edits that were there before, and so outlast an undoing even when empty.
    folders: frozenset[str]
    #: For the folders that the edits, or taking them back, have to make.
    folder_permissions: dict[str, int]
    #: What each job's `review` was before. `None` in a backup of format 1.
    reviews: dict[str, Any] | None
    is_undo: bool

    @classmethod
    def of(
        cls,
        root: Path,
        files: Files,
        edits: dict[str, Edit],
        reviews: dict[str, Any],
        is_undo: bool,
        new_folders: Mapping[str, int] | None = None,
    ) -> Self:
        """`new_folders` has the permissions for those that the edits may have to make."""
        folders = frozenset(folder for folder in folders_above(edits) if files.kind(folder) == stat.S_IFDIR)
        return cls(
            root=root,
            workspace=files.top,
            edits=edits,
            folders=folders,
            folder_permissions={**(new_folders or {}), **folder_permissions(files.top, folders)},
            reviews=reviews,
            is_undo=is_undo,
        )

    @property
    def files(self) -> Files:
        return Files(self.workspace, folder_permissions=self.folder_permissions)

    def save(self, shelf: Path) -> Path:
        """Write to a new numbered folder, with plain `before/` and `after/` trees that a person can read."""
        folder = _next_place(shelf)
        folder.mkdir(mode=0o700)
        try:
            edits = {
                path: [
                    _save(folder / side / path, file) for side, file in zip(Edit._fields, edit, strict=True)
                ]
                for path, edit in self.edits.items()
            }
            for inner in {(folder / side / up) for side in Edit._fields for up in (*self.folders, "")}:
                if inner.is_dir():
                    sync_folder(inner)
            write_json(
                folder / _INDEX,
                {
                    "root": str(self.root),
                    "workspace": str(self.workspace),
                    "edits": edits,
                    "folders": sorted(self.folders),
                    "folder_permissions": self.folder_permissions,
                    "reviews": self.reviews,
                    "is_undo": self.is_undo,
                },
            )
            sync_folder(shelf)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (stored := read_json(folder / _INDEX)):
            return None
        return cls(
            root=Path(stored["root"]),
            workspace=Path(stored["workspace"]),
            edits={
                path: Edit(_load(folder / "before" / path, before), _load(folder / "after" / path, after))
                for path, (before, after) in stored["edits"].items()
            },
            folders=frozenset(stored["folders"]),
            folder_permissions=stored.get("folder_permissions", {}),
            reviews=stored.get("reviews"),
            is_undo=stored["is_undo"],
        )


def newest(shelf: Path) -> Path | None:
    """The backup of the last apply or revert that went through."""
    for folder in sorted(_numbered(shelf), key=lambda folder: int(folder.name), reverse=True):
        stored = read_json(folder / _INDEX) if (folder / DONE).exists() else None
        if stored and not stored["is_undo"]:
            return folder.resolve()
    return None


def share(backup: Path, shelf: Path) -> None:
    """Put the backup of an action on several jobs on another one's shelf too."""
    _next_place(shelf).symlink_to(os.path.relpath(backup, shelf))


def _next_place(shelf: Path) -> Path:
    shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
    return shelf / f"{max((int(old.name) for old in _numbered(shelf)), default=0) + 1:04}"


def _numbered(shelf: Path) -> list[Path]:
    return [folder for folder in shelf.glob("*") if folder.name.isdecimal()]


def _save(place: Path, file: File | None) -> list[Any] | None:
    """A symlink is saved as a file that holds its target."""
    if not file:
        return None
    place.parent.mkdir(parents=True, exist_ok=True)
    write_synced(place, file.data)
    return [file.mode, file.permissions]


def _load(place: Path, facts: list[Any] | None) -> File | None:
    return File(facts[0], place.read_bytes(), facts[1]) if facts else None
