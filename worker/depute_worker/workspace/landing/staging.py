"""The tree that `git add` would make of some edits, in a repository that holds only the edited files.

The cost of that does not grow with the project, as a checkout's does.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from depute_worker.workspace.checkout.git_data import borrow_repository
from depute_worker.workspace.disk import explained, remove_tree
from depute_worker.workspace.files import Edit, EditedMeanwhile, Files
from depute_worker.workspace.git.command import Git, WorkspaceError, join_fields
from depute_worker.workspace.git.objects import FOLDER, Entry, Objects, link, remove
from depute_worker.workspace.landing.branch import Branch
from depute_worker.workspace.paths import folders_above, is_ignore_file
from depute_worker.workspace.result.transaction import write_edits

_ATTRIBUTES = ".gitattributes"


def stage(folder: Path, lock: int, branch: Branch, tip: str, edits: Mapping[str, Edit]) -> str | None:
    """Make that repository in `folder`, under the `lock`, and return the tree.

    `None` unless it is `tip` with just these edits. A checkout then has to do it, or to say what is wrong.
    """
    if any(is_ignore_file(path) or Path(path).name == _ATTRIBUTES for path in edits):
        return None
    with suppress(WorkspaceError, EditedMeanwhile), explained(f"stage files in {folder}"):
        remove_tree(folder)
        repository = borrow_repository(folder, branch.repository, branch.ref, branch.env)
        objects = Objects(repository.git_dir, lock)
        git = branch.git_in(repository).having(GIT_ATTR_NOSYSTEM="0").holding(lock)
        needed = {*edits, _ATTRIBUTES, *(f"{above}/{_ATTRIBUTES}" for above in folders_above(edits))}
        _list_in_index(git, objects.entries(tip, needed), needed)
        if _has_filter(git, needed):
            return None
        git.run("checkout-index", "--all")
        write_edits(Files(folder, durable=False), edits)  # It refuses a file that is not as the edit expects.
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=join_fields(edits))
        staged = (link(path, entry) for path, entry in _in_index(git).items() if path in edits)
        base = git.line("rev-parse", f"{tip}^{{tree}}")
        tree = objects.write_tree(base, [*map(remove, edits), *staged])
        if objects.compare(base, tree).keys() == edits.keys():
            return tree
    return None


def _has_filter(git: Git, paths: set[str]) -> bool:
    """A filter is a program, which may need the project's other files, and the sandbox."""
    answers = git.fields("check-attr", "-z", "--stdin", "filter", stdin=join_fields(paths))
    return any(value not in ("unspecified", "unset") for value in answers[2::3])


def _list_in_index(git: Git, entries: Mapping[str, Entry], wanted: set[str]) -> None:
    records = (
        f"{mode} {oid}\t{path}" for path, (mode, oid) in entries.items() if path in wanted and mode != FOLDER
    )
    git.run("update-index", "-z", "--index-info", stdin=join_fields(records))


def _in_index(git: Git) -> dict[str, Entry]:
    records = (record.partition("\t") for record in git.fields("ls-files", "-z", "--stage"))
    return {path: Entry(*header.split()[:2]) for header, _, path in records}
