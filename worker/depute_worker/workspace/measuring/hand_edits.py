"""What a person changes in a checkout between two turns. It counts as the next turn's that may write."""

from collections.abc import Container
from dataclasses import replace

from depute_worker.workspace.git.objects import Objects, link, remove
from depute_worker.workspace.paths import covers
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow

#: Names in a checkout's shadow: for the files as depute last left them, and as a person found them.
LEFT, FOUND = "checkout.left", "checkout.found"


def note_hand_edits(shadow: Shadow) -> None:
    """Call it once someone is known to have written there since the last turn."""
    with shadow.opened():
        left = shadow.records.baseline(LEFT)
        if left and not shadow.records.baseline(FOUND):
            shadow.records.save(FOUND, left)


def begin_before_hand_edits(shadow: Shadow, job: str) -> None:
    """If any were noted, give the job a baseline without them."""
    found = shadow.records.baseline(FOUND)
    if not found:
        return
    shadow.begin(job)
    with shadow.opened() as objects:
        baseline = shadow.baseline(job)
        tree = before_hand_edits(objects, found.tree, baseline, found.unseen | baseline.unseen)
        shadow.records.save(job, replace(baseline, tree=tree))
        shadow.records.forget(FOUND)


def before_hand_edits(objects: Objects, earlier: str, baseline: Baseline, blind: Container[str]) -> str:
    """The baseline's tree, turned back to an earlier one. A file that is only `blind` now was not deleted."""
    differences = objects.compare(earlier, baseline.tree)
    edited = {path: old for path, (old, _) in differences.items() if not covers(blind, path)}
    restored = (link(path, old) for path, old in edited.items() if old)
    return objects.write_small_tree(baseline.tree, [*map(remove, edited), *restored])
