"""Apply, revert and undo, which are the only ways in which depute changes a workspace; and `lay_over`."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from depute.causes import coded, together
from depute.errors import BadInput, Conflict, NotFound
from depute_worker.workspace.disk import explained
from depute_worker.workspace.files import Edit, Files
from depute_worker.workspace.git.command import ANY_EXIT_CODE, WorkspaceError
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.paths import as_unicode, covers, listing, with_parents
from depute_worker.workspace.result.backup import DONE, UNDONE, Backup, newest, share
from depute_worker.workspace.result.commits import restore_commits
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.transaction import commit, sole_writer, write_edits
from depute_worker.workspace.result.turn import TurnRecord, pack_name
from depute_worker.workspace.result.whole import Result

#: As a chosen path, every file in the patch.
EVERYTHING = "."

_APPLY, _REVERT = coded("apply", code="apply"), coded("revert", code="revert")
_LEAVE_OUT, _BUILD_ON = coded("leave out", code="leave_out"), coded("build on", code="build_on")
_MOVE_ASIDE = coded("Move those edits aside, or leave those files out with --path.", code="move_aside")
_OR_MERGE = coded("For text, --markers writes both sides. --mend asks the agent.", code="or_merge")
_DECIDE_FIRST = coded("Apply, revert or discard them first.", code="decide_first")


@dataclass(frozen=True)
class Written:
    """What an action did. Paths are spelled as in `Change.path`."""

    changed: list[str]
    #: Whether all of the patch is now in, or out.
    whole: bool = True
    #: Changes that were left alone: they were not chosen, or the user has reworked them since applying them.
    kept: list[str] = field(default_factory=list)
    #: Kept ignored files that were not chosen.
    ignored: list[str] = field(default_factory=list)
    #: Changes whose content was never stored.
    unstored: list[str] = field(default_factory=list)
    #: Files that were given conflict markers.
    marked: list[str] = field(default_factory=list)


class Destination:
    """A workspace, and where a backup goes before it is changed."""

    def __init__(
        self,
        workspace: Path,
        *,
        root: Path,
        shelves: Sequence[Path],
        reviews: dict[str, Any] | None = None,
        dry_run: bool = False,
    ) -> None:
        """`root` is the shadows' folder, and each job that is acted on has one of the `shelves` for backups.

        `reviews` go into the backup, and `undo` hands them back. A `dry_run` only says what it would do.
        """
        if not os.path.isdir(workspace):
            raise WorkspaceError(
                f"The workspace {workspace} is gone. Put it back and try again.",
                code="workspace_gone",
                workspace=workspace,
            )
        self._files = Files(workspace.resolve())
        self._root, self._reviews = root.resolve(), reviews or {}
        self._shelves = [shelf.absolute() for shelf in shelves]
        self._dry_run = dry_run

    def apply(
        self,
        results: Sequence[Result],
        paths: Collection[str] = (),
        *,
        markers: bool = False,
        with_ignored: bool = False,
    ) -> Written:
        """Bring results in, in order. With `paths`, only the files at or below those.

        `with_ignored` adds the kept ignored files, except where the workspace has its own.
        """
        action, chosen = _action(_APPLY, results), _chosen(results, paths, _APPLY)
        if with_ignored:
            chosen.update(path for each in results for path in each.ignored if self._is_free_for(each, path))
        way_on = _MOVE_ASIDE if markers else together([_MOVE_ASIDE, _OR_MERGE])
        with explained(f"{action} to {self._files.top}"), sole_writer(self._root):
            plan = Plan(self._files, markers=markers)
            for result in results:
                plan.apply(result, chosen.intersection(result.paths))
                plan.put_ignored(result, chosen.intersection(result.ignored))
            edits = plan.edits(action, way_on)
            if not paths and (emptied := list(_repositories_emptied(self._files, edits))):
                raise Conflict(
                    f"Cannot {action}: it takes all the files out of the repository in {listing(emptied)}, "
                    "and would leave their history behind. Nothing was changed. Move or delete that folder "
                    f"yourself and try again, or take only the files with --path {EVERYTHING}",
                    code="empties_repository",
                    action=action,
                    paths=listing(emptied),
                )
            self._commit(edits, _folders(results))
            left = self._left(results, chosen, Plan.apply)
        return Written(
            _shown(edits),
            whole=not left,
            kept=_shown(left | plan.reworked),
            ignored=_shown({path for result in results for path in result.ignored} - chosen),
            unstored=_shown(path for result in results for path in result.unstored),
            marked=_shown(plan.marked),
        )

    def revert(
        self,
        results: Sequence[Result],
        paths: Collection[str] = (),
        approve: Callable[[dict[str, Edit]], None] | None = None,
    ) -> Written:
        """Take results out, last first. `approve` sees what is to be written, and may raise to stop it."""
        action, chosen = _action(_REVERT, results), _chosen(results, paths, _REVERT)
        with explained(f"{action} in {self._files.top}"), sole_writer(self._root):
            plan = Plan(self._files)
            for result in reversed(results):
                plan.revert(result, chosen.intersection(result.paths))
            edits = plan.edits(action, _MOVE_ASIDE)
            if approve:
                approve(edits)
            self._commit(edits, _folders(results))
            left = self._left(results, chosen, Plan.revert)
        unstored = _shown(path for result in results for path in result.unstored)
        return Written(_shown(edits), whole=not left, kept=_shown(left), unstored=unstored)

    def undo(self, restore: Callable[[dict[str, Any] | None], None] = lambda reviews: None) -> Written:
        """Put back what each job's last apply or revert replaced. `restore` gets each backup's reviews."""
        with explained(f"restore the backup in {self._shelves[-1]}"), sole_writer(self._root):
            folders = [folder for folder in self._last_backups() if not (folder / UNDONE).exists()]
            backups, plan = list(filter(None, map(Backup.load, folders))), Plan(self._files)
            for backup in backups:
                for path, edit in backup.edits.items():
                    plan.add(path, edit.reversed())
            way_on = coded(
                "Move those edits aside, or copy by hand from {folder}.",
                code="copy_by_hand",
                folder=self._shelves[-1],
            )
            edits = plan.edits(coded("undo", code="undo"), way_on)
            if self._dry_run:
                return Written(_shown(edits))
            self._commit(edits, _folders(backups), undoing=backups)
            for folder, backup in zip(folders, backups, strict=True):
                if edits or backup.reviews is not None:  # Format 1 did not note what it had undone.
                    restore(backup.reviews)
                (folder / UNDONE).touch()
            return Written(_shown(edits))

    def _is_free_for(self, result: Result, path: str) -> bool:
        return self._files.read(path) in (None, result.ignored_file(path))

    def _last_backups(self) -> list[Path]:
        """Newest first."""
        folders = set()
        for shelf in self._shelves:
            folder = newest(shelf)
            if not folder:
                job = shelf.parent.name
                raise NotFound(
                    f"There is nothing to undo: no apply or revert of job {job} has changed a file.",
                    code="nothing_to_undo",
                )
            folders.add(folder)
        return sorted(folders, key=lambda folder: -(folder / DONE).stat().st_mtime_ns)

    def _commit(
        self, edits: dict[str, Edit], new_folders: Mapping[str, int], undoing: Sequence[Backup] = ()
    ) -> None:
        if self._dry_run or not edits:  # A backup of nothing would hide the one that `undo` should restore.
            return
        *others, shelf = self._shelves
        backup = Backup.of(self._root, self._files, edits, self._reviews, bool(undoing), new_folders)
        folder = commit(backup, shelf, undoing[-1].folders if undoing else ())
        for other in others:
            share(folder, other)

    def _left(
        self, results: Sequence[Result], chosen: set[str], step: Callable[[Plan, Result, list[str]], None]
    ) -> set[str]:
        """The files that were not chosen, and that the action would have had to do something about."""
        plan = Plan(self._files)
        for result in results:
            step(plan, result, [path for path in result.paths if path not in chosen])
        return plan.paths


def lay_over(turns: Sequence[TurnRecord], folder: Path, reverse: bool = False) -> None:
    """Write turns into a fresh checkout, with their ignored files and commits; or take their edits out."""
    if not turns:
        return
    result = Result(turns)
    plan = Plan(Files(folder, durable=False, folder_permissions=result.folder_permissions))
    with explained(f"carry the changes of {_jobs([result])} over to {folder}"):
        if reverse:
            plan.revert(result, result.paths)
        else:
            plan.apply(result, result.paths)
            plan.put_ignored(result, result.ignored)
        verb = _LEAVE_OUT if reverse else _BUILD_ON
        action = coded("{verb} the changes of {jobs}", code="on_changes", verb=verb, jobs=_jobs([result]))
        write_edits(plan.files, plan.edits(action, _DECIDE_FIRST))
        for turn in () if reverse else turns:
            for path, change in turn.packed().items():
                if not path or _is_submodule(folder.resolve() / path):
                    restore_commits(folder / path, change, turn.member(pack_name(path)), turn.job)


def _is_submodule(folder: Path) -> bool:
    """With git data of its own, to which no job's link has been put in the way."""
    return (folder / ".git").is_dir() and (folder / ".git").resolve() == folder / ".git"


def _repositories_emptied(files: Files, edits: Mapping[str, Edit]) -> Iterator[str]:
    """A checkout has a nested repository's files but may lack its `.git`, so the job could not move that."""
    written = with_parents(path for path, edit in edits.items() if edit.after)
    for folder in with_parents(edits) - written - edits.keys():
        if repository := Repository.at(files.top / folder):
            tracked = repository.git.fields("ls-files", "-z", accept=ANY_EXIT_CODE)
            present = {f"{folder}/{path}" for path in tracked if files.kind(f"{folder}/{path}")}
            if present and present <= edits.keys():
                yield folder


def _chosen(results: Sequence[Result], names: Collection[str], verb: str) -> set[str]:
    """Naming either end of a rename chooses both. An ignored file is chosen only on purpose."""
    stored = {path for result in results for path in result.paths}
    if not names and (reasons := [result.partial for result in results if result.partial]):
        raise Conflict(
            f"Cannot {verb} all of {_jobs(results)}. {' '.join(reasons)}. Nothing was changed. "
            f"To {verb} the rest and leave those as they are, add: --path {EVERYTHING}",
            code="only_in_part",
            verb=verb,
            jobs=_jobs(results),
            why=together(reasons),
        )
    places = {as_unicode(os.path.normpath(name)) for name in names or [EVERYTHING]}
    ignored = {path for result in results for path in result.ignored} if verb == _APPLY else set()
    spelled = {path: as_unicode(path) for path in stored | ignored}
    unknown = [p for p in places - {EVERYTHING} if not any(covers({p}, name) for name in spelled.values())]
    if unknown:
        raise BadInput(
            f"There is no stored change at {listing(unknown)}."
            " Give paths as `depute diff --stat` shows them.",
            code="no_stored_change",
            paths=listing(unknown),
        )
    chosen = {path for path, name in spelled.items() if covers(places, name)}
    if EVERYTHING in places:
        chosen |= stored
    renames = [pair for result in results for turn in result.turns for pair in turn.renames]
    for pair in [*renames, *reversed(renames)]:  # A file may have been renamed in several turns.
        if chosen.intersection(pair):
            chosen.update(pair)
    return chosen


def _folders(sources: Iterable[Result | Backup]) -> dict[str, int]:
    return {path: bits for each in sources for path, bits in each.folder_permissions.items()}


def _action(verb: str, results: Iterable[Result]) -> str:
    return coded("{verb} {jobs}", code="on_jobs", verb=verb, jobs=_jobs(results))


def _jobs(results: Iterable[Result]) -> str:
    ids = [result.turns[-1].job for result in results if result.turns]
    return coded("{noun} {ids}", code="job_ids", noun="job" if len(ids) == 1 else "jobs", ids=", ".join(ids))


def _shown(paths: Iterable[str]) -> list[str]:
    return sorted(set(map(as_unicode, paths)))
