"""Writing a result, or its reverse, onto a branch's files in the landing checkout."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from depute.causes import coded
from depute.outcome import NotLandedReason
from depute_worker.job.landing.checkout import Edits, LandingCheckout, Lay
from depute_worker.workspace import Result
from depute_worker.workspace.files import Edit, File, Files
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.landing.branch import Branch, CannotLand, builds_on_uncommitted, conflict_with
from depute_worker.workspace.landing.renames import Drift, add_result, edits_of, follow_renames
from depute_worker.workspace.paths import folders_above, is_ignore_file, listing, prefix_of
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.transaction import write_edits
from depute_worker.workspace.snapshot.ignores import ignored_among

#: The last line of a conflict, as `Plan` labels it.
_MARKER = re.compile(rb"^>>>>>>> job \w+\r?$", re.MULTILINE)


def with_markers_left(result: Result) -> list[str]:
    def count(file: File | None) -> int:
        return len(_MARKER.findall(file.data)) if file else 0

    edits = ((path, result.edit(path)) for path in result.paths)
    return [path for path, edit in edits if count(edit.after) > count(edit.before)]


def has_empty_folder(folder: Path, changed: Collection[str]) -> bool:
    """No commit holds one, and a check may have passed only because it was there."""
    question = ("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    untracked = Git(folder).fields(*question, accept=ANY_EXIT_CODE)
    below = (listed for path in untracked for listed in os.walk(folder / path))
    above = (listed for path in folders_above(changed) for listed in islice(os.walk(folder / path), 1))
    return any(not (folders or files) for _, folders, files in chain(below, above))


@dataclass(kw_only=True)
class ResultLayer:
    checkout: LandingCheckout
    branch: Branch
    result: Result
    #: The results that it builds on, and whose commits the branch lacks, by job.
    foundations: Mapping[str, Result]
    #: The commit that its conversation began on, and whether it began with the user's uncommitted work too.
    base: str | None
    had_uncommitted: bool
    #: New files that the result itself tells git to ignore. Git would not commit them, so nor does this.
    left_out: set[str] = field(default_factory=set)

    def __call__(self, folder: Path, tip: str) -> Edits:
        result, files = self.result, Files(folder, durable=False)
        prefix = prefix_of(folder, self.checkout.folder)
        drift = Drift(self.branch.repository.git, self.base or tip, tip, prefix)
        _require_one_repository(folder, result.paths)
        self._require_foundations(files, drift)
        plan = Plan(files)
        followed = add_result(plan, result, drift)
        conflicts = plan.conflicts | followed.disputed
        if self.had_uncommitted:
            self._require_committed(followed.origins(conflicts).intersection(result.paths), prefix)
        if conflicts := conflicts.union(with_markers_left(result)):
            raise conflict_with(self.branch.name, conflicts)
        edits = plan.clean_edits()
        write_edits(files, edits)
        if any(map(is_ignore_file, edits)):
            new = [path for path, edit in edits.items() if not (edit.before or is_ignore_file(path))]
            self.left_out = ignored_among(Git(folder).as_user(self.branch.env), new)
            write_edits(files, {path: edits.pop(path).reversed() for path in self.left_out})
        return {prefix + path: edit for path, edit in edits.items()}

    def plain_edits(self) -> Edits | None:
        """What it writes on the files that the result began from, unless that needs a look at other files."""
        result = self.result
        if self.foundations or not result.turns or with_markers_left(result):
            return None
        return {result.turns[-1].prefix + path: edit for path, edit in edits_of(result).items()}

    def _require_foundations(self, files: Files, drift: Drift) -> None:
        """The files decide, since a person may have committed one by hand, or squashed its commit."""
        for job_id, foundation in self.foundations.items():
            plan = Plan(files)
            if add_result(plan, foundation, drift).disputed or plan.paths or not foundation.turns:
                text = coded(
                    "It builds on job {job}, which is not on {branch} yet.",
                    code="builds_on_job",
                    job=job_id,
                    branch=self.branch.name,
                )
                raise CannotLand(NotLandedReason.DEPENDENCY, text)

    def _require_committed(self, paths: Collection[str], prefix: str) -> None:
        """Mending these would bring the user's own lines into the commit."""
        befores = {path: self.result.edit(path).before for path in paths}
        was_committed = self.checkout.was_ever_committed
        theirs = [path for path, file in befores.items() if file and not was_committed(prefix + path, file)]
        if theirs:
            raise builds_on_uncommitted(theirs)


def reversal(checkout: LandingCheckout, branch: Branch, commits: Sequence[str]) -> Lay:
    """What takes these commits back, the last first."""

    def lay(_: Path, tip: str) -> Edits:
        files, written = Files(checkout.folder, durable=False), Edits()
        for commit in reversed(commits):
            for path, edit in take_back(commit, files, tip).items():
                written[path] = Edit(written.get(path, edit).before, edit.after)
        return {path: edit for path, edit in written.items() if edit.before != edit.after}

    def take_back(commit: str, files: Files, tip: str) -> Edits:
        plan, paths = Plan(files), branch.paths_in(commit)
        edits = {path: Edit(checkout.file(commit, path), checkout.file(f"{commit}^", path)) for path in paths}
        followed = follow_renames(plan, edits, Drift(branch.repository.git, commit, tip))
        for path in edits.keys() - followed.settled:
            plan.add(path, edits[path])
        if conflicts := plan.conflicts | followed.disputed:
            raise conflict_with(
                coded("later commits on {branch}", code="later_commits", branch=branch.name), conflicts
            )
        clean = plan.clean_edits()
        write_edits(files, clean)
        return clean

    return lay


def _require_one_repository(folder: Path, paths: Collection[str]) -> None:
    if inner := [parent for parent in folders_above(paths) if (folder / parent / ".git").exists()]:
        text = coded(
            "It changes files in {paths}, which is a repository of its own. Apply it instead.",
            code="inner_repository",
            paths=listing(inner),
        )
        raise CannotLand(NotLandedReason.SIDE_WORK, text, inner)
