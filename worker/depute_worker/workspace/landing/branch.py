"""A branch of the user's repository, and the one place where depute moves one."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from depute.causes import cause_of, coded
from depute.config.repository import read_git_file
from depute.errors import Conflict, DeputeError
from depute.formats.files import sync, write_whole
from depute.formats.locks import wait_for_lock
from depute.outcome import NotLanded, NotLandedReason
from depute_worker.workspace.disk import stamp
from depute_worker.workspace.git.command import Git, WorkspaceError, config_variables
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.paths import as_unicode, listing

#: What git leaves in a folder's git data while a person is in the middle of something.
_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
#: These name the branch to which git will return, since HEAD is detached meanwhile.
_AWAY = {"rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", "BISECT_START": "bisect"}
_TABLES_LOCK = "reftable/tables.list.lock"
_NAMED_PATHS = 100
YOUR_FILES = coded("your files", code="your_files")
#: A `git commit`, or an editor's `git status`, may have the branch or the index for a moment.
LOCK_SECONDS = 3


class CannotLand(Conflict):
    """The branch has not moved."""

    def __init__(
        self, reason: NotLandedReason, text: str, paths: Iterable[str] = (), output: str = ""
    ) -> None:
        super().__init__(text)
        named = sorted(map(as_unicode, paths))[:_NAMED_PATHS]
        self.why = NotLanded(
            reason=reason, text=as_unicode(text), cause=cause_of(text), paths=named, output=output
        )

    @staticmethod
    def why_of(error: DeputeError) -> NotLanded:
        """Of any error that has stopped a landing."""
        if isinstance(error, CannotLand):
            return error.why
        return CannotLand(NotLandedReason.ERROR, str(error)).why


def conflict_with(place: str, paths: Collection[str]) -> CannotLand:
    return CannotLand(
        NotLandedReason.CONFLICT,
        coded("It conflicts with {place} in {paths}.", code="conflicts", place=place, paths=listing(paths)),
        paths,
    )


def builds_on_uncommitted(paths: Collection[str]) -> CannotLand:
    text = coded(
        "It builds on your uncommitted work in {paths}. Commit that first, or apply it.",
        code="builds_on_uncommitted",
        paths=listing(paths),
    )
    return CannotLand(NotLandedReason.UNCOMMITTED_WORK, text, paths)


class BranchMoved(Exception):
    """Somebody else was first."""


@dataclass(frozen=True)
class Branch:
    repository: Repository
    name: str
    #: Says where the user's git settings are.
    env: Mapping[str, str]

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    @property
    def git(self) -> Git:
        return self.git_in(self.repository)

    def git_in(self, repository: Repository) -> Git:
        return repository.git.as_user(self.env).having(PATH=self.env.get("PATH", os.defpath))

    def tip(self) -> str | None:
        """`None` where there is no such branch yet."""
        return self.repository.resolve(self.ref)

    def note_origin(self, revision: str) -> None:
        """Remember the branch that this one is made from. Git drops the note when it deletes this one."""
        name = self.git.line("rev-parse", "--symbolic-full-name", revision)
        if name.startswith("refs/heads/"):
            self.git.run("config", self._origin_setting, name)

    def merged_into(self) -> str | None:
        """The tip of the branch that depute made this one from, if that has all of this one's commits."""
        origin = self.git.line("config", "--default", "", self._origin_setting)
        is_merged = origin and self.repository.leads_to(origin, self.ref)
        return self.repository.resolve(origin) if is_merged else None

    @property
    def _origin_setting(self) -> str:
        return f"branch.{self.name}.deputeOrigin"

    def is_in_use(self) -> bool:
        try:
            return self.checked_out_in() is not None
        except CannotLand:
            return True

    def has(self, commit: str | None) -> bool:
        return commit is not None and self.repository.leads_to(self.ref, commit)

    def subject_of(self, commit: str) -> str:
        return as_unicode(self.git.line("log", "-1", "--no-show-signature", "--format=%s", commit, "--"))

    def paths_in(self, commit: str) -> list[str]:
        """The files that a commit changed."""
        return self.git.fields("diff-tree", "-r", "-z", "--name-only", f"{commit}^", commit)

    def checked_out_in(self) -> Repository | None:
        """The user's folder, or linked worktree, whose files have to follow the branch."""
        found = None
        for each in _working_copies(self.repository):
            is_on_it = each.head_file().strip() == f"ref: {self.ref}"
            marks = [what for name, what in _UNDER_WAY.items() if is_on_it and each.has_mark(name)]
            for name, what in _AWAY.items():
                if read_git_file(each.git_dir / name).strip() in (self.ref, self.name):
                    marks.append(what)
            if marks:
                text = coded(
                    "A {operation} of {branch} is under way in {folder}. Finish or abort it first.",
                    code="git_under_way",
                    operation=marks[0],
                    branch=self.name,
                    folder=each.top,
                )
                raise CannotLand(NotLandedReason.BUSY, text)
            found = found or (each if is_on_it else None)
        return found

    def fetch(self, checkout: Path, commit: str, parent: str, contents: Iterable[bytes]) -> None:
        """Copy a commit's objects from a checkout. `contents` are its new files, which LFS may keep apart."""
        wanted = f"{commit}\n^{parent}\n".encode()
        with Git(checkout).reading("pack-objects", "--quiet", "--revs", "--stdout", stdin=wanted) as pack:
            self.git.feed("unpack-objects", "-q", chunks=iter(lambda: pack.read(2**20), b""))
        if (checkout / ".git/lfs/objects").is_dir():
            self._fetch_lfs_objects(checkout / ".git/lfs/objects", contents)

    def _fetch_lfs_objects(self, source: Path, contents: Iterable[bytes]) -> None:
        storage = self.git.line("config", "--default", "lfs", "lfs.storage")
        store = self.repository.common_dir / storage / "objects"
        for data in contents:
            oid = hashlib.sha256(data).hexdigest()
            place = Path(oid[:2], oid[2:4], oid)
            if (source / place).exists() and not (store / place).exists():
                (store / place).parent.mkdir(parents=True, exist_ok=True)
                write_whole(store / place, data)

    @contextmanager
    def moving(
        self, old: str | None, new: str, reason: str, where: Repository | None, note: Path
    ) -> Iterator[None]:
        """Lock the branch if it is still at `old`, and move it once the block has passed.

        If this process dies, git's input ends, and it lets go with nothing changed. If git dies too,
        as in a power cut, the repository's `note` tells the next move which locks are left from this one.
        """
        wait = str(LOCK_SECONDS * 1000)
        git = self.git_in(where or self.repository).having(
            **config_variables({"core.filesRefLockTimeout": wait, "reftable.lockTimeout": wait})
        )
        locks = self._locks(where)
        change = f"update {self.ref} {new} {old}" if old else f"create {self.ref} {new}"
        with (
            _noting(note, new, locks) as file,
            git.holding(file.fileno()).talking("update-ref", "-m", f"depute: {reason}", "--stdin") as ask,
        ):
            try:
                ask("start")
                ask(f"{change}\nprepare")
            except WorkspaceError:
                if self.tip() != old:
                    raise BranchMoved from None
                raise
            if self.repository.has_reftable:
                _write_note(file, _mark_of(locks[0]), locks)
            yield
            ask("commit")

    def _locks(self, where: Repository | None) -> list[Path]:
        """Those that git takes to move it: its own, and then HEAD's where it is checked out."""
        own, heads = [_TABLES_LOCK] * 2 if self.repository.has_reftable else [f"{self.ref}.lock", "HEAD.lock"]
        return [self.repository.common_dir / own, *([where.git_dir / heads] if where else [])]


def _mark_of(lock: Path) -> str:
    """What tells whose lock it is. Git writes the new commit into a branch's, but leaves reftable's empty."""
    return read_git_file(lock).strip() or stamp(lock)


def _write_note(file: BinaryIO, mark: str, locks: list[Path]) -> None:
    file.truncate(0)
    file.write(json.dumps([mark, [str(lock) for lock in locks]]).encode())
    file.flush()
    sync(file.fileno())


@contextmanager
def _noting(note: Path, mark: str, locks: list[Path]) -> Iterator[BinaryIO]:
    """Yields a lock on the note for git to inherit, so whoever gets it knows that the last git is gone."""
    with wait_for_lock(note) as file:
        with suppress(ValueError):  # No move was under way.
            last_mark, left = json.loads(note.read_bytes())
            if _mark_of(Path(left[0])) == last_mark:
                for lock in reversed(left):
                    Path(lock).unlink(missing_ok=True)
        _write_note(file, mark, locks)
        yield file
        file.truncate(0)


def _working_copies(repository: Repository) -> Iterator[Repository]:
    common = repository.common_dir.resolve()
    linked = (note.parent / read_git_file(note).strip() for note in common.glob("worktrees/*/gitdir"))
    for top in dict.fromkeys([repository.top, common.parent, *(link.resolve().parent for link in linked)]):
        each = Repository.at(top)
        # A repository with no index is bare, and has no files.
        if each and each.common_dir.resolve() == common and (each.git_dir / "index").exists():
            yield each
