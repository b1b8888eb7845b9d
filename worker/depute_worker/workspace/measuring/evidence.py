"""Turning a job's two snapshots into its turn record."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from depute.causes import coded, together
from depute_worker.workspace.disk import explained, statuses
from depute_worker.workspace.files import File, Files, folder_permissions
from depute_worker.workspace.git.command import ANY_EXIT_CODE, join_fields
from depute_worker.workspace.git.objects import FOLDER, SYMLINK, Objects
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.measuring.beside import Beside, look_beside
from depute_worker.workspace.measuring.by_products import (
    CheckRun,
    copy_by_products,
    note_by_products,
    without_by_products,
)
from depute_worker.workspace.measuring.hand_edits import LEFT
from depute_worker.workspace.measuring.steps import Steps, contents_of, steps_of
from depute_worker.workspace.paths import (
    as_unicode,
    covers,
    folders_above,
    is_git_data,
    listing,
    locate,
    parents,
)
from depute_worker.workspace.result.commits import RepositoryChange, pack_commits
from depute_worker.workspace.result.patch import FileChange, diff_trees
from depute_worker.workspace.result.turn import BY_PRODUCTS, PATCH, TurnRecord, Version, pack_name
from depute_worker.workspace.snapshot.capture import UNREADABLE_FOLDER
from depute_worker.workspace.snapshot.ending import NESTED_REPOSITORY, Snapshot, take_snapshot
from depute_worker.workspace.snapshot.outputs import outputs, overwritten
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.shadow import Shadow

#: File times come from a clock that lags the real one by a tick.
_CLOCK_TICK_NS = 20_000_000
_BESIDE = coded(
    "outside the job's folder; submit from the repository's top to keep those", code="beside_folder"
)


def record_turn(
    shadow: Shadow,
    job: str,
    job_folder: Path,
    named: Collection[str] = (),
    *,
    private: bool = False,
    idle: Sequence[range] = (),
    check: CheckRun | None = None,
    ran_commands: bool = True,
) -> TurnRecord:
    """Compare the folder with the job's baseline, and replace the job's record.

    `named` are the files that the agent's tools named. `private` says that the folder is in a checkout.
    `idle` are times, in nanoseconds, in which ignored files were made in passing, as by a check.
    `check` is the one that has just run. Unless the job `ran_commands`, its tools have named all that it did.
    """
    workspace = shadow.workspace
    with explained(f"measure the changes in {workspace}"), shadow.opened() as objects:
        baseline, named = shadow.baseline(job), locate(workspace, named)
        now = take_snapshot(objects, workspace, baseline, in_every_folder=private and ran_commands)
        if shadow.records.ending(job):  # Format 1 began the check, and left no record of the agent's files.
            check = None
        note_by_products(objects, shadow, baseline, now, check)
        now = without_by_products(objects, shadow, baseline, now)
        if ran_commands and baseline.inodes and not private:
            written = overwritten(workspace, baseline.inodes, _agents_test(baseline, job_folder, idle))
            now = replace(now, overwritten=written.difference(baseline.included))
        beside = look_beside(shadow, baseline.prefix, job, job_folder, check, noting=True)
        shadow.records.forget_ending(job)
        if private:
            shadow.records.save(LEFT, replace(baseline, tree=now.tree, ignored=[*now.ignored, *now.missed]))
        if private and check:
            left_out = {*(baseline.prefix + path for path in now.by_products), *beside.by_products}
            top = Path(str(workspace).removesuffix(baseline.prefix.removesuffix("/")))
            copy_by_products(top, left_out, job_folder / BY_PRODUCTS)
        return write_turn(
            objects, workspace, baseline, now, job_folder, named, beside, private=private, idle=idle
        )


def peek_at_turn(
    shadow: Shadow, job: str, folder: Path, named: Collection[str], *, private: bool
) -> TurnRecord:
    """The same into some other folder, leaving all that is known of the job as it is."""
    workspace = shadow.workspace
    with explained(f"measure the changes in {workspace}"), shadow.opened() as objects:
        baseline = shadow.baseline(job)
        now = without_by_products(objects, shadow, baseline, take_snapshot(objects, workspace, baseline))
        beside = look_beside(shadow, baseline.prefix, job, folder, None, noting=False)
        return write_turn(
            objects, workspace, baseline, now, folder, locate(workspace, named), beside, private=private
        )


def write_turn(
    objects: Objects,
    workspace: Path,
    baseline: Baseline,
    now: Snapshot,
    job_folder: Path,
    named: set[str],
    beside: Beside,
    *,
    private: bool,
    idle: Sequence[range] = (),
) -> TurnRecord:
    measured = diff_trees(objects, baseline.tree, now.tree, baseline.prefix, job_folder / PATCH)
    removes_filtered = _removes_filtered(workspace, measured)
    if removes_filtered:
        measured = diff_trees(
            objects, baseline.tree, now.tree, baseline.prefix, job_folder / PATCH, renames=False
        )
    steps = _with_new_permissions(steps_of(measured, baseline), workspace)
    kept, too_large = _outputs(workspace, baseline, now, job_folder, idle) if private else ({}, [])
    noticed = [
        *now.gone,
        *now.overwritten,
        *now.packages,
        *kept,
        *too_large,
        *_out_of_sight(workspace, baseline, now, named - steps.keys()),
    ]
    unmeasured = list(_unmeasured(objects, workspace, baseline, now, noticed))
    names = set(map(as_unicode, named))
    repository = RepositoryChange.since(baseline.refs, workspace)
    turn = TurnRecord(
        folder=job_folder,
        private=private,
        head=baseline.head,
        prefix=baseline.prefix,
        changes=[change.shown(names) for change in sorted(measured + unmeasured, key=lambda c: c.path)],
        files=steps,
        renames=[[change.old_path, change.path] for change in measured if change.old_path],
        folder_permissions=_folder_permissions(workspace, baseline, [*steps, *kept]),
        removes_filtered=removes_filtered,
        ignored={path: Version(file.mode, _oid(file), file.permissions) for path, file in kept.items()},
        forced=_tracked_among(kept, workspace, baseline.prefix) if kept and repository.commits else [],
        unstored=[change.path for change in unmeasured if change.path not in kept],
        overflow=too_large,
        partial=_why_partial(now.missed | dict.fromkeys(beside.changed if private else (), _BESIDE)),
        outside=sorted(beside.changed),
        by_products=sorted(now.by_products | beside.by_products),
        repository=repository,
        submodules=_submodule_changes(workspace, baseline),
    )
    turn.save(_members(objects, turn, kept, workspace, baseline))
    return turn


def _tracked_among(paths: Iterable[str], workspace: Path, prefix: str) -> list[str]:
    repository = Repository.around(workspace)
    tracked = set(repository.git.fields("ls-files", "-z", accept=ANY_EXIT_CODE) if repository else ())
    return [path for path in paths if prefix + path in tracked]


def _with_new_permissions(steps: Steps, workspace: Path) -> Steps:
    """A file that the job made private is applied as private."""
    bits = {path: stat.S_IMODE(status.st_mode) & 0o777 for path, status in statuses(workspace, steps)}
    for path, (old, new) in steps.items():
        if new and new.mode != SYMLINK and not (old and old.permissions == bits.get(path)):
            steps[path] = (old, new._replace(permissions=bits.get(path)))
    return steps


def _folder_permissions(workspace: Path, baseline: Baseline, paths: Iterable[str]) -> dict[str, int]:
    folders = folders_above(paths)
    found = {folder: baseline.permissions_of(folder, FOLDER) for folder in folders}
    return {folder: bits for folder, bits in found.items() if bits} | folder_permissions(workspace, folders)


def _removes_filtered(workspace: Path, measured: Iterable[FileChange]) -> bool:
    """Once the job has changed the attributes, they no longer say what they were."""
    removed, repository = [], Repository.around(workspace)
    for change in measured:
        if change.old and os.path.basename(change.old_path or change.path) == ".gitattributes":
            return True
        if change.old_path or not change.new:
            removed.append(str(workspace / (change.old_path or change.path)))
    if not (removed and repository):
        return False
    answers = repository.git.as_user().fields(
        "check-attr", "-z", "--stdin", "filter", stdin=join_fields(removed), accept=ANY_EXIT_CODE
    )
    return any(value not in ("unspecified", "unset") for value in answers[2::3])


def _members(
    objects: Objects, turn: TurnRecord, kept: dict[str, File], workspace: Path, baseline: Baseline
) -> Iterator[tuple[str, bytes | IO[bytes]]]:
    yield from contents_of(objects, turn.files)
    yield from {_oid(file): file.data for file in kept.values()}.items()
    for path, change in turn.packed().items():
        old = baseline.submodules[path] if path else baseline.refs
        assert old
        with tempfile.TemporaryFile(dir=objects.folder) as pack:
            pack_commits(workspace / path, change, old, pack)
            pack.seek(0)
            yield pack_name(path), pack


def _submodule_changes(workspace: Path, baseline: Baseline) -> dict[str, RepositoryChange]:
    changes = {
        path: RepositoryChange.since(refs, workspace / path)
        for path, refs in baseline.submodules.items()
        if Repository.at(workspace / path)
    }
    return {path: change for path, change in changes.items() if change}


def _oid(file: File) -> str:
    """For a file that is in no snapshot."""
    return hashlib.sha256(file.data).hexdigest()


def _agents_test(baseline: Baseline, job_folder: Path, idle: Sequence[range]) -> Callable[[str, int], bool]:
    """What tells, from its path and change time, whether the agent wrote an ignored file."""
    last = TurnRecord.read(job_folder)
    known = {*last.ignored, *last.unstored} if last else set()  # A check may have written them again since.

    def is_the_agents(path: str, changed_ns: int) -> bool:
        is_since = changed_ns >= baseline.taken_at_ns
        return path in known or (is_since and not any(changed_ns in period for period in idle))

    return is_the_agents


def _outputs(
    workspace: Path, baseline: Baseline, now: Snapshot, job_folder: Path, idle: Sequence[range]
) -> tuple[dict[str, File], list[str]]:
    is_the_agents = _agents_test(baseline, job_folder, idle)
    paths, too_large = outputs(workspace, now.ignored - now.missed.keys(), is_the_agents)
    kept, included = {}, set(baseline.included)
    for path in paths:
        with suppress(PermissionError):
            if path not in included and (file := Files(workspace).read(path)):
                kept[path] = file
    return kept, too_large


def _out_of_sight(workspace: Path, baseline: Baseline, now: Snapshot, named: Iterable[str]) -> Iterator[str]:
    """Files that a tool has edited where no snapshot looks."""
    unseen = now.ignored.union(now.missed)
    for path in named:
        hidden = covers(unseen, path) or is_git_data(path)
        if (
            hidden
            and not os.path.isdir(workspace / path)
            and _touched_since(workspace, path, baseline.taken_at_ns)
        ):
            yield path


def _unmeasured(
    objects: Objects, workspace: Path, baseline: Baseline, now: Snapshot, noticed: Iterable[str]
) -> Iterator[FileChange]:
    """Changes that show in a file's times or place, and are in no snapshot."""
    paths = {*noticed, *(path for path, reason in now.missed.items() if reason != UNREADABLE_FOLDER)}
    stored = objects.entries(baseline.tree) if paths else {}
    for path in paths:
        there = os.path.lexists(workspace / path)
        if now.missed.get(path) == NESTED_REPOSITORY:
            existed = not there
        else:  # Inside an ignored folder nothing says whether a file is new, and "modified" claims the least.
            existed = path in stored or covers(baseline.unseen, path) or is_git_data(path)
        if there:
            yield FileChange(path, "modified" if existed else "added", ignored=path not in now.missed)
        elif existed:
            yield FileChange(path, "deleted", ignored=path not in now.missed)


def _touched_since(workspace: Path, path: str, moment_ns: int) -> bool:
    """A tool may name a file and then be denied. For a missing file, its nearest folder tells."""
    for place in (path, *parents(path), ""):
        try:
            changed_ns = os.lstat(workspace / place).st_ctime_ns
        except OSError:
            continue
        whole_seconds_only = changed_ns % 10**9 == 0
        return changed_ns >= moment_ns - (2 * 10**9 if whole_seconds_only else _CLOCK_TICK_NS)
    return False


def _why_partial(missed: dict[str, str]) -> str | None:
    by_reason: dict[str, list[str]] = {}
    for path, reason in missed.items():
        by_reason.setdefault(reason, []).append(path)
    parts = [
        coded("{paths} ({reason})", code="missed", paths=listing(paths), reason=reason)
        for reason, paths in sorted(by_reason.items())
    ]
    return (
        coded("Not measured: {files}", code="files_unmeasured", files=together(parts, "; "))
        if parts
        else None
    )
