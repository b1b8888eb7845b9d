"""What a shadow remembers of each job."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from depute_worker.workspace.disk import read_json, write_json
from depute_worker.workspace.result.commits import Refs


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The workspace as a job found it."""

    tree: str
    #: The scanner's base at the time, which holds the `.gitignore` files that count for this job.
    base: str
    taken_at_ns: int
    #: The commit that the user had checked out.
    head: str | None
    #: The folder, with its slash, that `git apply` expects in front of every path.
    prefix: str
    #: The ignore patterns from outside the workspace.
    patterns: str
    #: Files and folders that were there but ignored. They must never pass for the job's own.
    ignored: list[str]
    #: Files that count, whatever pattern matches them, although the base may lack them.
    included: list[str]
    #: What could not be stored: the reason, and a stamp that shows whether it has changed since.
    skipped: dict[str, list[str]]
    #: The inode number and change time of each ignored file and folder, by which a move is recognised.
    inodes: dict[str, list[int]] = field(default_factory=dict)
    #: The permission bits of most files and folders, for each git mode.
    usual_permissions: dict[str, int] = field(default_factory=dict)
    #: The permission bits of the others.
    permissions: dict[str, int] = field(default_factory=dict)
    #: The repository's branches, stashes and locks.
    refs: Refs | None = None
    #: The folders below the top that are repositories of their own.
    repositories: list[str] = field(default_factory=list)
    #: The refs of each of those.
    submodules: dict[str, Refs] = field(default_factory=dict)

    def permissions_of(self, path: str, mode: str) -> int | None:
        return self.permissions.get(path, self.usual_permissions.get(mode))

    @cached_property
    def unseen(self) -> frozenset[str]:
        """Where the tree says nothing about what was on disk."""
        return frozenset([*self.ignored, *self.skipped])


@dataclass(frozen=True, kw_only=True)
class Format1Ending:
    """Format 1's record of how a job left the workspace. It is read only to make the job's turn record."""

    tree: str
    #: Pairs of an old path and a new.
    renames: list[list[str]]
    #: Changes that were listed but are not in the tree.
    unmeasured: list[str]


class Records:
    def __init__(self, shadow: Path) -> None:
        self._folder = shadow / "jobs"

    def jobs(self) -> list[str]:
        return [unquote(file.name.removesuffix(".baseline")) for file in self._folder.glob("*.baseline")]

    def baseline(self, job: str) -> Baseline | None:
        stored = read_json(self._file(job, "baseline"))
        if not stored:
            return None
        refs = Refs(*stored["refs"]) if stored.get("refs") else None
        submodules = {path: Refs(*inner) for path, inner in stored.get("submodules", {}).items()}
        return Baseline(**stored | {"refs": refs, "submodules": submodules})

    def ending(self, job: str) -> Format1Ending | None:
        stored = read_json(self._file(job, "ending"))
        return Format1Ending(**stored) if stored else None

    def save(self, job: str, baseline: Baseline) -> None:
        stored = {name: getattr(baseline, name) for name in baseline.__dataclass_fields__}
        write_json(self._file(job, "baseline"), stored)

    def forget_ending(self, job: str) -> None:
        self._file(job, "ending").unlink(missing_ok=True)

    def forget(self, job: str) -> None:
        self.forget_ending(job)
        self._file(job, "baseline").unlink(missing_ok=True)

    def _file(self, job: str, kind: str) -> Path:
        return self._folder / f"{quote(job, safe='')}.{kind}"
