"""The little that a submission needs to know of the git repository around a workspace."""

import os
import subprocess
from pathlib import Path

from depute.errors import BadInput


def read_git_file(path: Path) -> str:
    """One of git's optional files. Like git, take one that cannot be read for empty."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def git_folder(top: Path) -> Path | None:
    """Where HEAD is, if `top` is the top of a repository. A git process would cost more than a submission."""
    folder = top / ".git"
    if os.path.isfile(folder):
        folder = top / read_git_file(folder).removeprefix("gitdir:").strip()
    return folder if os.path.isfile(folder / "HEAD") else None


def up_to_top(workspace: Path) -> list[Path]:
    """The workspace and the folders above it in its repository, nearest first."""
    folders = [workspace, *workspace.parents]
    top = next((index for index, folder in enumerate(folders) if git_folder(folder)), 0)
    return folders[: top + 1]


def current_branch(workspace: Path) -> str | None:
    folder = git_folder(up_to_top(workspace)[-1])
    head = read_git_file(folder / "HEAD").strip() if folder else ""
    if head.endswith("/.invalid"):  # A repository in the reftable format keeps HEAD elsewhere.
        head = f"ref: {ask_git(workspace, 'symbolic-ref', '--quiet', 'HEAD')}"
    branch = head.removeprefix("ref: refs/heads/")
    return branch if branch != head and branch.isprintable() else None


def commit_of(workspace: Path, name: str) -> str:
    if commit := ask_git(
        workspace, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"
    ):
        return commit
    raise BadInput(
        f"base: {name!r} is no commit or branch of {workspace}. See `git branch --all`.",
        code="no_such_base",
        name=name,
        workspace=workspace,
    )


def ask_git(folder: Path, *arguments: str) -> str:
    """Empty where git has no answer."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # Otherwise git would fetch a missing object, with a program that the repository names.
    env["GIT_ALLOW_PROTOCOL"] = ""
    # Named outright, the repository is read whoever owns it. The user has trusted the folder.
    command = ["git", f"--git-dir={git_folder(up_to_top(folder)[-1]) or os.devnull}", *arguments]
    return os.fsdecode(subprocess.run(command, env=env, capture_output=True).stdout).strip()
