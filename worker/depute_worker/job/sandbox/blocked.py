"""Telling which refused writes were the sandbox's doing, and what would allow each."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from depute.causes import coded, reworded
from depute.formats.text import printable
from depute_worker.job.assignment import Assignment
from depute_worker.job.sandbox.reach import Reach, deputes_own, users_home
from depute_worker.workspace.git.repository import top_of
from depute_worker.workspace.paths import listing


def blocked_writes(work: Assignment, refused: Iterable[str], *, writes: bool) -> list[str]:
    """Of the paths in programs' errors, only those count that the files' own permissions would allow."""
    paths = dict.fromkeys(_located(name, Path(work.job.folder)) for name in refused)
    possible = [path for path in paths if _permitted(path)]
    if not (work.job.sandboxed and possible):
        return []
    reach = Reach.of(work, writes=writes)
    boundary, _ = reach.enclose(work.env)
    by_remedy: dict[str, list[str]] = {}
    for path in possible:
        if not boundary.allows(path):
            by_remedy.setdefault(_remedy(reach, path), []).append(str(path))
        elif path.parent in boundary.split:
            inside = boundary.protected_in(path.parent)[0]
            remedy = coded(
                "{folder} holds {inside}, so its own entries are fixed. To allow it: --no-sandbox",
                code="entries_fixed",
                folder=path.parent,
                inside=inside,
            )
            by_remedy.setdefault(remedy, []).append(str(path))
    return [_refusal(named, remedy) for remedy, named in by_remedy.items()]


def _refusal(paths: list[str], remedy: str) -> str:
    said = coded(
        "the sandbox refused a write to {paths}. {remedy}",
        code="write_refused",
        paths=listing(paths),
        remedy=remedy,
    )
    return reworded(said, printable(said))


def _located(name: str, folder: Path) -> Path:
    """Git counts paths from the top of the repository."""
    candidates = [base / name for base in (folder, top_of(folder))]
    return Path(os.path.realpath(next(filter(os.path.lexists, candidates), candidates[0])))


def _permitted(path: Path) -> bool:
    return os.access(path if os.path.lexists(path) else path.parent, os.W_OK)


def _remedy(reach: Reach, path: Path) -> str:
    if not reach.writes and path.is_relative_to(reach.checkout or reach.workspace):
        return _allowed_by("--mode agent")
    if any(map(path.is_relative_to, deputes_own(reach.home))):
        return coded("No job may write depute's own files", code="own_files_closed")
    # Git needs its working tree along with its data.
    folder = next((above.parent for above in path.parents if above.name == ".git"), path.parent)
    if any(each.is_relative_to(folder) for each in (users_home(reach.env), *deputes_own(reach.home))):
        return _allowed_by("--no-sandbox")
    return _allowed_by(f"--add-dir {shlex.quote(str(folder))}")


def _allowed_by(flag: str) -> str:
    return coded("To allow it: {flag}", code="allowed_by", flag=flag)
