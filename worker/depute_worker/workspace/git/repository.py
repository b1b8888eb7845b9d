"""The user's own repository, which only landing writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute.config.repository import git_folder, read_git_file
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git


@dataclass(frozen=True)
class Repository:
    """Found by reading files, because a git process would be a good part of a small job's cost."""

    top: Path
    #: Holds HEAD and the index.
    git_dir: Path
    #: Holds refs and configuration. A linked worktree shares it with the main one.
    common_dir: Path

    @classmethod
    def around(cls, workspace: Path) -> Self | None:
        return next(filter(None, map(cls.at, (workspace, *workspace.parents))), None)

    @classmethod
    def at(cls, top: Path) -> Self | None:
        git_dir = git_folder(top)
        return cls(top, git_dir, git_dir / read_git_file(git_dir / "commondir").strip()) if git_dir else None

    @property
    def git(self) -> Git:
        return Git(self.top).within(self.top).having(GIT_DIR=self.git_dir, GIT_OPTIONAL_LOCKS="0")

    @property
    def has_reftable(self) -> bool:
        """If so, its refs are not files that can simply be read."""
        return (self.common_dir / "reftable").exists()

    def object_stores(self) -> list[Path]:
        """The folder of its objects, and those from which it borrows more."""
        stores = [(self.common_dir / "objects").resolve()]
        for store in stores:
            lines = read_git_file(store / "info" / "alternates").split("\n")
            others = ((store / line).resolve() for line in lines if line and not line.startswith("#"))
            stores.extend(other for other in others if other not in stores)
        return stores

    def refs_by_git(self, prefixes: Sequence[str]) -> dict[str, str]:
        """By full name. Git leaves out those that are broken, and follows symbolic ones."""
        listed = self.git.line("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def resolve(self, revision: str) -> str | None:
        """The commit that it names, if any."""
        question = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return self.git.line(*question, accept=(0, 1)) or None

    def leads_to(self, revision: str, commit: str) -> bool:
        """False too where either is missing."""
        return not self.git.run(
            "merge-base", "--is-ancestor", commit, revision, accept=ANY_EXIT_CODE
        ).returncode

    def head_file(self) -> str:
        """What `HEAD` holds, or would hold if refs were files: the branch's name, or else a commit."""
        if not self.has_reftable:
            return read_git_file(self.git_dir / "HEAD")
        branch = self.git.line("symbolic-ref", "--quiet", "HEAD", accept=(0, 1))
        return f"ref: {branch}\n" if branch else f"{self.head()}\n"

    def has_mark(self, name: str) -> bool:
        """One such as `CHERRY_PICK_HEAD`. With reftable, some of those are refs and the others files."""
        return (self.git_dir / name).exists() or (self.has_reftable and self.resolve(name) is not None)

    def head(self) -> str | None:
        """The commit that is checked out, if there is one yet."""
        head = read_git_file(self.git_dir / "HEAD").strip()
        if not head.startswith("ref: "):
            return head
        branch = head.removeprefix("ref: ")
        loose = read_git_file(self.common_dir / branch).strip()
        if loose.startswith("ref: ") or self.has_reftable:
            return self.git.line("rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1)) or None
        if loose:
            return loose
        before, found, _ = read_git_file(self.common_dir / "packed-refs").partition(f" {branch}\n")
        return before.rpartition("\n")[2] if found else None


def head_of(workspace: Path) -> str | None:
    repository = Repository.around(workspace)
    return repository.head() if repository else None


def top_of(workspace: Path) -> Path:
    """The folder from which `git apply`, run in the workspace, counts the paths of a patch."""
    repository = Repository.around(workspace)
    return repository.top if repository else workspace
