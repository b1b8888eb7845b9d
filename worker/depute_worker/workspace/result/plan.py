"""Working out, without writing anything, what an action makes of the files as they are now."""

import stat
from collections import Counter
from collections.abc import Collection, Iterable

from depute.causes import coded
from depute.errors import Conflict
from depute_worker.workspace.files import Edit, File, Files
from depute_worker.workspace.paths import listing, parents
from depute_worker.workspace.result.merge import Clash, merge, with_permissions_of
from depute_worker.workspace.result.whole import Result


class Clashes(Conflict):
    def __init__(self, message: str, paths: set[str]) -> None:
        super().__init__(message)
        self.paths = paths


class Plan:
    """Each step builds on those before it, so several results go in or out as one."""

    def __init__(self, files: Files, *, markers: bool = False) -> None:
        self.files = files
        self._markers = markers
        self._edits: dict[str, Edit] = {}
        self._conflicts: set[str] = set()
        #: Files that are to get conflict markers.
        self.marked: set[str] = set()
        #: Files that the user has reworked since they were applied, and that stay so.
        self.reworked: set[str] = set()

    def apply(self, result: Result, paths: Iterable[str]) -> None:
        applied = () if self._markers or self._was_thrown_away(result) else result.applied
        for path in paths:
            current, (before, after) = self._current(path), result.edit(path)
            start = _nearest(current, [before, *_reached(result, path, before, current, applied)])
            if start == after != current and not _holds(current, Edit(before, after)):
                self.reworked.add(path)
            self.add(path, Edit(start, after), f"job {result.turns[-1].job}")

    def revert(self, result: Result, paths: Iterable[str]) -> None:
        for path in paths:
            current, (before, after) = self._current(path), result.edit(path)
            if current != before:
                reached = _reached(result, path, before, current, result.applied) or [after]
                self.add(path, Edit(_nearest(current, reached), before))

    def put_ignored(self, result: Result, paths: Iterable[str]) -> None:
        """They have no old version to merge from, so they replace whatever is there."""
        for path in paths:
            self.add(path, Edit(self._current(path), result.ignored_file(path)))

    def _was_thrown_away(self, result: Result) -> bool:
        """Whether a file of an applied turn is as it was before, so that `applied` is out of date."""
        for path in result.paths if result.applied else ():
            given = [version for job, version in result.versions(path) if job in result.applied]
            if given and given[-1] != result.edit(path).before == self._current(path):
                return True
        return False

    def add(self, path: str, edit: Edit, label: str = "") -> None:
        current = self._current(path)
        try:
            merged = merge(current, edit, label)
        except Clash as clash:
            if not (self._markers and clash.marked):
                self._conflicts.add(path)
                return
            self.marked.add(path)
            merged = clash.marked
        if merged != current:
            on_disk = self._edits[path].before if path in self._edits else current
            self._edits[path] = Edit(on_disk, with_permissions_of(current, merged))

    @property
    def paths(self) -> set[str]:
        """All that is to be written, or is in conflict."""
        return {*self._edits, *self._conflicts}

    def edits(self, action: str, way_on: str) -> dict[str, Edit]:
        """All that is to be written, or `Conflict`."""
        if conflicts := self.conflicts:
            text = coded(
                "Cannot {action}: other edits conflict in {paths}. Nothing was changed. {way_on}",
                code="edits_conflict",
                action=action,
                paths=listing(conflicts),
                way_on=way_on,
            )
            raise Clashes(text, conflicts)
        return self._real_edits()

    @property
    def conflicts(self) -> set[str]:
        edits = self._real_edits()
        blocked = {path for path, edit in edits.items() if edit.after and self._is_blocked(path, edits)}
        return self._conflicts | blocked

    def clean_edits(self) -> dict[str, Edit]:
        """All that can be written, which is all but the `conflicts`."""
        conflicts = self.conflicts
        return {path: edit for path, edit in self._real_edits().items() if path not in conflicts}

    def _real_edits(self) -> dict[str, Edit]:
        return {path: edit for path, edit in self._edits.items() if edit.before != edit.after}

    def _current(self, path: str) -> File | None:
        return self._edits[path].after if path in self._edits else self.files.read(path)

    def _is_blocked(self, path: str, edits: dict[str, Edit]) -> bool:
        """Whether something that is to be there sits above the path, below it, or in its place."""
        obstacles = [
            parent
            for parent in parents(path)
            if parent in edits or self.files.kind(parent) not in (None, stat.S_IFDIR)
        ]
        if self.files.kind(path) and not edits[path].before:
            obstacles += self.files.below(path)
        return any(obstacle not in edits or edits[obstacle].after for obstacle in obstacles)


def _reached(
    result: Result, path: str, before: File | None, current: File | None, applied: Collection[str]
) -> list[File | None]:
    """The result's versions of a file that the user's may stem from.

    The files decide, so a result that was applied and thrown away applies again. Only where the user has
    changed the very same lines does it matter that the turn was applied.
    """
    if current == before:
        return []
    return [
        version
        for job, version in result.versions(path)
        if version != before and _holds(current, Edit(before, version), if_unclear=job in applied)
    ]


def _holds(current: File | None, edit: Edit, *, if_unclear: bool = False) -> bool:
    try:
        return merge(current, edit) == current
    except Clash:
        return if_unclear


def _nearest(current: File | None, versions: Collection[File | None]) -> File | None:
    """The one with the fewest other lines. Of equals, the last."""
    if current in versions:
        return current
    lines = _lines(current)

    def distance(version: File | None) -> int:
        theirs = _lines(version)
        return (lines - theirs).total() + (theirs - lines).total()

    return min(reversed(list(versions)), key=distance)


def _lines(file: File | None) -> Counter[bytes]:
    return Counter(file.data.splitlines(keepends=True) if file else ())
