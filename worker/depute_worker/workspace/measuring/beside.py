"""A job in a subfolder is measured only there. In a checkout, it can still write elsewhere."""

from pathlib import Path

from depute_worker.workspace.git.repository import top_of
from depute_worker.workspace.snapshot.ending import take_snapshot
from depute_worker.workspace.snapshot.shadow import Shadow

#: The name, in the shadow of a checkout's top, for its files as the conversation found them.
WHOLE = "checkout.whole"


def changed_beside(root: Path, folder: Path) -> dict[str, str]:
    """What has changed in the checkout outside the folder, each with that for a reason."""
    top = Shadow(root, top_of(folder))
    baseline = top.records.baseline(WHOLE) if top.workspace != folder else None
    if not baseline:
        return {}
    with top.opened() as objects:
        now = take_snapshot(objects, top.workspace, baseline)
        paths = [*objects.compare(baseline.tree, now.tree), *now.missed]
    outside = [path for path in paths if not (top.workspace / path).is_relative_to(folder)]
    return dict.fromkeys(outside, "outside the job's folder; submit from the repository's top to keep those")
