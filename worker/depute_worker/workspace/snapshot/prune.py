"""Giving back the disk space of forgotten jobs."""

from collections.abc import Iterator
from pathlib import Path

from depute.formats.locks import locked_folder
from depute_worker.workspace.disk import explained, remove_whole
from depute_worker.workspace.git.objects import Objects
from depute_worker.workspace.result.transaction import sole_writer
from depute_worker.workspace.snapshot.records import Records
from depute_worker.workspace.snapshot.scanner import base_objects
from depute_worker.workspace.snapshot.shadow import SUFFIX


def prune_shadows(root: Path) -> None:
    """Drop the objects that no job needs, and the shadows with no jobs. Safe beside running jobs."""
    for folder in sorted(root.absolute().glob(f"*{SUFFIX}")):
        prune_shadow(folder)


def prune_shadow(folder: Path) -> None:
    with explained(f"prune {folder}"), sole_writer(folder.parent), locked_folder(folder) as lock:
        if Records(folder).jobs():
            objects = Objects(folder, lock)
            objects.keep_only(set(_needed(objects)))
        else:
            remove_whole(folder, folder.parent / "trash")


def _needed(objects: Objects) -> Iterator[str]:
    yield from base_objects(objects)
    records = Records(objects.folder)
    for job in records.jobs():
        if baseline := records.baseline(job):
            yield from (baseline.tree, baseline.base)
        if ending := records.ending(job):
            yield ending.tree
