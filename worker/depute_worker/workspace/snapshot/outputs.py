"""The ignored files that a job wrote. Those in a checkout would be lost with it, so they are kept."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from depute.config.repository import read_git_file
from depute_worker.workspace.disk import statuses
from depute_worker.workspace.files import git_mode
from depute_worker.workspace.paths import is_git_data, parents

#: What one turn keeps, smallest first.
MAX_KEPT_BYTES = 64 * 2**20
MAX_KEPT_FILES = 1000

#: Installed packages and caches are made again by the tools that own them, and take long to search.
_REMADE_NAMES = {"node_modules", "__pycache__", ".git"}
_REMADE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
#: A repository's reflog, which tells a commit of its own from a clone.
_HISTORY = "logs/HEAD"


def outputs(
    workspace: Path, ignored: Iterable[str], is_the_agents: Callable[[str, int], bool]
) -> tuple[list[str], list[str]]:
    """The files to keep, and the ignored files and folders that hold more than is kept.

    The `.git` of an ignored repository with new commits is among the latter.
    `is_the_agents` is asked about each file, with its change time in nanoseconds.
    """
    places = set(ignored)
    searched = [place for place in places if not any(is_remade(workspace, up) for up in parents(place))]
    sizes = {
        path: status.st_size
        for path, status in statuses(
            workspace, {file for place in searched for file in _below(workspace, place)}
        )
        if git_mode(status) and is_the_agents(path, status.st_ctime_ns)
    }
    histories = {path for path in sizes if is_git_data(path)}
    kept = smallest({path: size for path, size in sizes.items() if path not in histories})
    left = sizes.keys() - kept - histories
    too_large = {next(up for up in (path, *parents(path)) if up in places) for path in left}
    with_commits = {path for path in histories if "\tcommit" in read_git_file(workspace / path)}
    return kept, sorted(too_large | {path.removesuffix(f"/{_HISTORY}") for path in with_commits})


def smallest(sizes: Mapping[str, int]) -> list[str]:
    """As many of these files as one turn keeps."""
    kept, total = [], 0
    for path in sorted(sizes, key=lambda path: (sizes[path], path))[:MAX_KEPT_FILES]:
        total += sizes[path]
        if total <= MAX_KEPT_BYTES:
            kept.append(path)
    return kept


def overwritten(
    workspace: Path, inodes: Mapping[str, Sequence[int]], is_the_agents: Callable[[str, int], bool]
) -> set[str]:
    """Which of the user's ignored files have been written since their inodes and change times were noted."""
    return {
        path
        for path, status in statuses(workspace, inodes)
        if git_mode(status)
        and status.st_ctime_ns != inodes[path][1]
        and is_the_agents(path, status.st_ctime_ns)
        and not any(is_remade(workspace, up) for up in parents(path))
    }


def is_remade(workspace: Path, folder: str) -> bool:
    marked = (os.path.exists(f"{workspace}/{folder}/{marker}") for marker in _REMADE_MARKERS)
    return os.path.basename(folder) in _REMADE_NAMES or any(marked)


def _below(workspace: Path, path: str) -> Iterator[str]:
    place = f"{workspace}/{path}"
    if os.path.islink(place) or not os.path.isdir(place):
        yield path
    elif os.path.basename(path) == ".git":
        yield f"{path}/{_HISTORY}"
    elif not is_remade(workspace, path):
        with suppress(OSError):
            for name in os.listdir(place):
                yield from _below(workspace, f"{path}/{name}")
