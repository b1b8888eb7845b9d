"""Bringing the folder in which a branch is checked out along with that branch."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from depute.causes import coded
from depute.outcome import NotLandedReason
from depute_worker.workspace.files import Edit, EditedMeanwhile, Files
from depute_worker.workspace.git.command import Git, WorkspaceError
from depute_worker.workspace.landing.branch import LOCK_SECONDS, CannotLand
from depute_worker.workspace.paths import listing
from depute_worker.workspace.result.backup import Backup
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.transaction import commit, sole_writer, write_edits

T = TypeVar("T")

#: How often to merge again because the user has saved one of the files meanwhile.
MAX_MERGES = 3


def follow(git: Git, old: str, new: str, edits: Mapping[str, Edit], *, root: Path, shelf: Path) -> None:
    """Give the files and the index the `edits` from commit `old` to `new`, and keep what is uncommitted.

    The files go first. After a crash they then look as after an `apply`, and the next try goes on from there.
    `root` is the shadows' folder. If uncommitted work has to be merged, a backup goes on the `shelf`.
    """
    with sole_writer(root):
        between_saves(git.folder, lambda: _follow_once(git, old, new, edits, root, shelf))


def between_saves(folder: Path, merge_and_write: Callable[[], T]) -> T:
    """Nobody is there to try again, so that is done here if the user saves one of the files meanwhile."""
    for _ in range(MAX_MERGES):
        with suppress(EditedMeanwhile):
            return merge_and_write()
    raise CannotLand(
        NotLandedReason.BUSY,
        coded("Its files in {folder} are being edited just now.", code="being_edited", folder=folder),
    )


def _follow_once(git: Git, old: str, new: str, edits: Mapping[str, Edit], root: Path, shelf: Path) -> None:
    files = Files(git.folder, durable=False)
    for path in edits:
        files.drop_drafts(path)
    plan = _plan(files, edits)
    if clashes := plan.conflicts or _staged_clashes(git, old, new, edits):
        raise CannotLand(
            NotLandedReason.UNCOMMITTED_WORK,
            coded(
                "It would overwrite your uncommitted work in {paths}, in {folder}. Commit or stash "
                "that first.",
                code="would_overwrite",
                paths=listing(clashes),
                folder=files.top,
            ),
            clashes,
        )
    merged = plan.clean_edits()
    try:
        if any(edit.before != edits[path].before for path, edit in merged.items()):
            commit(Backup.of(root, Files(files.top), merged, {}, is_undo=False), shelf)
        else:  # Git has both versions of each, so nothing can be lost.
            write_edits(files, merged)
        _move_index(git, old, new)
    except (EditedMeanwhile, WorkspaceError):
        back = _plan(files, {path: edit.reversed() for path, edit in merged.items()})
        write_edits(files, back.clean_edits())
        raise


def _plan(files: Files, edits: Mapping[str, Edit]) -> Plan:
    plan = Plan(files)
    for path, edit in edits.items():
        plan.add(path, edit)
    return plan


def _staged_clashes(git: Git, old: str, new: str, edits: Mapping[str, Edit]) -> set[str]:
    """The index has room for one version of a file, and the user's would be lost."""

    def unlike(commit: str) -> set[str]:
        return set(git.fields("diff-index", "--cached", "--name-only", "-z", commit, "--"))

    staged = unlike(old).intersection(edits)
    return staged & unlike(new) if staged else staged


def _move_index(git: Git, old: str, new: str) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            git.run("read-tree", "-m", "-i", "--no-recurse-submodules", old, new)
            return
        except WorkspaceError as error:
            if "index.lock" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
