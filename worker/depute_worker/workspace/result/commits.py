"""What a job did to its git repository, and carrying its commits from one checkout to another."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from depute.causes import coded
from depute.config.repository import read_git_file
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.paths import as_unicode

MAX_LISTED_COMMITS = 200

_HEADS = "refs/heads/"
#: The other refs that a job may make, and what each kind is called.
_LABELS = {"refs/tags/": coded("the tag", code="tag"), "refs/notes/": coded("the notes", code="git_notes")}
_RECENT_LOG_BYTES = 2**16
_LEFT_DETACHED = re.compile(rb"\tcheckout: moving from ([0-9a-f]{40,}) to ")


class Commit(NamedTuple):
    id: str
    subject: str
    #: How many files it changed.
    files: int


class Refs(NamedTuple):
    """A repository at one moment."""

    head: str | None
    #: `None` where HEAD is detached.
    branch: str | None
    branches: dict[str, str]
    #: Oldest first.
    stashes: list[str]
    locks: list[str]
    #: The commits at which a detached HEAD was lately left.
    left: Sequence[str] = ()
    #: Tags and notes, by full name. Only of a checkout: in the user's repository, any fetch brings some.
    labels: Mapping[str, str] | None = None

    @classmethod
    def of(cls, folder: Path, *, labels: bool = False) -> Self | None:
        """Read from git's files, because a process would be a good part of a small job's cost."""
        if not (repository := Repository.around(folder)):
            return None
        head = repository.head_file().strip()
        branch = head.removeprefix(f"ref: {_HEADS}") if head.startswith(f"ref: {_HEADS}") else None
        branches = {name.removeprefix(_HEADS): tip for name, tip in _refs(repository, [_HEADS]).items()}
        locks = sorted(name for name in os.listdir(repository.git_dir) if name.endswith(".lock"))
        locks += [f"{_HEADS}{name}" for name in branches if name.endswith(".lock")]
        return cls(
            head=repository.head(),
            branch=branch,
            branches=_without_locks(branches),
            stashes=_stashes(repository),
            locks=locks,
            left=_left_detached(repository),
            labels=_without_locks(_refs(repository, list(_LABELS))) if labels else None,
        )

    @property
    def head_file(self) -> str:
        return f"ref: {_HEADS}{self.branch}\n" if self.branch else f"{self.head}\n"

    @property
    def tips(self) -> list[str]:
        return [tip for tip in (self.head, *self.branches.values(), *self.stashes) if tip]


def _left_detached(repository: Repository) -> list[str]:
    with suppress(OSError), (repository.git_dir / "logs/HEAD").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _RECENT_LOG_BYTES))
        return [commit.decode() for commit in _LEFT_DETACHED.findall(log.read())]
    return []


def _refs(repository: Repository, prefixes: Sequence[str]) -> dict[str, str]:
    if repository.has_reftable:
        return repository.refs_by_git(prefixes)
    found: dict[str, str] = {}
    common = repository.common_dir
    packed = read_git_file(common / "packed-refs")
    for prefix in prefixes:
        found |= {name: tip for tip, name in re.findall(rf"^(\w+) ({prefix}.*)$", packed, re.MULTILINE)}
        for folder, _, names in os.walk(common / prefix):
            for file in (Path(folder, name) for name in names):
                found[file.relative_to(common).as_posix()] = read_git_file(file).strip()
    return {name: tip for name, tip in found.items() if not tip.startswith("ref: ")}


def _without_locks(refs: dict[str, str]) -> dict[str, str]:
    return {name: tip for name, tip in refs.items() if not name.endswith(".lock")}


def _stashes(repository: Repository) -> list[str]:
    if repository.has_reftable:
        listed = repository.git.line("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
        return listed.split()[::-1]
    return re.findall(r"^\w+ (\w+) ", read_git_file(repository.common_dir / "logs/refs/stash"), re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class RepositoryChange:
    """False where nothing happened."""

    old_head: str | None = None
    new_head: str | None = None
    old_branch: str | None = None
    new_branch: str | None = None
    #: The new commits that HEAD leads to, oldest first.
    commits: list[Commit] = field(default_factory=list)
    #: The other branches that have new commits, and their tips.
    branches: dict[str, str] = field(default_factory=dict)
    stashes: list[str] = field(default_factory=list)
    #: Lock files that were left behind, relative to the git folder.
    locks: list[str] = field(default_factory=list)
    #: In a checkout, the other refs that were made or moved, by full name. That includes branches which have
    #: no commits of their own.
    refs: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.moved_head or self.branches or self.stashes or self.locks or self.refs)

    @property
    def moved_head(self) -> bool:
        return (self.old_head, self.old_branch) != (self.new_head, self.new_branch)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), commits=[Commit(*commit) for commit in stored["commits"]])

    @classmethod
    def since(cls, old: Refs | None, folder: Path) -> Self:
        new = old and Refs.of(folder, labels=old.labels is not None)
        repository = Repository.around(folder)
        if not old or not new or not repository or old == new:
            return cls()
        git, in_checkout = repository.git, old.labels is not None
        elsewhere = set() if in_checkout else _checked_out_elsewhere(repository)
        moved = {name: tip for name, tip in new.branches.items() if tip != old.branches.get(name)}
        for tip in set(new.left).difference(old.left):  # No branch leads to these, so each is given one.
            if _commits(git, tip, new.tips):
                moved[f"detached-{tip[:12]}"] = tip
        with_work = {
            name: tip
            for name, tip in moved.items()
            if name not in elsewhere and _commits(git, tip, [*old.tips, new.head or old.head or tip])
        }
        refs = {}
        if old.labels is not None and new.labels is not None:
            refs = {name: tip for name, tip in new.labels.items() if tip != old.labels.get(name)}
            refs |= {_HEADS + name: moved[name] for name in moved.keys() - with_work.keys() - {new.branch}}
        return cls(
            old_head=old.head,
            new_head=new.head,
            old_branch=old.branch,
            new_branch=new.branch,
            commits=_commits(git, new.head, old.tips) if new.head and new.head != old.head else [],
            branches=with_work,
            stashes=[stash for stash in new.stashes if stash not in old.stashes],
            locks=[lock for lock in new.locks if lock not in old.locks],
            refs=refs,
        )

    @property
    def tips(self) -> list[str]:
        """What leads to all of the job's commits and tags."""
        head = [self.new_head] if self.new_head and self.moved_head else []
        return [*head, *self.branches.values(), *self.stashes, *self.refs.values()]

    @property
    def labels(self) -> list[str]:
        """Its tags and notes, as people call them."""
        return [
            coded("{kind} {name}", code="ref", kind=kind, name=as_unicode(name.removeprefix(prefix)))
            for name in sorted(self.refs)
            for prefix, kind in _LABELS.items()
            if name.startswith(prefix)
        ]

    def side_work(self) -> Iterator[str]:
        """What is in no file, and not among the commits of HEAD."""
        yield from (
            coded("the branch {name}", code="branch", name=as_unicode(name)) for name in self.branches
        )
        yield from self.labels
        if self.stashes:
            yield coded("a stash", code="stash")


def _checked_out_elsewhere(repository: Repository) -> set[str]:
    """Branches on which a person may be working meanwhile, in the repository's other worktrees."""
    folders = {
        folder.resolve() for folder in (repository.common_dir, *repository.common_dir.glob("worktrees/*"))
    }
    others = [folder for folder in folders - {repository.git_dir.resolve()} if (folder / "HEAD").exists()]
    heads = (replace(repository, git_dir=folder).head_file() for folder in others)
    return {head.strip().removeprefix(f"ref: {_HEADS}") for head in heads}


def _revisions(tips: list[str], known: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in [*tips, *(f"^{tip}" for tip in known)]).encode()


def _commits(git: Git, tip: str, known: list[str]) -> list[Commit]:
    """A repository that the job has broken has none to name."""
    log = git.run(
        *("log", "--ignore-missing", f"--max-count={MAX_LISTED_COMMITS}", "--topo-order", "--reverse"),
        *("--no-show-signature", "--no-renames", "--name-only", "--format=%x00%H %s", "--stdin"),
        stdin=_revisions([tip], known),
        accept=ANY_EXIT_CODE,
    )
    commits = []
    for record in log.stdout.decode(errors="replace").split("\0")[1:]:
        header, *files = filter(None, record.split("\n"))
        commit, _, subject = header.partition(" ")
        commits.append(Commit(commit, subject, len(files)))
    return commits


def pack_commits(folder: Path, change: RepositoryChange, old: Refs, pack: IO[bytes]) -> None:
    repository = Repository.around(folder)
    assert repository
    known = _present(repository.git, old.tips)
    repository.git.run(
        "pack-objects", "--quiet", "--revs", "--stdout", stdin=_revisions(change.tips, known), stdout=pack
    )


def _present(git: Git, commits: list[str]) -> list[str]:
    return git.line(
        "rev-list", "--ignore-missing", "--no-walk", "--stdin", stdin=_revisions(commits, [])
    ).split()


def restore_commits(folder: Path, change: RepositoryChange, pack: bytes, job: str) -> None:
    """Give a checkout a turn's commits, refs and stashes. Its files stay as they are."""
    if not (repository := Repository.around(folder)):
        return
    git = repository.git.having(GIT_COMMITTER_NAME="depute", GIT_COMMITTER_EMAIL="depute@localhost")
    git.run("index-pack", "--stdin", stdin=pack)
    # The commits that these build on may have been rewritten and pruned since.
    if git.run("rev-list", "--quiet", *change.tips, "--not", "--all", accept=ANY_EXIT_CODE).returncode:
        return
    now = Refs.of(folder)
    assert now
    branch = _restore_head(git, change, now, job)
    _restore_branches(git, change, now, branch, job)
    for name, tip in change.refs.items():
        if name != f"{_HEADS}{branch}":  # Git refuses `a/b` if the user has made an `a` since.
            git.run("update-ref", name, tip, accept=ANY_EXIT_CODE)
    for stash in change.stashes:
        if stash not in now.stashes:
            git.run("stash", "store", "--message", f"Job {job}", stash)


def _restore_head(git: Git, change: RepositoryChange, now: Refs, job: str) -> str | None:
    """If HEAD has moved since, the turn's commits get a branch. Returns the branch that is checked out."""
    if not (change.new_head and change.moved_head):
        return now.branch
    if now.head == change.old_head:
        return _move_head(git, change, now)
    if change.commits and not (now.head and _leads_to(git, now.head, change.new_head)):
        git.run("update-ref", f"{_HEADS}depute/{job}", change.new_head)
    return now.branch


def _restore_branches(
    git: Git, change: RepositoryChange, now: Refs, checked_out: str | None, job: str
) -> None:
    """A branch that is checked out or has diverged stays, and the turn's tip gets a name of its own."""
    for name, tip in change.branches.items():
        if name not in now.branches or (name != checked_out and _leads_to(git, tip, now.branches[name])):
            git.run("update-ref", f"{_HEADS}{name}", tip)
        elif not _leads_to(git, now.branches[name], tip):
            git.run("update-ref", f"{_HEADS}depute/{job}-{name.replace('/', '-')}", tip)


def _move_head(git: Git, change: RepositoryChange, now: Refs) -> str | None:
    """From where the turn found it to where it left it. Returns the branch that is then checked out."""
    assert change.new_head
    branch = now.branch if change.new_branch == change.old_branch else change.new_branch
    if branch != now.branch:
        git.run("update-ref", "--no-deref", "HEAD", change.new_head)
    if branch != now.branch and branch:
        taken = git.run("update-ref", f"{_HEADS}{branch}", change.new_head, accept=ANY_EXIT_CODE).returncode
        if not taken:
            git.run("symbolic-ref", "HEAD", f"{_HEADS}{branch}")
    with tempfile.TemporaryDirectory() as empty:  # With no files to look at, git runs no filter.
        git.within(Path(empty)).run("reset", "--quiet", "--mixed", "--no-refresh", change.new_head)
    return branch


def _leads_to(git: Git, tip: str, ancestor: str) -> bool:
    return not git.run("merge-base", "--is-ancestor", ancestor, tip, accept=(0, 1)).returncode
