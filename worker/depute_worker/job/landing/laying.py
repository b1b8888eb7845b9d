"""Writing a result, or its reverse, onto a branch's files in the landing checkout."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from depute.outcome import NotLandedReason
from depute_worker.job.landing.checkout import Edits, LandingCheckout
from depute_worker.workspace import Result
from depute_worker.workspace.files import Edit, Files
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.landing.branch import Branch, CannotLand, builds_on_uncommitted, conflict_with
from depute_worker.workspace.paths import folders_above, is_ignore_file, listing, parents
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.transaction import write_edits
from depute_worker.workspace.snapshot.ignores import ignored_among

#: The last line of a conflict, as `Plan` labels it.
_MARKER = re.compile(rb"^>>>>>>> job \w+\r?$", re.MULTILINE)


def with_markers_left(result: Result) -> list[str]:
    def count(path: str, side: int) -> int:
        file = result.edit(path)[side]
        return len(_MARKER.findall(file.data)) if file else 0

    return [path for path in result.paths if count(path, 1) > count(path, 0)]


def has_empty_folder(folder: Path, changed: Collection[str]) -> bool:
    """No commit holds one, and a check may have passed only because it was there."""
    question = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    untracked = Git(folder).fields(*question, accept=ANY_EXIT_CODE)
    below = (listed for path in untracked for listed in os.walk(folder / path))
    above = (listed for path in folders_above(changed) for listed in islice(os.walk(folder / path), 1))
    return any(not (folders or files) for _, folders, files in chain(below, above))


class ResultLayer:
    def __init__(
        self,
        checkout: LandingCheckout,
        branch: Branch,
        result: Result,
        foundations: Mapping[str, Result],
        *,
        from_commit: bool,
    ) -> None:
        """A result that was not made `from_commit` began with the user's uncommitted work."""
        self._checkout, self._branch, self._result, self._from_commit = checkout, branch, result, from_commit
        self._foundations = foundations
        #: New files that the result itself tells git to ignore. Git would not commit them, so nor does this.
        self.left_out: set[str] = set()

    def __call__(self, folder: Path) -> Edits:
        result, files = self._result, Files(folder, durable=False)
        prefix = "".join(f"{part}/" for part in folder.relative_to(self._checkout.folder).parts)
        _require_one_repository(folder, result.paths)
        self._require_foundations(files)
        plan = Plan(files)
        plan.apply(result, result.paths)
        if not self._from_commit:
            moved = {old for turn in result.turns for old, _ in turn.renames if old in result.paths}
            self._require_committed(plan.conflicts | (moved - plan.paths), prefix)
        if conflicts := plan.conflicts.union(with_markers_left(result)):
            raise conflict_with(self._branch.name, conflicts)
        edits = plan.clean_edits()
        write_edits(files, edits)
        if any(map(is_ignore_file, edits)):
            new = [path for path, edit in edits.items() if not (edit.before or is_ignore_file(path))]
            self.left_out = ignored_among(Git(folder).as_user(self._branch.env), new)
            write_edits(files, {path: edits.pop(path).reversed() for path in self.left_out})
        return {prefix + path: edit for path, edit in edits.items()}

    def _require_foundations(self, files: Files) -> None:
        """The files decide, since a person may have committed one by hand, or squashed its commit."""
        for job_id, foundation in self._foundations.items():
            plan = Plan(files)
            plan.apply(foundation, foundation.paths)
            if plan.paths or not foundation.turns:
                text = f"It builds on job {job_id}, which is not on {self._branch.name} yet."
                raise CannotLand(NotLandedReason.DEPENDENCY, text)

    def _require_committed(self, paths: Collection[str], prefix: str) -> None:
        """Mending these, or moving them, would bring the user's own lines into the commit."""
        befores = {path: self._result.edit(path).before for path in paths}
        was_committed = self._checkout.was_ever_committed
        theirs = [path for path, file in befores.items() if file and not was_committed(prefix + path, file)]
        if theirs:
            raise builds_on_uncommitted(theirs)


def reversal(checkout: LandingCheckout, branch: Branch, commits: Sequence[str]) -> Callable[[Path], Edits]:
    """What takes these commits back, the last first."""

    def lay(_: Path) -> Edits:
        plan = Plan(Files(checkout.folder, durable=False))
        for commit in reversed(commits):
            for path in branch.paths_in(commit):
                plan.add(path, Edit(checkout.file(commit, path), checkout.file(f"{commit}^", path)))
        if plan.conflicts:
            raise conflict_with(f"later commits on {branch.name}", plan.conflicts)
        write_edits(plan.files, plan.clean_edits())
        return plan.clean_edits()

    return lay


def _require_one_repository(folder: Path, paths: Collection[str]) -> None:
    above = {parent for path in paths for parent in parents(path)}
    if inner := [parent for parent in above if (folder / parent / ".git").exists()]:
        text = f"It changes files in {listing(inner)}, which is a repository of its own. Apply it instead."
        raise CannotLand(NotLandedReason.SIDE_WORK, text, inner)
