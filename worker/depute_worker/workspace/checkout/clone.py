"""The git repository of a checkout: the user's history and branches, with no way back to them."""

import os
from pathlib import Path

from depute_worker.workspace.disk import read_json, write_json
from depute_worker.workspace.git.command import Git, WorkspaceError, join_fields
from depute_worker.workspace.git.repository import Repository, read_text


def make_repository(draft: Git, repository: Repository | None) -> None:
    """Fill in `.git`, and no other file."""
    if repository and _clone(draft, repository):
        _keep_branches(draft)
        draft.run("remote", "remove", "origin")
        if repository.head():
            draft.run("read-tree", "HEAD")
            _keep_sparseness(draft, repository)
    else:  # Without a repository of its own, the agent's git would look for one further up.
        draft.run("init", "--quiet", "--template=", "--initial-branch=main")
    if repository:
        _copy_info(repository.common_dir, draft, "exclude")
    draft.run("config", "core.hooksPath", os.devnull)


def inherited_tips(checkout: Path) -> list[str]:
    """The commits at which the user's branches stood. What they lead to is not the agent's work."""
    return list(read_json(_tips_note(checkout)) or [])


def _tips_note(checkout: Path) -> Path:
    return checkout / ".git" / "depute-tips"


def _clone(draft: Git, repository: Repository) -> bool:
    """False for a partial clone that lacks objects which git insists on, as a shallow one does."""
    # The user has trusted the folder, whoever owns it. Only a file's word reaches `upload-pack`.
    consent = draft.folder.with_name("config")
    consent.write_text("[safe]\ndirectory = *\n")
    # Fetching what is missing would write to the user's repository.
    cloning = draft.having(GIT_CONFIG_GLOBAL=consent, GIT_NO_LAZY_FETCH="1")
    try:
        cloning.run("clone", "--quiet", "--no-checkout", "--template=", "--", repository.top, ".")
    except WorkspaceError:
        if any(repository.common_dir.glob("objects/pack/*.promisor")):
            return False
        raise
    return True


def _keep_branches(draft: Git) -> None:
    """A clone holds all but the current branch under its remote, and they would go with it."""
    listed = draft.line("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/remotes/origin")
    tips = dict(line.split(" ") for line in listed.split("\n") if line)
    tips.pop("HEAD", None)
    updates = "".join(f"update refs/heads/{name} {tip}\n" for name, tip in tips.items())
    draft.run("update-ref", "--stdin", stdin=os.fsencode(updates))
    write_json(_tips_note(draft.folder), sorted(set(tips.values())))


def _keep_sparseness(draft: Git, repository: Repository) -> None:
    """Files outside a sparse checkout are not copied, and must not look deleted."""
    settings = {
        name: repository.git.line("config", "--type=bool", "--default=false", name)
        for name in ("core.sparseCheckout", "core.sparseCheckoutCone")
    }
    if settings["core.sparseCheckout"] != "true":
        return
    absent = {line[2:] for line in repository.git.fields("ls-files", "-z", "-t") if line.startswith("S ")}
    absent.intersection_update(draft.fields("ls-files", "-z"))
    draft.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=join_fields(absent))
    _copy_info(repository.git_dir, draft, "sparse-checkout")
    for name, value in settings.items():
        draft.run("config", name, value)


def _copy_info(git_dir: Path, draft: Git, name: str) -> None:
    copy = draft.folder / ".git" / "info" / name
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(os.fsencode(read_text(git_dir / "info" / name)))
