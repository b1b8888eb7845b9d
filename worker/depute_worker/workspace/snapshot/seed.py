"""A head start for a folder's first snapshot: the tree of HEAD, with the repository's own objects."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from depute_worker.workspace.disk import statuses
from depute_worker.workspace.git.command import WorkspaceError, join_fields
from depute_worker.workspace.git.objects import EMPTY_TREE, Objects, remove
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.snapshot import capture

#: Files that git converts, if at all, only in ways that change their size.
_UNFILTERED = ":(attr:!filter !working-tree-encoding)"


def seed(objects: Objects, workspace: Path) -> str:
    """A tree that is probably much like the workspace, or else the empty one.

    It is only a guess: the scan that follows reads every file that differs from it.
    """
    repository = Repository.around(workspace)
    head = repository.head() if repository else None
    if not repository or not head or len(head) != len(EMPTY_TREE):
        return EMPTY_TREE
    subfolder = "/".join(workspace.relative_to(repository.top).parts)
    try:
        for store in repository.object_stores():
            objects.share(store)
        tree = objects.git.line("rev-parse", "--verify", f"{head}:{subfolder}")
        if not subfolder and (repository.git_dir / "index").exists():
            _borrow_file_times(objects, repository)
        return objects.write_small_tree(tree, map(remove, _unlike(objects, tree, workspace)))
    except (OSError, WorkspaceError):  # Such as another file system, or a folder that HEAD lacks.
        objects.index.unlink(missing_ok=True)
        return EMPTY_TREE


def _unlike(objects: Objects, tree: str, workspace: Path) -> Iterator[str]:
    """Submodules, objects that a partial clone lacks, and files that are too large or of another size."""
    stored = {}
    for record in objects.git.fields("ls-tree", "-r", "-l", "-z", tree):
        header, _, path = record.partition("\t")
        stored[path] = header.rpartition(" ")[2]
    sizes = {path: status.st_size for path, status in statuses(workspace, stored)}
    for path, size in stored.items():
        if size != str(sizes.get(path)) or sizes[path] > capture.MAX_FILE_BYTES:
            yield path


def _borrow_file_times(objects: Objects, repository: Repository) -> None:
    """Start from a copy of the repository's index, so that the scan need not hash every file.

    It cannot be believed about filtered files, nor about those that git was told to overlook.
    """
    shutil.copy2(repository.git_dir / "index", objects.index)  # Its own time says which entries are too new.
    git = repository.git.having(GIT_INDEX_FILE=objects.index)
    listed = set(git.fields("ls-files", "-z", "-v"))
    plain = {record for record in git.fields("ls-files", "-z", "-v", _UNFILTERED) if record.startswith("H ")}
    if listed != plain:
        doubtful = join_fields(record[2:] for record in listed - plain)
        objects.git.within(repository.top).run(
            "update-index", "--force-remove", "-z", "--stdin", stdin=doubtful
        )
