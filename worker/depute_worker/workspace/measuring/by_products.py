"""What only a check has written, such as `coverage.xml` or a log. It stays on disk, and is in no result.

A file is a by-product for as long as nobody else touches it. The check's changes to the project's own files
are none: the check has passed on what its formatter made of them. Nor is a new file of a kind that the
project commits, such as a migration, or that every project does, such as a lock file.
In doubt a file is kept, since one too many shows in the diff.
"""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from depute_worker.workspace.disk import read_json, remove_tree, stamp, statuses, write_json
from depute_worker.workspace.files import File, Files
from depute_worker.workspace.git.command import ANY_EXIT_CODE
from depute_worker.workspace.git.objects import FOLDER, Entry, Objects, link, remove
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.measuring.hand_edits import LEFT
from depute_worker.workspace.paths import covers, folders_above, outside
from depute_worker.workspace.snapshot.displaced import born_ns
from depute_worker.workspace.snapshot.ending import Snapshot
from depute_worker.workspace.snapshot.outputs import is_remade, smallest
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow

#: What a tool writes on its first run, for the project to commit: pinned versions, and tests' snapshots.
_LOCK_FILES = {
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock", "pylock.toml"),
    *("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock"),
    *("Cargo.lock", "go.sum", "go.work.sum", "Gemfile.lock", "composer.lock", "mix.lock", "pubspec.lock"),
    *("Package.resolved", "Podfile.lock", "packages.lock.json", "gradle.lockfile", "MODULE.bazel.lock"),
    *("flake.lock", "renv.lock", "stack.yaml.lock", ".terraform.lock.hcl"),
}
_SNAPSHOT_SUFFIXES, _SNAPSHOT_FOLDERS = {".snap", ".ambr", ".golden"}, {"__snapshots__", "_snaps"}


class CheckRun(NamedTuple):
    """A check that has run since the last snapshot, while no agent did."""

    began_ns: int
    #: The paths that the conversation, and the results under it, had changed by then.
    agents: Collection[str]
    #: The user's folder, if it ran in a checkout.
    source: Path | None = None


def note_by_products(
    objects: Objects, shadow: Shadow, baseline: Baseline, now: Snapshot, check: CheckRun | None
) -> None:
    """Call it before each check, so that what others have touched is forgotten, and after it."""
    known = _stamps(shadow)
    paths = _untouched(shadow)
    if check:
        paths |= _written_by(check, objects, shadow, baseline, now, known)
    stamps = {path: stamp(shadow.workspace / path) for path in paths}
    if stamps != known:
        write_json(_record(shadow), stamps)


def without_by_products(objects: Objects, shadow: Shadow, baseline: Baseline, now: Snapshot) -> Snapshot:
    """With each as the baseline has it."""
    paths = _changed_since(baseline.taken_at_ns, shadow.workspace, _untouched(shadow))
    if not paths:
        return now
    files = paths & now.read
    earlier = _files_in(objects, baseline.tree, files)
    edits = (link(path, earlier[path]) if path in earlier else remove(path) for path in sorted(files))
    missed = {path: reason for path, reason in now.missed.items() if path not in paths}
    return replace(now, tree=objects.write_small_tree(now.tree, edits), missed=missed, by_products=paths)


def copy_by_products(top: Path, paths: Collection[str], shelf: Path) -> None:
    """Keep them beyond their checkout, within the limits for ignored files, since one may be needed."""
    remove_tree(shelf)
    sizes = {path: status.st_size for path, status in statuses(top, paths) if stat.S_ISREG(status.st_mode)}
    for path in smallest(sizes):
        with suppress(PermissionError):
            if file := Files(top).read(path):
                shelf.mkdir(parents=True, exist_ok=True)
                Files(shelf, durable=False).write(path, file, None)


def clear_by_products(shadow: Shadow) -> None:
    """Take them out of a checkout, where the next turn would take them for files of the project."""
    paths = _untouched(shadow)
    left = shadow.records.baseline(LEFT) if paths else None
    if not left:
        return
    files = Files(shadow.workspace, durable=False)
    with shadow.opened() as objects:
        earlier = _files_in(objects, left.tree, paths)
        contents = objects.each_content([entry.oid for entry in earlier.values()])
        for (path, entry), data in zip(earlier.items(), contents, strict=True):
            files.write(path, File(entry.mode, data, left.permissions_of(path, entry.mode)), files.read(path))
    for path in paths - earlier.keys():
        if files.kind(path) != stat.S_IFDIR:
            files.remove(path)
            files.tidy(path)


def _written_by(
    check: CheckRun,
    objects: Objects,
    shadow: Shadow,
    baseline: Baseline,
    now: Snapshot,
    known: Collection[str],
) -> set[str]:
    workspace = shadow.workspace
    paths = _changed_since(check.began_ns, workspace, now.read.union(now.missed).difference(check.agents))
    if not paths:
        return set()
    earlier, committed = _files_in(objects, baseline.tree, paths), _committed(workspace, baseline)
    old = {path for path in paths if path in earlier or covers(baseline.unseen, path)}
    new = {path for path in paths - old if path in known or not _was_moved(workspace / path, check.began_ns)}
    # In place, any other file that it overwrites is the user's, and `revert` must be able to bring it back.
    expendable = old if shadow.in_checkout and baseline.head else old.intersection(known)
    # The files of a submodule or a nested repository all count as committed.
    expendable = outside(baseline.repositories, expendable - committed)
    # A first lock file that the user has too, and has not committed, would be in the way of the result.
    theirs = {path for path, _ in statuses(check.source, new)} if check.source else set()
    new -= outside(_installed(workspace, new), set(filter(_is_made_to_be_committed, new - theirs)))
    return expendable | _foreign(new, committed.union(check.agents), rewritten=old & committed)


def _is_made_to_be_committed(path: str) -> bool:
    file = PurePosixPath(path)
    is_snapshot = file.suffix in _SNAPSHOT_SUFFIXES or file.parent.name in _SNAPSHOT_FOLDERS
    return is_snapshot or file.name in _LOCK_FILES


def _installed(workspace: Path, paths: Iterable[str]) -> set[str]:
    """The folders above them that hold other people's projects, with lock files of their own."""
    return {folder for folder in folders_above(paths) if is_remade(workspace, folder)}


def _foreign(new: set[str], project: set[str], rewritten: set[str]) -> set[str]:
    """Those that are like no file of the project. A `rewritten` file may have come to need one near it."""
    new = outside({path.partition("/")[0] for path in rewritten}, new)
    tops = {path.partition("/")[0] for path in new}
    usual = {kind for path in project if path.partition("/")[0] in tops for kind in _kinds(path)}
    return {path for path in new if usual.isdisjoint(_kinds(path))}


def _kinds(path: str) -> list[tuple[str, ...]]:
    """Below one top-level folder, files are alike by name, or by suffix and their own folder's name."""
    file = PurePosixPath(path)
    top = file.parts[0]
    return [(top, file.name), (top, file.parent.name, file.suffix)] if file.suffix else []


def _was_moved(file: Path, moment_ns: int) -> bool:
    """If so, it may be the only copy of somebody's work."""
    return (born_ns(file) or os.lstat(file).st_mtime_ns) < moment_ns


def _committed(workspace: Path, baseline: Baseline) -> set[str]:
    repository, prefix = Repository.around(workspace), baseline.prefix
    if not (repository and baseline.head):
        return set()
    listed = repository.git.fields("ls-tree", "-r", "-z", "--name-only", baseline.head, accept=ANY_EXIT_CODE)
    return {path.removeprefix(prefix) for path in listed if path.startswith(prefix)}


def _files_in(objects: Objects, tree: str, paths: Collection[str]) -> dict[str, Entry]:
    entries = objects.entries(tree, paths) if paths else {}
    return {path: entry for path, entry in entries.items() if path in paths and entry.mode != FOLDER}


def _changed_since(moment_ns: int, workspace: Path, paths: Iterable[str]) -> set[str]:
    return {path for path, status in statuses(workspace, paths) if status.st_ctime_ns >= moment_ns}


def _untouched(shadow: Shadow) -> set[str]:
    return {path for path, was in _stamps(shadow).items() if was and stamp(shadow.workspace / path) == was}


def _stamps(shadow: Shadow) -> dict[str, str]:
    """Each by-product, with its stamp as the last check left it."""
    return read_json(_record(shadow)) or {}


def _record(shadow: Shadow) -> Path:
    """Among the jobs' records, which a checkout loses when another conversation takes it over."""
    return shadow.folder / "jobs" / "by-products.json"
