"""The versions of the files that differ between two snapshots."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from depute_worker.workspace.git.objects import Objects
from depute_worker.workspace.result.patch import FileChange, diff_trees
from depute_worker.workspace.result.turn import PATCH, TurnRecord, Version
from depute_worker.workspace.snapshot.records import Baseline

Steps = dict[str, tuple[Version | None, Version | None]]


def steps_of(measured: Iterable[FileChange], baseline: Baseline) -> Steps:
    """Each path's two versions. A rename is a deletion and an addition."""
    steps: Steps = {}
    for change in measured:
        source = change.old_path or change.path
        old = change.old and Version(*change.old, baseline.permissions_of(source, change.old.mode))
        new = change.new and Version(*change.new)
        steps |= {source: (old, None), change.path: (None if change.old_path else old, new)}
    return steps


def contents_of(objects: Objects, steps: Steps) -> Iterator[tuple[str, bytes]]:
    """One version at a time, since together they may not fit in memory."""
    oids = sorted({version.oid for pair in steps.values() for version in pair if version})
    if oids:
        yield from zip(oids, objects.each_content(oids), strict=True)


def record_of_files(objects: Objects, baseline: Baseline, tree: str, folder: Path) -> None:
    """Save a record, and a patch, of nothing but the files in which the tree differs from the baseline."""
    measured = diff_trees(objects, baseline.tree, tree, baseline.prefix, folder / PATCH, renames=False)
    changes = [change.shown(()) for change in measured]
    turn = TurnRecord(folder=folder, changes=changes, files=steps_of(measured, baseline))
    turn.save(contents_of(objects, turn.files))
