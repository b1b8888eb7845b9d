"""Turning two snapshots into a list of changes and a patch."""

import mmap
import os
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from depute.outcome import Change
from depute_worker.workspace.git.command import split_fields
from depute_worker.workspace.git.objects import EMPTY_TREE, FOLDER, Entry, Objects, link
from depute_worker.workspace.paths import covers, is_git_data, listing, parents, printable
from depute_worker.workspace.snapshot.capture import UNREADABLE_FOLDER
from depute_worker.workspace.snapshot.ending import Snapshot
from depute_worker.workspace.snapshot.records import Baseline, Ending

Operation = Literal["added", "modified", "deleted", "renamed"]

_OPERATIONS: dict[str, Operation] = {"A": "added", "D": "deleted", "R": "renamed"}
_DIFF = ("diff-tree", "-r", "-z", "--raw", "--numstat", "--patch", "--binary")

#: File times come from a clock that lags the real one by a tick.
_CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True)
class Evidence:
    changes: list[Change]
    #: A file that `git apply` takes in the workspace. It is empty when nothing was measured to change.
    patch: Path
    #: Why the evidence is incomplete.
    partial: str | None


@dataclass(frozen=True)
class _Found:
    """A change under its real name, which need not be valid Unicode."""

    path: str
    operation: Operation
    old_path: str | None = None
    added: int | None = None
    removed: int | None = None
    in_patch: bool = True

    def as_change(self, named: Collection[str]) -> Change:
        return Change(
            path=printable(self.path),
            operation=self.operation,
            old_path=self.old_path and printable(self.old_path),
            added=self.added,
            removed=self.removed,
            in_patch=self.in_patch,
            by_agent=self.path in named or self.old_path in named,
        )


def gather(
    objects: Objects, workspace: Path, baseline: Baseline, now: Snapshot, named: Collection[str], patch: Path
) -> tuple[Evidence, Ending]:
    patch.parent.mkdir(parents=True, exist_ok=True)
    draft = patch.with_name(f"{patch.name}.draft")
    with draft.open("wb") as file:
        found = _diff(objects, baseline, now.tree, file) if now.tree != baseline.tree else []
    draft.replace(patch)

    measured = {path for change in found for path in (change.path, change.old_path)}
    unmeasured = list(_unmeasured(objects, workspace, baseline, now, set(named) - measured))
    changes = [change.as_change(named) for change in sorted(found + unmeasured, key=lambda c: c.path)]
    ending = Ending(
        tree=now.tree,
        renames=[[change.old_path, change.path] for change in found if change.old_path],
        unmeasured=[change.path for change in unmeasured],
    )
    return Evidence(changes, patch, _why_partial(now.missed)), ending


def _diff(objects: Objects, baseline: Baseline, tree: str, patch: IO[bytes]) -> list[_Found]:
    """Write the patch and list its files."""
    trees = [baseline.tree, tree]
    if baseline.prefix:  # In a subfolder, `git apply` silently skips paths that do not start with it.
        folder = baseline.prefix.removesuffix("/")
        trees = [objects.write_tree(EMPTY_TREE, [link(folder, Entry(FOLDER, inner))]) for inner in trees]
    found = _run_diff(objects, ["--find-renames", *trees], baseline.prefix, patch)
    if _renames_across_a_folder(found):
        patch.seek(0)
        patch.truncate()
        found = _run_diff(objects, ["--no-renames", *trees], baseline.prefix, patch)
    return found


def _renames_across_a_folder(found: list[_Found]) -> bool:
    """`git apply` refuses to rename a symlink whose place a folder takes, but does delete and add it."""
    moved = {change.old_path for change in found if change.old_path}
    return bool(moved) and any(parent in moved for change in found for parent in parents(change.path))


def _run_diff(objects: Objects, arguments: list[str], prefix: str, patch: IO[bytes]) -> list[_Found]:
    with tempfile.TemporaryFile(dir=objects.folder) as output:
        objects.git.run(*_DIFF, *arguments, stdout=output)
        with mmap.mmap(output.fileno(), 0, access=mmap.ACCESS_READ) as text, memoryview(text) as view:
            end = text.find(b"\0\0")  # An empty field parts the lists from the patch.
            patch.write(view[end + 2 :])
            return _parse(split_fields(text[: end + 1]), prefix)


def _parse(fields: list[str], prefix: str) -> list[_Found]:
    """Read `--raw` records, then as many `--numstat` records in the same order."""
    remaining = fields[::-1]
    headers = []
    while remaining[-1].startswith(":"):
        operation = _OPERATIONS.get(remaining.pop().split()[-1][0], "modified")
        old_path = remaining.pop().removeprefix(prefix) if operation == "renamed" else None
        headers.append((remaining.pop().removeprefix(prefix), operation, old_path))
    found = []
    for path, operation, old_path in headers:
        added, removed = (None if count == "-" else int(count) for count in remaining.pop().split("\t")[:2])
        if old_path:
            del remaining[-2:]
        found.append(_Found(path, operation, old_path, added, removed))
    return found


def _unmeasured(
    objects: Objects, workspace: Path, baseline: Baseline, now: Snapshot, named: Collection[str]
) -> Iterator[_Found]:
    """Changes that show in a file's times or place although its content is not stored."""
    paths = {path for path, reason in now.missed.items() if reason != UNREADABLE_FOLDER}
    paths.update(now.gone)
    out_of_sight = now.ignored.union(now.missed)
    paths.update(
        path
        for path in named
        if (covers(out_of_sight, path) or is_git_data(path))
        and not os.path.isdir(workspace / path)
        and _touched_since(workspace, path, baseline.taken_at_ns)
    )
    stored = objects.entries(baseline.tree) if paths else {}
    for path in paths:
        # Inside an ignored folder nothing says whether a file is new, and "modified" claims the least.
        existed = path in stored or covers(baseline.unseen, path) or is_git_data(path)
        if os.path.lexists(workspace / path):
            yield _Found(path, "modified" if existed else "added", in_patch=False)
        elif existed:
            yield _Found(path, "deleted", in_patch=False)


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
    parts = [f"{listing(paths)} ({reason})" for reason, paths in sorted(by_reason.items())]
    return f"Not measured: {'; '.join(parts)}" if parts else None
