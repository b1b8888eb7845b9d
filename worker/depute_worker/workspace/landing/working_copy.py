"""Bringing the folder in which a branch is checked out along with that branch."""

import time
from collections.abc import Mapping
from pathlib import Path

from depute.outcome import NotLandedReason
from depute_worker.workspace.files import Edit, Files
from depute_worker.workspace.git.command import Git, WorkspaceError
from depute_worker.workspace.landing.branch import CannotLand
from depute_worker.workspace.paths import listing
from depute_worker.workspace.result.backup import Backup
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.transaction import commit, sole_writer, write_edits

#: An editor's `git status` may have the index for a moment.
INDEX_LOCK_SECONDS = 3


def follow(git: Git, old: str, new: str, edits: Mapping[str, Edit], *, root: Path, shelf: Path) -> None:
    """Give the files and the index the `edits` from commit `old` to `new`, and keep what is uncommitted.

    The files go first. After a crash they then look as after an `apply`, and the next try goes on from there.
    `root` is the shadows' folder. If uncommitted work has to be merged, a backup goes on the `shelf`.
    """
    files = Files(git.folder, durable=False)
    with sole_writer(root):
        plan = Plan(files)
        for path, edit in edits.items():
            plan.add(path, edit)
        if clashes := plan.conflicts or _staged_clashes(git, old, new, edits):
            raise CannotLand(
                NotLandedReason.UNCOMMITTED_WORK,
                f"It would overwrite your uncommitted work in {listing(clashes)}, in {files.top}. "
                "Commit or stash that first.",
                clashes,
            )
        merged = plan.clean_edits()
        if any(edit.before != edits[path].before for path, edit in merged.items()):
            commit(Backup.of(root, Files(files.top), merged, {}, is_undo=False), shelf)
        else:  # Git has both versions of each, so nothing can be lost.
            write_edits(files, merged)
        try:
            _move_index(git, old, new)
        except WorkspaceError:
            write_edits(files, {path: edit.reversed() for path, edit in merged.items()})
            raise


def _staged_clashes(git: Git, old: str, new: str, edits: Mapping[str, Edit]) -> set[str]:
    """The index has room for one version of a file, and the user's would be lost."""

    def unlike(commit: str) -> set[str]:
        return set(git.fields("diff-index", "--cached", "--name-only", "-z", commit, "--"))

    staged = unlike(old).intersection(edits)
    return staged & unlike(new) if staged else staged


def _move_index(git: Git, old: str, new: str) -> None:
    deadline = time.monotonic() + INDEX_LOCK_SECONDS
    while True:
        try:
            git.run("read-tree", "-m", "-i", "--no-recurse-submodules", old, new)
            return
        except WorkspaceError as error:
            if "index.lock" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
