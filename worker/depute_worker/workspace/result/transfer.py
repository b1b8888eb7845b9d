"""Apply, revert and undo: the only ways in which depute itself changes a workspace."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from depute.errors import Conflict, NotFound
from depute_worker.workspace.disk import explained
from depute_worker.workspace.files import File, Files
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.git.objects import Difference, Entry, Objects
from depute_worker.workspace.git.repository import head_of
from depute_worker.workspace.paths import printable
from depute_worker.workspace.result.backup import Backup, newest, root_of
from depute_worker.workspace.result.history import final_ending, history
from depute_worker.workspace.result.ledger import Delivery, Ledger, Posting
from depute_worker.workspace.result.merge import Edit, plan
from depute_worker.workspace.result.transaction import commit, sole_writer
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow, key_of


@dataclass(frozen=True)
class Result:
    """Paths are spelled as in `Change.path`."""

    changed: list[str]
    #: Changes that were left alone because `only` did not name them.
    kept: list[str] = field(default_factory=list)
    #: Changes that were left alone because their content was never stored.
    unmeasured: list[str] = field(default_factory=list)
    #: Where the replaced files are, if there were any.
    backup: Path | None = None


def apply(
    root: Path, *, source: Path, first_job: str, last_job: str, workspace: Path, backup: Path
) -> Result:
    """Bring what changed in a checkout, from the start of one job to the end of another, into a workspace."""
    shadow, files = Shadow(root, source), _files_of(workspace)
    with explained(f"apply job {last_job} to {workspace}"), sole_writer(root):
        with shadow.opened() as objects:
            done = history(shadow, objects, first_job, last_job)
            as_of_ns = shadow.baseline(last_job).taken_at_ns
            ledger = Ledger.of(shadow.folder, key_of(files.top))
            owed = _still_owed(objects, files, done.differences, ledger.deliveries, as_of_ns)
            wanted = _as_edits(objects, owed)
        posting = ledger.posting({path: Delivery(new, as_of_ns) for path, (_, new) in owed.items()})
        result = _carry_out(shadow.root, files, plan(files, wanted, f"apply job {last_job}"), posting, backup)
    return replace(result, unmeasured=_shown(done.unmeasured))


def revert(
    root: Path, *, source: Path, job: str, workspace: Path, only: Collection[str] | None, backup: Path
) -> Result:
    """Undo a job's changes in a workspace. Naming either end of a rename in `only` reverts both."""
    shadow, files = Shadow(root, source), _files_of(workspace)
    with explained(f"revert job {job} in {workspace}"), sole_writer(root):
        with shadow.opened() as objects:
            done = history(shadow, objects, job, job)
            if shadow.workspace == files.top and head_of(files.top) != shadow.baseline(job).head:
                raise Conflict(
                    f"Cannot revert job {job}: HEAD has moved in {workspace} since the job began. "
                    "Nothing was changed. Use `git revert` for committed work, or return to that commit."
                )
            chosen = _chosen(done.differences, only, final_ending(shadow, job).renames)
            back = {
                path: Difference(new, old) for path, (old, new) in done.differences.items() if path in chosen
            }
            wanted = _with_old_permissions(_as_edits(objects, back), shadow.baseline(job))
            ledger = Ledger.of(shadow.folder, key_of(files.top))
        posting = ledger.posting(
            {path: Delivery(back[path].new, 0) for path in chosen & set(ledger.deliveries)}
        )
        result = _carry_out(shadow.root, files, plan(files, wanted, f"revert job {job}"), posting, backup)
    return replace(result, kept=_shown(done.differences.keys() - chosen), unmeasured=_shown(done.unmeasured))


def undo(backup: Path) -> Result:
    """Put back what the last apply or revert with this backup folder replaced."""
    nothing = NotFound("There is nothing to undo: no apply or revert of this job has changed a file.")
    if not (root := root_of(backup)):
        raise nothing
    with explained(f"restore the backup in {backup}"), sole_writer(root):
        if not (last := newest(backup)):
            raise nothing
        files = _files_of(last.workspace)
        edits = plan(files, {path: edit.reversed() for path, edit in last.edits.items()}, "undo")
        posting = last.posting.reversed() if last.posting else None
        return _carry_out(root, files, edits, posting, backup, undoing=last)


def _carry_out(
    root: Path,
    files: Files,
    edits: dict[str, Edit],
    posting: Posting | None,
    shelf: Path,
    undoing: Backup | None = None,
) -> Result:
    if not edits:  # A backup of nothing would hide the one that `undo` should restore.
        if posting:
            posting.post()
        return Result([])
    backup = Backup.of(root, files, edits, posting, is_undo=undoing is not None)
    keep_folders: Collection[str] = undoing.folders if undoing else ()
    return Result(_shown(edits), backup=commit(backup, shelf.absolute(), keep_folders))


def _still_owed(
    objects: Objects,
    files: Files,
    differences: dict[str, Difference],
    deliveries: Mapping[str, Delivery],
    as_of_ns: int,
) -> dict[str, Difference]:
    """Start each file from the version that the workspace was last given."""
    given = {
        path: Difference(old, deliveries[path].entry)
        for path, (old, _) in differences.items()
        if path in deliveries and deliveries[path].entry != old
    }
    if given and all(files.read(path) == edit.before for path, edit in _as_edits(objects, given).items()):
        return differences  # The user has thrown all of it away, as with `git restore`, and asks again.
    return {
        path: Difference(given[path].new if path in given else old, new)
        for path, (old, new) in differences.items()
        if path not in deliveries or deliveries[path].as_of_ns <= as_of_ns
    }


def _chosen(paths: Iterable[str], only: Collection[str] | None, renames: list[list[str]]) -> set[str]:
    if only is None:
        return set(paths)
    names = set(map(printable, only))
    chosen = {path for path in paths if printable(path) in names}
    return chosen.union(*(pair for pair in renames if chosen.intersection(pair)))


def _as_edits(objects: Objects, differences: Mapping[str, Difference]) -> dict[str, Edit]:
    contents = objects.contents({entry.oid for pair in differences.values() for entry in pair if entry})

    def file(entry: Entry | None) -> File | None:
        return File(entry.mode, contents[entry.oid]) if entry else None

    return {path: Edit(file(old), file(new)) for path, (old, new) in differences.items()}


def _with_old_permissions(edits: Mapping[str, Edit], baseline: Baseline) -> dict[str, Edit]:
    return {
        path: Edit(before, after and replace(after, permissions=baseline.permissions_of(path, after.mode)))
        for path, (before, after) in edits.items()
    }


def _files_of(workspace: Path) -> Files:
    if not os.path.isdir(workspace):
        raise WorkspaceError(f"The workspace {workspace} is gone. Put it back and try again.")
    return Files(workspace.resolve())


def _shown(paths: Iterable[str]) -> list[str]:
    return sorted(map(printable, paths))
