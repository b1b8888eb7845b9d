"""Turning a snapshot back to an earlier one, which may be of a folder above or below its own."""

from dataclasses import replace

from depute_worker.workspace.git.objects import FOLDER, Entry, put, remove
from depute_worker.workspace.paths import covers, prefix_of
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow


def rewound(shadow: Shadow, baseline: Baseline, other: Shadow, earlier: Baseline) -> Baseline:
    """`baseline`, with the files of `earlier` wherever both have looked."""
    inner = max(shadow.workspace, other.workspace)
    our_prefix, their_prefix = prefix_of(inner, shadow.workspace), prefix_of(inner, other.workspace)
    ours, theirs = _files(shadow, baseline, our_prefix), _files(other, earlier, their_prefix)
    changed = sorted(
        path
        for path in {path for path, _ in ours.items() ^ theirs.items()}
        if not (covers(baseline.unseen, our_prefix + path) or covers(earlier.unseen, their_prefix + path))
    )
    restored = {path: theirs[path] for path in changed if path in theirs}
    with other.opened() as objects:
        contents = list(objects.each_content([entry.oid for entry in restored.values()]))
    edits = [remove(our_prefix + path) for path in changed]
    permissions = dict(baseline.permissions)
    for (path, entry), data in zip(restored.items(), contents, strict=True):
        edits += put(our_prefix + path, entry.mode, data)
        if bits := earlier.permissions_of(their_prefix + path, entry.mode):
            permissions[our_prefix + path] = bits
    with shadow.opened() as objects:
        return replace(baseline, tree=objects.write_small_tree(baseline.tree, edits), permissions=permissions)


def _files(shadow: Shadow, baseline: Baseline, prefix: str) -> dict[str, Entry]:
    with shadow.opened() as objects:
        entries = objects.entries(baseline.tree)
    return {
        path.removeprefix(prefix): entry
        for path, entry in entries.items()
        if entry.mode != FOLDER and path.startswith(prefix)
    }
