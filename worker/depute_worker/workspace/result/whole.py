"""A result: what a conversation's turns add up to. `diff`, the report and every action start from it."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from depute.causes import together
from depute.outcome import Change
from depute_worker.workspace.files import Edit, File
from depute_worker.workspace.paths import covers
from depute_worker.workspace.result.merge import Clash, merge
from depute_worker.workspace.result.patch import diff_edits
from depute_worker.workspace.result.turn import TurnRecord


class _Folded(NamedTuple):
    edit: Edit
    entangled: bool


class Result:
    def __init__(self, turns: Sequence[TurnRecord], applied: Collection[str] = ()) -> None:
        """`applied` are the jobs whose changes are known to have reached the user's files."""
        self.turns = turns
        self.applied = applied
        #: The turns that changed each path.
        self._touched: dict[str, list[TurnRecord]] = {}
        for turn in turns:
            for path in turn.files:
                self._touched.setdefault(path, []).append(turn)

    @cached_property
    def paths(self) -> list[str]:
        """Every file that the result changes. No action writes another, unless a person names it."""
        return sorted(path for path, turns in self._touched.items() if len(turns) == 1 or self._differs(path))

    def _differs(self, path: str) -> bool:
        before, after = self.edit(path)
        return before != after

    def edit(self, path: str) -> Edit:
        """A file without the result, and with it."""
        before, after = self._fold(path).edit
        if before == after:  # One turn took back what another did, and the user may have that version.
            given = [version for job, version in self.versions(path) if job in self.applied]
            return Edit(given[-1] if given else before, after)
        return Edit(before, after)

    @property
    def takes_back_a_file(self) -> bool:
        """If so, what it shows depends on which turns are applied."""
        edits = (self._fold(path).edit for path, turns in self._touched.items() if len(turns) > 1)
        return any(before == after for before, after in edits)

    def is_entangled(self, path: str) -> bool:
        """Whether somebody edited one turn's lines before the next began, which puts that edit in here."""
        return self._fold(path).entangled

    def _fold(self, path: str) -> _Folded:
        first, *later = self._touched[path]
        (before, after), entangled = first.edit(path), False
        for turn in later:
            start, end = turn.edit(path)
            try:  # The file that this turn found, less the earlier turns. What others did in between stays.
                before = merge(start, Edit(after, before))
            except Clash:
                entangled = True
            after = end
        return _Folded(Edit(before, after), entangled)

    def versions(self, path: str) -> list[tuple[str, File | None]]:
        """What each turn made of a file, oldest first, and what the next found there."""
        found: list[tuple[str, File | None]] = []
        for turn in self._touched[path]:
            start, end = turn.edit(path)
            if found and start != found[-1][1]:
                found.append((found[-1][0], start))
            found.append((turn.job, end))
        return found

    @cached_property
    def ignored(self) -> dict[str, TurnRecord]:
        """The kept ignored files, each with the turn that has its last version."""
        found: dict[str, TurnRecord] = {}
        for turn in self.turns:
            superseded = {*turn.unstored, *turn.files}
            found = {path: keeper for path, keeper in found.items() if not covers(superseded, path)}
            found |= dict.fromkeys(turn.ignored, turn)
        return found

    def ignored_file(self, path: str) -> File:
        keeper = self.ignored[path]
        return keeper.file(keeper.ignored[path])

    @property
    def folder_permissions(self) -> dict[str, int]:
        return {path: bits for turn in self.turns for path, bits in turn.folder_permissions.items()}

    @property
    def removes_filtered(self) -> bool:
        return any(turn.removes_filtered for turn in self.turns)

    @property
    def unstored(self) -> set[str]:
        return {path for turn in self.turns for path in turn.unstored} - self.ignored.keys()

    @property
    def outputs(self) -> set[str]:
        """The ignored files that it made, kept or not."""
        return {*self.ignored, *(path for turn in self.turns for path in turn.overflow)}

    @property
    def partial(self) -> str | None:
        return together(dict.fromkeys(turn.partial for turn in self.turns if turn.partial)) or None

    @property
    def side_work(self) -> list[str]:
        """What jobs left in their checkout's repository, and in none of its files."""
        return list(dict.fromkeys(work for turn in self.turns if turn.private for work in turn.side_work))

    def show(self, patch: Path) -> list[Change]:
        """List the changes, and write them as a patch. Where none is stored, there is no patch."""
        if len(self.turns) == 1 and os.path.exists(self.turns[0].patch):
            _link(self.turns[0].patch, patch)
            return self.turns[0].changes
        changes = {
            change.path: change for turn in self.turns for change in turn.changes if not change.in_patch
        }
        if edits := {path: self.edit(path) for path in self.paths}:
            named = {change.path for turn in self.turns for change in turn.changes if change.by_agent}
            found = diff_edits(edits, self.turns[-1].prefix, patch, renames=not self.removes_filtered)
            shown = (change.shown(named) for change in found)
            changes |= {change.path: change for change in shown}
        else:
            patch.unlink(missing_ok=True)
        return [changes[path] for path in sorted(changes)]


def _link(source: Path, place: Path) -> None:
    draft = place.with_name(f"{place.name}.draft")
    draft.unlink(missing_ok=True)
    os.link(source, draft)
    draft.replace(place)
    draft.unlink(missing_ok=True)  # A rename between two names of one file does nothing.
