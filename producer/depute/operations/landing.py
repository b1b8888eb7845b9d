"""What must hold before anything is asked to land. It is looked at before any agent is paid."""

import shutil
from pathlib import Path

from depute.config.repository import ask_git, current_branch, git_folder, up_to_top
from depute.errors import BadInput


def require_landable(workspace: Path, onto: str | None, *, pr: bool) -> str:
    """Returns the branch: the one that was named, or else the current one."""
    if not git_folder(up_to_top(workspace)[-1]):
        raise BadInput(
            f"{workspace} is in no git repository, so nothing can land. Use `depute apply`.",
            code="no_repository",
        )
    branch = onto or current_branch(workspace)
    if not branch:
        raise BadInput(f"{workspace} is on no branch. Name the one to land on.", code="no_branch")
    if ask_git(workspace, "check-ref-format", "--branch", branch) != branch or branch.startswith("refs/"):
        raise BadInput(
            f"{branch!r} cannot be a branch's name. Give one such as night or fix/csv.",
            code="bad_branch_name",
            branch=branch,
        )
    if pr:
        _require_forge(workspace, branch)
    elif not _exists(workspace, f"refs/heads/{branch}"):
        _require_room(workspace, branch)
    return branch


def remote_of(workspace: Path, branch: str) -> str:
    """Where `git push` on the branch would go."""
    for key in (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote"):
        remote = ask_git(workspace, "config", key)
        if remote not in ("", "."):
            return remote
    return "origin"


def published(workspace: Path, branch: str) -> str:
    """The ref that has the branch as its remote last had it."""
    return f"refs/remotes/{remote_of(workspace, branch)}/{branch}"


def _exists(workspace: Path, ref: str) -> bool:
    return bool(ask_git(workspace, "rev-parse", "--quiet", "--verify", ref))


def _require_room(workspace: Path, branch: str) -> None:
    if not _exists(workspace, "HEAD"):
        raise BadInput(
            f"{workspace} has no commit to make {branch} from. Make a first commit.",
            code="no_first_commit",
            workspace=workspace,
            branch=branch,
        )
    theirs = published(workspace, branch)
    if ask_git(workspace, "rev-list", "-1", f"HEAD..{theirs}", "--"):
        short = theirs.removeprefix("refs/remotes/")
        raise BadInput(
            f"You have no branch {branch}, but {short} has commits that yours lacks. "
            f"To go on from those: git branch {branch} {short}. To start from yours: git branch {branch}",
            code="branch_only_remote",
            branch=branch,
            remote=short,
        )
    top = f"refs/heads/{branch.partition('/')[0]}"
    for other in ask_git(workspace, "for-each-ref", "--format=%(refname:lstrip=2)", top).split():
        if other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise BadInput(
                f"Git cannot make a branch {branch} beside {other}. Choose another name.",
                code="branch_name_clash",
                branch=branch,
                other=other,
            )


def _require_forge(workspace: Path, base: str) -> None:
    if not ask_git(workspace, "remote"):
        raise BadInput(
            f"{workspace} has no remote to push to. Add one with `git remote add`.", code="no_remote"
        )
    if not _exists(workspace, published(workspace, base)):
        remote = remote_of(workspace, base)
        raise BadInput(
            f"{remote} has no branch {base} for a pull request to go into. Push or fetch it first.",
            code="no_base",
            remote=remote,
            base=base,
        )
    if not shutil.which("gh"):
        raise BadInput(
            "A pull request needs GitHub's `gh`. Install it, and run `gh auth login`.", code="no_gh"
        )
