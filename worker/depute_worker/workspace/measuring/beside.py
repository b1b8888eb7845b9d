"""A job in a subfolder is measured there. It can still write in the rest of its repository or checkout."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from depute_worker.workspace.disk import remove_tree
from depute_worker.workspace.git.objects import Objects, link, remove
from depute_worker.workspace.measuring.by_products import CheckRun, note_by_products, without_by_products
from depute_worker.workspace.measuring.steps import record_of_files
from depute_worker.workspace.paths import outside
from depute_worker.workspace.result.turn import TurnRecord, outside_folder
from depute_worker.workspace.snapshot.ending import take_snapshot
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow

#: The name, in the shadow of a checkout's top, for its files as the conversation found them.
WHOLE = "checkout.whole"


class Beside(NamedTuple):
    """Paths outside the job's folder, which count from the top."""

    changed: frozenset[str] = frozenset()
    by_products: frozenset[str] = frozenset()


def look_beside(
    shadow: Shadow, prefix: str, job: str, job_folder: Path, check: CheckRun | None, *, noting: bool
) -> Beside:
    """In place, the changes get a record of their own, since nothing else has what they replaced.

    `prefix` leads from the top to the job's folder. Without `noting`, the shadow learns of no by-product.
    """
    if not prefix:
        return Beside()
    top = Shadow(shadow.root, shadow.workspace.parents[prefix.count("/") - 1])
    baseline = top.records.baseline(WHOLE if shadow.in_checkout else job)
    if not baseline:
        return Beside()
    own, last = {prefix.removesuffix("/")}, TurnRecord.read(job_folder)
    with top.opened() as objects:
        now = take_snapshot(objects, top.workspace, baseline)
        missed = {path: now.missed[path] for path in outside(own, set(now.missed))}
        now = replace(now, read=outside(own, now.read), missed=missed)
        if noting:
            agents = last.outside if last else ()
            note_by_products(
                objects, top, baseline, now, check and check._replace(agents=agents, source=None)
            )
        now = without_by_products(objects, top, baseline, now)
        differences = objects.compare(baseline.tree, now.tree)
        stored = {path: differences[path].new for path in sorted(outside(own, set(differences)))}
        changed = {*stored, *now.missed}
        if not shadow.in_checkout:
            changed |= outside(own, now.gone)
            edits = [*map(remove, stored), *(link(path, new) for path, new in stored.items() if new)]
            _keep(objects, baseline, edits, outside_folder(job_folder))
    return Beside(frozenset(changed), frozenset(outside(own, now.by_products)))


def _keep(objects: Objects, baseline: Baseline, edits: list[bytes], folder: Path) -> None:
    if edits:
        record_of_files(objects, baseline, objects.write_small_tree(baseline.tree, edits), folder)
    else:
        remove_tree(folder)
