"""Carrying a change across renames, its own and the branch's, by the rules of `git rebase`."""

import posixpath
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from depute_worker.workspace.files import Edit
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.paths import among, parents
from depute_worker.workspace.result.patch import diff_edits
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.whole import Result

#: As in a merge, empty files are never paired, and up to 7,000 others are.
_RENAMES = ("-z", "--name-status", "--diff-filter=R", "-M", "--no-rename-empty", "-l7000")
_OUTSIDE = "../"


@dataclass(frozen=True)
class Drift:
    """What a branch has done between `base`, on which a change was made, and `tip`.

    Where git lacks the base, as after a rebase and `git gc`, no rename is known.
    """

    git: Git
    base: str
    tip: str
    #: Paths count from this folder of the repository, so that a file which has left it starts with `../`.
    prefix: str = ""

    @cached_property
    def renames(self) -> dict[str, str]:
        return dict(self._pairs("diff-tree", "-r", self.base, self.tip))

    @cached_property
    def renames_on_the_way(self) -> dict[str, str]:
        """Commit by commit. That finds a file which the base lacks, because an earlier result made it."""
        log = ("log", "--topo-order", "--format=", "--no-show-signature", f"{self.base}..{self.tip}")
        last_names: dict[str, str] = {}
        for old, new in self._pairs(*log):  # The newest comes first.
            last_names[old] = last_names.get(new, new)
        return last_names

    def files_in(self, commit: str, folder: str) -> set[str]:
        listed = self._ask("ls-tree", "-r", "-z", "--name-only", commit, "--", f"{self.prefix}{folder}/")
        return set(map(self._relative, listed))

    def _pairs(self, *question: str) -> Iterator[tuple[str, str]]:
        listed = self._ask(*question, *_RENAMES, "--")
        return zip(map(self._relative, listed[1::3]), map(self._relative, listed[2::3]), strict=True)

    def _ask(self, *question: str) -> list[str]:
        return self.git.having(GIT_LITERAL_PATHSPECS="1").fields(*question, accept=ANY_EXIT_CODE)

    def _relative(self, path: str) -> str:
        return posixpath.relpath(f"/{path}", f"/{self.prefix}")


@dataclass
class Followed:
    """What came of following renames."""

    #: The changed paths that are not to be merged in their own place.
    settled: set[str] = field(default_factory=set)
    #: By old path, where each file has gone.
    moved: dict[str, str] = field(default_factory=dict)
    #: Where git would stop. One side renamed the file or its folder, and the other deleted it, gave it
    #: another name or added it there.
    disputed: set[str] = field(default_factory=set)

    def origins(self, paths: Iterable[str]) -> set[str]:
        old_names = {new: old for old, new in self.moved.items()}
        return {old_names.get(path, path) for path in paths}


def follow_renames(plan: Plan, edits: Mapping[str, Edit], drift: Drift, label: str = "") -> Followed:
    """Add to the plan those edits that a rename concerns. The others are left to the caller."""
    follower = _RenameFollower(plan, edits, drift, label)
    for path, edit in edits.items():
        if not edit.before:
            follower.place_new_file(path)
        elif not plan.files.read(path):
            follower.find_file(path)
        elif not edit.after:
            follower.carry_branchs_changes(path)
    follower.carry_branchs_new_files()
    return follower.followed


def add_result(plan: Plan, result: Result, drift: Drift) -> Followed:
    """As `Plan.apply`, across renames."""
    label = f"job {result.turns[-1].job}" if result.turns else ""
    followed = follow_renames(plan, edits_of(result), drift, label)
    plan.apply(result, [path for path in result.paths if path not in followed.settled])
    return followed


def edits_of(result: Result) -> dict[str, Edit]:
    return {path: result.edit(path) for path in result.paths}


def base_of(result: Result) -> str | None:
    """The commit that its first turn began on. A later turn may have begun on one of the agent's own."""
    return result.turns[0].head if result.turns else None


class _RenameFollower:
    def __init__(self, plan: Plan, edits: Mapping[str, Edit], drift: Drift, label: str) -> None:
        self._plan, self._files, self._edits, self._drift, self._label = plan, plan.files, edits, drift, label
        self._own = _renames_among(edits)
        self._own_new_names = set(self._own.values())
        self._files_in = cache(drift.files_in)
        self.followed = Followed()

    def find_file(self, path: str) -> None:
        """For one that the branch no longer has under that name."""
        edit, theirs, own = self._edits[path], self._name_on_branch(path), self._own.get(path)
        if own and own == theirs:
            self._move(path, own, Edit(edit.before, self._edits[own].after))
            self.followed.settled.add(own)
        elif own:
            if theirs or not self._files.read(own):
                self.followed.disputed.add(path)
        elif theirs:
            self._move(path, theirs, edit, disputed=not edit.after)

    def carry_branchs_changes(self, path: str) -> None:
        """For a file that the change removes, and may have renamed."""
        own, current, before = self._own.get(path), self._files.read(path), self._edits[path].before
        if own and current != before and not self._files.kind(own):
            self._plan.add(path, Edit(current, None))
            self._plan.add(own, Edit(None, current))
            self._move(path, own, Edit(before, self._edits[own].after))
            self.followed.settled.add(own)

    def place_new_file(self, path: str) -> None:
        """The branch may have renamed its folder, or have got this very file by hand and renamed that."""
        if path in self._own_new_names or self._drift.base == self._drift.tip:
            return
        edit, theirs = self._edits[path], self._name_on_branch(path)
        if theirs and not theirs.startswith(_OUTSIDE) and self._files.read(theirs) == edit.after:
            self._move(path, theirs, edit)
        elif self._drift.renames and (
            place := _with_its_folder(path, self._drift.renames, self._is_on_branch)
        ):
            self._move(path, place, edit, disputed=True)

    def carry_branchs_new_files(self) -> None:
        """Those in a folder that the change has renamed."""
        removed = {path for path, edit in self._edits.items() if not edit.after}
        written = {parent for path in self._edits.keys() - removed for parent in parents(path)}

        def stays(folder: str) -> bool:
            return folder in written or bool(self._files_in(self._drift.base, folder) - removed)

        for folder in {posixpath.dirname(path) for path in self._own} - {""}:
            if not stays(folder) and self._files_in(self._drift.base, folder):
                for path in self._files_in(self._drift.tip, folder) - removed - self.followed.settled:
                    if place := _with_its_folder(path, self._own, stays):
                        file = self._files.read(path)
                        self._plan.add(path, Edit(file, None))
                        self._move(path, place, Edit(None, file), disputed=True)

    def _name_on_branch(self, path: str) -> str | None:
        name = self._drift.renames.get(path) or self._drift.renames_on_the_way.get(path)
        return name if name and (name.startswith(_OUTSIDE) or self._files.read(name)) else None

    def _is_on_branch(self, folder: str) -> bool:
        """A folder on disk may hold only ignored files, such as caches."""
        return bool(self._files_in(self._drift.tip, folder))

    def _move(self, old: str, new: str, edit: Edit, *, disputed: bool = False) -> None:
        if new.startswith(_OUTSIDE):  # No job writes outside its workspace.
            self.followed.disputed.add(old)
            return
        self._plan.add(new, edit, self._label)
        self.followed.settled.add(old)
        self.followed.moved[old] = new
        if disputed:
            self.followed.disputed.add(new)


def _renames_among(edits: Mapping[str, Edit]) -> dict[str, str]:
    removed = {
        path: edit for path, edit in edits.items() if edit.before and edit.before.data and not edit.after
    }
    added = {path: edit for path, edit in edits.items() if not edit.before}
    if not (removed and added):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        changes = diff_edits(removed | added, "", Path(folder, "patch"))
    return {change.old_path: change.path for change in changes if change.old_path}


def _with_its_folder(path: str, renames: Mapping[str, str], stays: Callable[[str], bool]) -> str | None:
    """Where a file goes if its folder is gone: to where most of that folder's files went."""
    for folder in parents(path):
        if stays(folder):
            break
        if votes := _new_folders(folder, among(renames, {folder}), renames):
            return posixpath.join(votes.most_common(1)[0][0], path.removeprefix(f"{folder}/"))
    return None


def _new_folders(folder: str, paths: Collection[str], renames: Mapping[str, str]) -> Counter[str]:
    depths = {path: path.removeprefix(folder).count("/") for path in sorted(paths)}
    return Counter("/".join(renames[path].split("/")[:-depth]) for path, depth in depths.items())
