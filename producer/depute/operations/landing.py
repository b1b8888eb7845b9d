"""What must hold before anything is asked to land. It is looked at before any agent is paid."""

import shutil
from pathlib import Path

from depute.config.repository import ask_git, current_branch, git_folder, up_to_top
from depute.errors import BadInput


def require_landable(workspace: Path, onto: str | None, *, pr: bool) -> str:
    """Returns the branch: the one that was named, or else the current one."""
    if not git_folder(up_to_top(workspace)[-1]):
        raise BadInput(f"{workspace} is in no git repository, so nothing can land. Use `depute apply`.")
    branch = onto or current_branch(workspace)
    if not branch:
        raise BadInput(f"{workspace} is on no branch. Name the one to land on.")
    if ask_git(workspace, "check-ref-format", "--branch", branch) != branch or branch.startswith("refs/"):
        raise BadInput(f"{branch!r} cannot be a branch's name. Give one such as night or fix/csv.")
    exists = ask_git(workspace, "rev-parse", "--quiet", "--verify", f"refs/heads/{branch}")
    if not exists:
        _require_room(workspace, branch)
    if pr:
        _require_forge(workspace, branch, bool(exists))
    return branch


def _require_room(workspace: Path, branch: str) -> None:
    if not ask_git(workspace, "rev-parse", "--quiet", "--verify", "HEAD"):
        raise BadInput(f"{workspace} has no commit to make {branch} from. Make a first commit.")
    top = f"refs/heads/{branch.partition('/')[0]}"
    for other in ask_git(workspace, "for-each-ref", "--format=%(refname:lstrip=2)", top).split():
        if other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise BadInput(f"Git cannot make a branch {branch} beside {other}. Choose another name.")


def _require_forge(workspace: Path, base: str, exists: bool) -> None:
    if not exists:
        raise BadInput(f"There is no branch {base} for a pull request to go into. See `git branch`.")
    if not ask_git(workspace, "remote"):
        raise BadInput(f"{workspace} has no remote to push to. Add one with `git remote add`.")
    if not shutil.which("gh"):
        raise BadInput("A pull request needs GitHub's `gh`. Install it, and run `gh auth login`.")
