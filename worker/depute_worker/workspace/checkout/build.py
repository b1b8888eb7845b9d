"""A job's private checkout: a local clone that holds the user's files as they are now."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from depute.errors import BadInput, Conflict
from depute_worker.process.locks import locked_folder
from depute_worker.workspace.checkout.clone import make_repository
from depute_worker.workspace.disk import explained, read_json, remove_tree, write_json
from depute_worker.workspace.files import Files
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.git.objects import FOLDER
from depute_worker.workspace.git.repository import Repository, top_of
from depute_worker.workspace.paths import covers, is_git_data, parents
from depute_worker.workspace.snapshot.ignores import belongs_to
from depute_worker.workspace.snapshot.shadow import Shadow, key_of

#: The name under which a checkout's shadow remembers how it began. No job id has a dot.
START = "checkout.start"


def create_checkout(
    root: Path,
    workspace: Path,
    destination: Path,
    *,
    copy: Sequence[str],
    patches: Sequence[Path] = (),
    progress: Callable[[str], None] = lambda message: None,
) -> Path:
    """Build the checkout unless it is there, and return the folder in it that stands for the workspace."""
    workspace, destination = workspace.resolve(), destination.resolve()
    with explained(f"make a checkout of {workspace}"):
        if not destination.exists():
            staging = destination.with_name(f".{destination.name}.building")
            with locked_folder(staging) as lock:
                try:
                    if not destination.exists():
                        draft = Git(staging / "draft", locks=(lock,))
                        _build(root, workspace, draft, copy, patches, progress)
                        draft.folder.rename(destination)
                finally:
                    remove_tree(staging)
        Shadow(root, destination).begin(START, progress)
        return destination / subfolder_of(destination)


def subfolder_of(checkout: Path) -> str:
    return str(read_json(_note(checkout)) or ".")


def _note(checkout: Path) -> Path:
    return checkout / ".git" / "depute-subfolder"


def _build(
    root: Path,
    workspace: Path,
    draft: Git,
    copy: Sequence[str],
    patches: Sequence[Path],
    progress: Callable[[str], None],
) -> None:
    top = top_of(workspace)
    repository = Repository.around(workspace)
    if repository and not belongs_to(repository, workspace):
        repository = None
    shadow = Shadow(root, top if repository else workspace, private=[draft.folder.parent])
    extras = list(_matching(workspace, copy, shadow))
    current = _current_files(shadow, f"checkout.{key_of(draft.folder)}", progress)

    remove_tree(draft.folder)
    # The workspace keeps its place below the top, so that a patch made in either fits the other.
    subfolder = workspace.relative_to(top)
    draft.folder.mkdir()
    make_repository(draft, repository)
    (draft.folder / subfolder).mkdir(parents=True, exist_ok=True)
    copy_files([*current, *extras], shadow.workspace, draft.folder / shadow.workspace.relative_to(top))
    write_json(_note(draft.folder), str(subfolder))
    _apply_patches(draft, shadow, patches)


def _current_files(shadow: Shadow, name: str, progress: Callable[[str], None]) -> list[str]:
    """All that a job in that folder would be measured on, and the files too large for it."""
    shadow.forget(name)  # A build that crashed may have left it.
    shadow.begin(name, progress)
    with shadow.opened() as objects:
        baseline = shadow.baseline(name)
        entries = objects.entries(baseline.tree)
    shadow.forget(name)
    return [*(path for path, entry in entries.items() if entry.mode != FOLDER), *baseline.skipped]


def _matching(workspace: Path, globs: Iterable[str], shadow: Shadow) -> Iterator[str]:
    files = Files(shadow.workspace)
    for glob in globs:
        pattern = PurePosixPath(glob)
        try:
            if pattern.is_absolute() or ".." in pattern.parts or not pattern.parts:
                raise ValueError("it must name files inside the workspace")
            matches = list(workspace.glob(glob))
        except ValueError as error:
            raise BadInput(f"Cannot copy {glob!r} into a worktree: {error}. Correct the pattern.") from error
        for match in matches:
            top = match.relative_to(shadow.workspace).as_posix()
            for path in map(os.path.normpath, files.below(top)):
                if files.kind(path) and not is_git_data(path) and not covers(shadow.private, path):
                    yield path


def copy_files(paths: Iterable[str], source: Path, target: Path) -> None:
    """Copy files and symlinks with their permissions. What is missing or unreadable is passed over."""
    wanted = set(paths)
    for folder in sorted({parent for path in wanted for parent in parents(path)}):
        (target / folder).mkdir(parents=True, exist_ok=True)
    for path in wanted:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if stat.S_IFMT(os.lstat(source / path).st_mode) in (stat.S_IFREG, stat.S_IFLNK):
                shutil.copy(source / path, target / path, follow_symlinks=False)


def _apply_patches(draft: Git, shadow: Shadow, patches: Sequence[Path]) -> None:
    patches = [patch.absolute() for patch in patches if patch.exists() and patch.stat().st_size]
    if not patches:
        return
    with shadow.opened() as objects:
        # The shadow's settings keep `.gitattributes` from converting line endings.
        git = objects.git.within(draft.folder)
        for patch in patches:
            attempt = git.run("apply", "--whitespace=nowarn", patch, accept=ANY_EXIT_CODE)
            if attempt.returncode and not _is_applied(git, patch):
                cause = attempt.stderr.decode(errors="backslashreplace").strip()[-500:]
                raise Conflict(
                    f"The changes of a job that this one depends on do not fit the current files:\n{cause}\n"
                    "Apply or merge that job's changes, then submit this job without depending on it."
                )


def _is_applied(git: Git, patch: Path) -> bool:
    return not git.run("apply", "--reverse", "--check", patch, accept=ANY_EXIT_CODE).returncode
