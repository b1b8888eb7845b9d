"""The difference between two trees, as a patch and as a list of files."""

import mmap
import tempfile
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from depute.formats.locks import locked_folder
from depute.outcome import Change
from depute_worker.workspace.files import Edit, File
from depute_worker.workspace.git.command import split_fields
from depute_worker.workspace.git.objects import EMPTY_TREE, FOLDER, Entry, Objects, link, put
from depute_worker.workspace.paths import as_unicode, parents

Operation = Literal["added", "modified", "deleted", "renamed"]

_OPERATIONS: dict[str, Operation] = {"A": "added", "D": "deleted", "R": "renamed"}
_DIFF = ("diff-tree", "-r", "-z", "--raw", "--numstat", "--patch", "--binary")


@dataclass(frozen=True)
class FileChange:
    """A `Change` under its real name, which need not be valid Unicode."""

    path: str
    operation: Operation
    old_path: str | None = None
    added: int | None = None
    removed: int | None = None
    #: The two versions. Both are `None` for a change that is not in the patch.
    old: Entry | None = None
    new: Entry | None = None
    ignored: bool = False

    def shown(self, named: Container[str]) -> Change:
        """`named` are the paths that the agent's tools named, as people are shown them."""
        path, old_path = as_unicode(self.path), self.old_path and as_unicode(self.old_path)
        return Change(
            path=path,
            operation=self.operation,
            old_path=old_path,
            added=self.added,
            removed=self.removed,
            in_patch=bool(self.old or self.new),
            ignored=self.ignored,
            by_agent=path in named or (old_path is not None and old_path in named),
        )


def diff_trees(
    objects: Objects, old: str, new: str, prefix: str, patch: Path, *, renames: bool = True
) -> list[FileChange]:
    """Write the patch and list its files. Where there are none, there is no patch."""
    if old == new:
        patch.unlink(missing_ok=True)
        return []
    trees = [old, new]
    if prefix:  # In a subfolder, `git apply` silently skips paths that do not start with it.
        folder = prefix.removesuffix("/")
        trees = [objects.write_tree(EMPTY_TREE, [link(folder, Entry(FOLDER, inner))]) for inner in trees]
    patch.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = patch.with_name(f"{patch.name}.draft")
    with draft.open("wb") as file:
        found = _run_diff(objects, ["--find-renames" if renames else "--no-renames", *trees], prefix, file)
        if _renames_across_a_folder(found):
            file.seek(0)
            file.truncate()
            found = _run_diff(objects, ["--no-renames", *trees], prefix, file)
    patch.unlink(missing_ok=True)  # Replacing a file makes ext4 flush.
    draft.rename(patch)
    return found


def diff_edits(
    edits: Mapping[str, Edit], prefix: str, patch: Path, *, renames: bool = True
) -> list[FileChange]:
    """The same for files that are in no repository."""
    with tempfile.TemporaryDirectory() as name, locked_folder(Path(name)) as lock:
        objects = Objects(Path(name), lock)
        objects.create(ignore_case=False)
        old = objects.write_tree(EMPTY_TREE, _puts({path: edit.before for path, edit in edits.items()}))
        new = objects.write_tree(EMPTY_TREE, _puts({path: edit.after for path, edit in edits.items()}))
        return diff_trees(objects, old, new, prefix, patch, renames=renames)


def _puts(files: Mapping[str, File | None]) -> Iterator[bytes]:
    for path, file in files.items():
        if file:
            yield from put(path, file.mode, file.data)


def _renames_across_a_folder(found: list[FileChange]) -> bool:
    """`git apply` refuses to rename a symlink whose place a folder takes, but does delete and add it."""
    moved = {change.old_path for change in found if change.old_path}
    return bool(moved) and any(parent in moved for change in found for parent in parents(change.path))


def _run_diff(objects: Objects, arguments: list[str], prefix: str, patch: IO[bytes]) -> list[FileChange]:
    with tempfile.TemporaryFile(dir=objects.folder) as output:
        objects.git_without_index.run(*_DIFF, *arguments, stdout=output)
        with mmap.mmap(output.fileno(), 0, access=mmap.ACCESS_READ) as text, memoryview(text) as view:
            end = text.find(b"\0\0")  # An empty field parts the lists from the patch.
            patch.write(view[end + 2 :])
            return _parse(split_fields(text[: end + 1]), prefix)


def _parse(fields: list[str], prefix: str) -> list[FileChange]:
    """Read `--raw` records, then as many `--numstat` records in the same order."""
    remaining = fields[::-1]
    headers = []
    while remaining[-1].startswith(":"):
        old_mode, new_mode, old_oid, new_oid, status = remaining.pop().removeprefix(":").split()
        operation = _OPERATIONS.get(status[0], "modified")
        old_path = remaining.pop().removeprefix(prefix) if operation == "renamed" else None
        old = None if operation == "added" else Entry(old_mode, old_oid)
        new = None if operation == "deleted" else Entry(new_mode, new_oid)
        headers.append((remaining.pop().removeprefix(prefix), operation, old_path, old, new))
    found = []
    for path, operation, old_path, old, new in headers:
        added, removed = (None if count == "-" else int(count) for count in remaining.pop().split("\t")[:2])
        if old_path:
            del remaining[-2:]
        found.append(FileChange(path, operation, old_path, added, removed, old, new))
    return found
