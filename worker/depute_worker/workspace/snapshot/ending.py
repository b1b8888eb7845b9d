"""The snapshot that a job ends with, as far as it can be compared with its baseline."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from depute.causes import coded
from depute_worker.workspace.disk import stamp
from depute_worker.workspace.files import Files
from depute_worker.workspace.git.objects import FOLDER, Objects, link
from depute_worker.workspace.paths import among, folders_above, is_git_data, outside
from depute_worker.workspace.snapshot.capture import UNREADABLE_FOLDER, Capture, explained_skip
from depute_worker.workspace.snapshot.displaced import born_ns, displaced, new_places, repositories_among
from depute_worker.workspace.snapshot.ignores import ignored_among
from depute_worker.workspace.snapshot.listing import paths_in
from depute_worker.workspace.snapshot.outputs import is_remade
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.scanner import Scan, Scanner

#: A folder that the job both filled and told git to ignore is not read past this size.
MAX_HIDDEN_FILES = 1000

NESTED_REPOSITORY = coded("a repository's own data", code="repository_data")


@dataclass(frozen=True)
class Snapshot:
    """The workspace now, as far as it can be compared with a baseline."""

    tree: str
    #: What has or may have changed but is not in the tree, with the reason.
    missed: dict[str, str]
    #: All that was left out for being ignored, then or now.
    ignored: frozenset[str]
    #: Ignored files and folders of the baseline that are no longer there.
    gone: set[str]
    #: Folders of installed packages that the job has told git to ignore.
    packages: set[str]
    #: The files that were read. Every new or changed file of the tree is among them.
    read: set[str]
    #: What has been left out because only a check wrote it.
    by_products: set[str] = field(default_factory=set)
    #: Ignored files of the baseline that the job's commands may have written in place.
    overwritten: set[str] = field(default_factory=set)


def take_snapshot(
    objects: Objects, workspace: Path, baseline: Baseline, *, in_every_folder: bool = False
) -> Snapshot:
    """Git overlooks a new repository in an old folder where no file changed. `in_every_folder` finds that."""
    scanner = Scanner(objects, workspace, baseline.patterns)
    if scanner.base != baseline.base:  # Another job has begun meanwhile, perhaps under other rules.
        scanner.rebase(baseline.base)
    scan = scanner.scan()
    hidden, crowded = _hidden_by_new_rules(scanner, scan, workspace, baseline)
    ignored = frozenset(scan.ignored).difference(hidden).union(baseline.ignored)

    paths = outside(baseline.unseen, scan.drifted | hidden)
    paths |= outside(baseline.skipped, among(baseline.included, ignored))
    gone, moved = _follow_ignored(workspace, baseline, scan, paths)
    arrivals = among(paths, moved) if moved else set()
    capture = Capture(workspace, paths - arrivals, outside(baseline.unseen, scan.unreadable_folders))
    tree = capture.store(objects, baseline.base, [*baseline.skipped, *arrivals])
    if unread := sorted({*capture.skipped, *arrivals}):  # These still exist, so they must not look deleted.
        earlier = objects.entries(baseline.tree)
        tree = objects.write_small_tree(tree, (link(p, earlier[p]) for p in unread if p in earlier))

    missed = {
        path: explained_skip(reason)
        for path, (reason, was) in baseline.skipped.items()
        if reason == UNREADABLE_FOLDER or stamp(workspace / path) != was
    }
    packages = {folder for folder in crowded if is_remade(workspace, folder)}
    too_many = coded(
        "newly ignored, with over {most} files", code="newly_ignored", most=f"{MAX_HIDDEN_FILES:,}"
    )
    missed |= dict.fromkeys(crowded - packages, too_many)
    missed |= dict.fromkeys(moved, coded("ignored before it was moved", code="moved_ignored"))
    folders = folders_above(capture.sizes if tree != baseline.tree else ()) | scan.entered
    if in_every_folder:
        folders.update(paths_in(objects, baseline.base, "folders"))
    repositories = _repositories_come_and_gone(objects, workspace, baseline, folders)
    missed |= dict.fromkeys(repositories, NESTED_REPOSITORY)
    return Snapshot(tree, missed | capture.skipped, ignored, gone, packages, set(capture.sizes))


def _follow_ignored(
    workspace: Path, baseline: Baseline, scan: Scan, changed: set[str]
) -> tuple[set[str], set[str]]:
    """The baseline's ignored paths that are gone, and the places to which any were moved."""
    # With nothing changed, none can have been moved into sight, so the scan's word spares a look at each.
    suspects = baseline.inodes.keys() if changed else baseline.inodes.keys() - scan.ignored
    lost = displaced(workspace, baseline.inodes, suspects)
    places = changed | scan.ignored.difference(baseline.inodes)
    moved = new_places(workspace, (baseline.inodes[path] for path in lost), places)
    return {path for path in lost if not os.path.lexists(workspace / path)}, moved


def _repositories_come_and_gone(
    objects: Objects, workspace: Path, baseline: Baseline, suspects: set[str]
) -> list[str]:
    """Their files are measured, but taking only those would part them from their history."""
    before = set(baseline.repositories)
    now = set(repositories_among(workspace, before | suspects | ({"."} if baseline.prefix else set())))
    # The baseline may have overlooked one that the user made in a folder which was there already.
    older = {
        folder for folder in now - before if _made_ns(workspace / folder / ".git") < baseline.taken_at_ns
    }
    if older:
        stored = objects.entries(baseline.tree)
        before |= older & {".", *(path for path, entry in stored.items() if entry.mode == FOLDER)}
    return [os.path.normpath(f"{folder}/.git") for folder in now ^ before]


def _made_ns(path: Path) -> int:
    return born_ns(path) or os.lstat(path).st_ctime_ns


def _hidden_by_new_rules(
    scanner: Scanner, scan: Scan, workspace: Path, baseline: Baseline
) -> tuple[set[str], set[str]]:
    """New files that only the job's own ignore rules hide, and folders with too many of them to read."""
    files: set[str] = set()
    crowded: set[str] = set()
    if not scan.rules_drifted or not (suspects := outside(baseline.unseen, scan.ignored)):
        return files, crowded
    for path in suspects:
        try:
            found = list(islice(_outside_git_data(Files(workspace).below(path)), MAX_HIDDEN_FILES + 1))
        except OSError:
            found = [path]
        if len(found) > MAX_HIDDEN_FILES:
            crowded.add(path)
        else:
            files.update(found)
    with scanner.under_base_rules(scan.ignored) as git:
        always_ignored = ignored_among(git, [*files, *(f"{folder}/" for folder in crowded)])
    return files - always_ignored, {folder for folder in crowded if f"{folder}/" not in always_ignored}


def _outside_git_data(paths: Iterable[str]) -> Iterable[str]:
    return (path for path in paths if not is_git_data(path))
