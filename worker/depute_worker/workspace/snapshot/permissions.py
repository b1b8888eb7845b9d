"""The permission bits that git does not keep, so that `revert` can bring a private file back private."""

import stat
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from depute_worker.workspace.disk import read_json, stamp, statuses, write_json
from depute_worker.workspace.files import git_mode
from depute_worker.workspace.git.objects import EXECUTABLE, REGULAR, Objects


def survey(
    objects: Objects, workspace: Path, base: str, drifted: Iterable[str]
) -> tuple[dict[str, int], dict[str, int]]:
    """The commonest bits for each git mode, and the bits of files that may differ. Call it after a scan.

    A `chmod` alters a file's change time, which makes the scan rewrite the index. So while the index
    stays the same, the last look at the base's files holds.
    """
    cache = objects.folder / "permissions.json"
    key = [base, stamp(objects.index)]
    known_key, usual, unusual = read_json(cache) or (None, {}, {})
    if known_key != key:
        found = _look_at(workspace, _files_of(objects, base))
        usual = dict(pair for pair, _ in reversed(Counter(found.values()).most_common()))
        unusual = {path: bits for path, (mode, bits) in found.items() if bits != usual[mode]}
        write_json(cache, [key, usual, unusual])
    return usual, unusual | {path: bits for path, (_, bits) in _look_at(workspace, drifted).items()}


def _files_of(objects: Objects, base: str) -> list[str]:
    """Kept on disk, because git also rewrites the index of an unchanged tree whose files are very new."""
    cache = objects.folder / "base-files.json"
    known_base, files = read_json(cache) or (None, [])
    if known_base != base:
        files = objects.git.fields("ls-tree", "-r", "-z", "--name-only", base)
        write_json(cache, [base, files])
    return list(files)


def _look_at(workspace: Path, paths: Iterable[str]) -> dict[str, tuple[str, int]]:
    found = {}
    for path, status in statuses(workspace, paths):
        if (mode := git_mode(status)) and mode in (REGULAR, EXECUTABLE):
            found[path] = (mode, stat.S_IMODE(status.st_mode) & 0o777)
    return found
