"""The permission bits that git does not keep, so that `revert` can bring what was private back private."""

import stat
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from depute_worker.workspace.disk import read_json, stamp, statuses, write_json
from depute_worker.workspace.files import folder_permissions, git_mode
from depute_worker.workspace.git.objects import EXECUTABLE, FOLDER, REGULAR, Objects
from depute_worker.workspace.paths import folders_above
from depute_worker.workspace.snapshot.listing import paths_in

#: The commonest bits for each git mode, and the bits of the paths that may differ.
Survey = tuple[dict[str, int], dict[str, int]]


def survey(objects: Objects, workspace: Path, base: str, drifted: Collection[str]) -> Survey:
    """Call it after a scan."""
    folders = folder_permissions(workspace, {*paths_in(objects, base, "folders"), *folders_above(drifted)})
    usual, unusual = _of_base(objects, workspace, base)
    usual_folder, unusual_folders = _summary({path: (FOLDER, bits) for path, bits in folders.items()})
    fresh = {path: bits for path, (_, bits) in _look_at(workspace, drifted).items()}
    return usual | usual_folder, unusual | unusual_folders | fresh


def _of_base(objects: Objects, workspace: Path, base: str) -> Survey:
    """The last look at its files holds while the index stays the same.

    That is because a `chmod` alters a file's change time, which makes the scan rewrite the index.
    """
    cache = objects.folder / "permissions.json"
    key = [base, stamp(objects.index)]
    known_key, usual, unusual = read_json(cache) or (None, {}, {})
    if known_key != key:
        usual, unusual = _summary(_look_at(workspace, paths_in(objects, base, "files")))
        write_json(cache, [key, usual, unusual])
    return usual, unusual


def _summary(found: Mapping[str, tuple[str, int]]) -> Survey:
    usual = dict(pair for pair, _ in reversed(Counter(sorted(found.values())).most_common()))
    return usual, {path: bits for path, (mode, bits) in found.items() if bits != usual[mode]}


def _look_at(workspace: Path, paths: Iterable[str]) -> dict[str, tuple[str, int]]:
    found = {}
    for path, status in statuses(workspace, paths):
        if (mode := git_mode(status)) and mode in (REGULAR, EXECUTABLE):
            found[path] = (mode, stat.S_IMODE(status.st_mode) & 0o777)
    return found
