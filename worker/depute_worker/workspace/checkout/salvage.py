"""Removing a checkout without losing the work in it."""

import os
import shutil
from pathlib import Path

from depute.formats.files import sync_folder
from depute_worker.workspace.checkout.build import START, copy_files, subfolder_of
from depute_worker.workspace.checkout.clone import inherited_tips
from depute_worker.workspace.disk import explained, remove_tree
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.result.turn import RECORD, Turn
from depute_worker.workspace.snapshot.evidence import record_turn
from depute_worker.workspace.snapshot.shadow import Shadow


def save_checkout(root: Path, destination: Path, into: Path) -> list[Path]:
    """Save what differs from the checkout's start in the folder `into`, then remove the checkout.

    Returns what was saved: any of `changes.patch`, `commits.bundle` and `files/`, or, where those could not
    hold everything, the whole `checkout/`. Call it before forgetting the checkout's jobs.
    """
    destination, into = destination.resolve(), into.absolute()
    shadow = Shadow(root, destination)
    trash = destination.with_name(f".{destination.name}.removing")
    saved = []
    with explained(f"save the work in {destination}"):
        remove_tree(trash)
        if destination.exists():
            into.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                saved = [
                    *_save_patch(shadow, into),
                    *_save_commits(shadow, into),
                    *_save_unmeasured(shadow, into),
                ]
            except WorkspaceError:
                saved = [Path(shutil.move(destination, _unused(into / "checkout")))]
            else:
                sync_folder(into)
                # Half a checkout, left by a crash, would be saved again as a patch that deletes the rest.
                remove_tree(destination.rename(trash))
            if not any(into.iterdir()):
                into.rmdir()
        shadow.forget(START)
    return saved


def _save_patch(shadow: Shadow, into: Path) -> list[Path]:
    turn = record_turn(shadow, START, into)
    (into / RECORD).unlink(missing_ok=True)
    if turn.partial:
        turn.patch.unlink(missing_ok=True)
        raise WorkspaceError(turn.partial)
    if not turn.files:
        return []
    with turn.patch.open("rb") as file:
        os.fsync(file.fileno())
    return [turn.patch.replace(into / "changes.patch")]


def _save_commits(shadow: Shadow, into: Path) -> list[Path]:
    if not (repository := Repository.at(shadow.workspace)):
        return []
    git, start = repository.git, shadow.baseline(START).head
    if git.line("rev-list", "--walk-reflogs", "--ignore-missing", "--skip=1", "refs/stash", "--"):
        raise WorkspaceError("A bundle holds only the newest stash.")
    old = "".join(f"^{tip}\n" for tip in [start, *inherited_tips(shadow.workspace)] if tip).encode()
    # Tags are left out of the question: the clone brought the user's own, which no branch need lead to.
    if not git.line("rev-list", "--max-count=1", "--exclude=refs/tags/*", "--all", "--stdin", stdin=old):
        return []
    git.run("bundle", "create", "--quiet", into / "commits.bundle", "--all", "--stdin", stdin=old)
    return [into / "commits.bundle"]


def _save_unmeasured(shadow: Shadow, into: Path) -> list[Path]:
    """Ignored files that an agent's tools edited."""
    jobs = Shadow(shadow.root, shadow.workspace / subfolder_of(shadow.workspace))
    turns = (Turn.read(shadow.root.parent / "runs" / job) for job in jobs.records.jobs())
    paths = {path for turn in turns if turn for path in turn.ignored}
    if not paths:
        return []
    remove_tree(into / "files")
    (into / "files").mkdir()
    copy_files(paths, jobs.workspace, into / "files")
    return [into / "files"]


def _unused(path: Path) -> Path:
    while path.exists():
        path = path.with_name(f"{path.name}-again")
    return path
