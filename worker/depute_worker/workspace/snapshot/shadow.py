"""The lasting shadow repository of a folder, against which jobs are measured."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from depute.formats.locks import locked_folder
from depute_worker.workspace.disk import explained, remove_tree, remove_whole
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.git.objects import Objects
from depute_worker.workspace.paths import inside
from depute_worker.workspace.result.transaction import recover
from depute_worker.workspace.snapshot.baseline import take_baseline
from depute_worker.workspace.snapshot.capture import Progress
from depute_worker.workspace.snapshot.records import Baseline, Records

SUFFIX = ".git"


class Shadow:
    """Any number of processes may use one shadow: they take turns, a snapshot at a time."""

    def __init__(self, root: Path, workspace: Path) -> None:
        """`root` holds all shadows. It and the data folder above it are never measured."""
        self.root = Path(os.path.realpath(root))
        self.workspace = Path(os.path.realpath(workspace))
        self.folder = self.root / f"{key_of(self.workspace)}{SUFFIX}"
        self.records = Records(self.folder)
        #: depute's own folders, where they lie in the workspace.
        self.private = inside(self.workspace, [self.root, self.root.parent])
        #: Every workspace in the data folder is depute's own.
        self.in_checkout = self.root.parent in self.workspace.parents

    def begin(self, job: str, progress: Callable[[str], None] = lambda message: None) -> None:
        """Store the job's baseline, unless it has one."""
        # Half an apply must not pass for the start. One that is stuck is for the next apply to report.
        with suppress(WorkspaceError):
            recover(self.root)
        with explained(f"take a snapshot of {self.workspace}"), self.opened() as objects:
            if not self.records.baseline(job):
                baseline = take_baseline(
                    objects, self.workspace, self.private, Progress(progress), in_checkout=self.in_checkout
                )
                self.records.save(job, baseline)

    def move_to(self, other: "Shadow") -> None:
        """Follow a folder that was renamed, keeping its file times and none of its jobs."""
        with locked_folder(self.folder):
            remove_tree(self.folder / "jobs")
            remove_whole(other.folder, self.folder / "trash")
            self.folder.rename(other.folder)

    def forget(self, job: str) -> None:
        """Let `prune_shadows` drop what only this job needed."""
        if self.folder.exists():
            with explained(f"forget the snapshots of job {job}"), locked_folder(self.folder):
                self.records.forget(job)

    def baseline(self, job: str) -> Baseline:
        if baseline := self.records.baseline(job):
            return baseline
        raise WorkspaceError(
            f"Job {job} has no snapshot of {self.workspace}: it never ran here, or `depute gc` removed it.",
            code="no_snapshot",
            job=job,
            workspace=self.workspace,
        )

    @contextmanager
    def opened(self) -> Iterator[Objects]:
        with locked_folder(self.folder) as lock:
            objects = Objects(self.folder, lock)
            objects.create(ignore_case=_ignores_case(self.workspace))
            yield objects


def key_of(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:20]


def _ignores_case(folder: Path) -> bool:
    """Where `a` and `A` are one file, a change of case must not look like a second file to delete."""
    with suppress(OSError):
        return (other := str(folder).swapcase()) != str(folder) and folder.samefile(other)
    return False
