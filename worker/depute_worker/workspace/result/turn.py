"""A turn's record: all that one job changed, in one file that needs no shadow, checkout or repository.

It is a zip archive of `turn.json`, each version of each file under its git object id, and, for a job that
ran in a checkout, a `commits.pack` for each repository. A job that changed nothing has no record.
"""

import io
import json
import os
import shutil
import zipfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self
from urllib.parse import quote

from depute.causes import cause_of, coded, with_cause
from depute.config.home import TURN_RECORD
from depute.formats.files import sync, sync_folder
from depute.outcome import Change
from depute_worker.workspace.files import Edit, File
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.paths import as_unicode, is_git_data
from depute_worker.workspace.result.commits import RepositoryChange

RECORD, PATCH = TURN_RECORD, "turn.patch"
COMMITS = "commits.pack"
#: Beside the record, the folder with copies of what a check left in a checkout.
BY_PRODUCTS = "by-products"
_INDEX, _PARTIAL_CAUSE = "turn.json", "partial_cause"
_SMALL_BYTES = 2**18
#: Setting up the compressor costs more than it saves on so little.
_TINY_BYTES = 2**12


class Version(NamedTuple):
    mode: str
    oid: str
    #: All the permission bits, where they matter.
    permissions: int | None = None


@dataclass(frozen=True, kw_only=True)
class TurnRecord:
    #: The job's folder, which is named by its id.
    folder: Path
    #: Whether the job ran in a checkout, where nobody else was editing.
    private: bool = False
    #: The commit that was checked out when it began.
    head: str | None = None
    #: What `git apply` expects in front of every path.
    prefix: str = ""
    #: All of the below, as people are shown it.
    changes: list[Change] = field(default_factory=list)
    #: Each changed path's old and new version.
    files: dict[str, tuple[Version | None, Version | None]] = field(default_factory=dict)
    #: Pairs of an old path and a new.
    renames: list[list[str]] = field(default_factory=list)
    #: Of the folders above those paths: as the job left each, or as it found one that is gone.
    folder_permissions: dict[str, int] = field(default_factory=dict)
    #: Whether it may have moved a file that git filters, as LFS does. A patch must not call that a rename,
    #: which `git apply` makes unchecked, of the filtered content.
    removes_filtered: bool = False
    #: Ignored files that the job made in its checkout, and that are kept.
    ignored: dict[str, Version] = field(default_factory=dict)
    #: Those of them that it committed all the same, with `git add --force`.
    forced: list[str] = field(default_factory=list)
    #: Files and folders that changed, and whose content is not here.
    unstored: list[str] = field(default_factory=list)
    #: Those of them that hold more ignored output than is kept, or commits. Only the checkout has that.
    overflow: list[str] = field(default_factory=list)
    #: Why the record lacks more than ignored files.
    partial: str | None = None
    #: The files that changed in the rest of a subfolder's repository, from its top. They are in no result.
    outside: list[str] = field(default_factory=list)
    #: What lay in the folder that only a check had written. That is in no result either.
    by_products: list[str] = field(default_factory=list)
    repository: RepositoryChange = field(default_factory=RepositoryChange)
    #: The submodules and nested repositories in which something happened, by path.
    submodules: dict[str, RepositoryChange] = field(default_factory=dict)

    @property
    def job(self) -> str:
        return self.folder.name

    @property
    def patch(self) -> Path:
        """Its own changes, as `git apply` takes them. There is no file where there are none."""
        return self.folder / PATCH

    @cached_property
    def outside_record(self) -> "TurnRecord | None":
        """What is stored of the `outside` changes of a job in place."""
        return TurnRecord.read(outside_folder(self.folder))

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.partial or self.outside or self.repository or self.submodules)

    @property
    def is_work(self) -> bool:
        """Whether it holds anything that a person could want to keep."""
        return bool(self.changes or self.partial or self.side_work)

    @property
    def side_work(self) -> list[str]:
        """What it left in git's data that no apply or landing brings along."""
        return [
            *self.repository.side_work(),
            *(coded("commits in {path}", code="commits_in", path=path) for path in self.submodules_with_work),
            *(
                coded("the ignored file {path}", code="ignored_file", path=as_unicode(path))
                for path in self.forced
            ),
        ]

    @property
    def submodules_with_work(self) -> list[str]:
        changes = self.submodules.items()
        changed = [path for path, change in changes if change.commits or any(change.side_work())]
        ignored = [os.path.dirname(path) for path in self.overflow if is_git_data(path)]
        return [as_unicode(path) for path in (*changed, *ignored)]

    def packed(self) -> dict[str, RepositoryChange]:
        """The repositories whose commits it holds, by path. Its own has the empty one."""
        changes = {"": self.repository, **self.submodules} if self.private else {}
        return {path: change for path, change in changes.items() if change.tips}

    def edit(self, path: str) -> Edit:
        old, new = self.files[path]
        return Edit(old and self.file(old), new and self.file(new))

    def file(self, version: Version) -> File:
        return File(version.mode, self.member(version.oid), version.permissions)

    def member(self, name: str) -> bytes:
        try:
            return self._archive.read(name)
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise WorkspaceError(
                f"The record of job {self.job} in {self.folder} is damaged ({error}). "
                f"Its patch may be whole: depute diff {self.job}",
                code="turn_damaged",
                job=self.job,
                folder=self.folder,
                error=error,
            ) from error

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        """A small one is read whole, since a long conversation would use up the file descriptors."""
        record = self.folder / RECORD
        return zipfile.ZipFile(
            io.BytesIO(record.read_bytes()) if record.stat().st_size < _SMALL_BYTES else record
        )

    @classmethod
    def read(cls, job_folder: Path) -> Self | None:
        if not os.path.exists(job_folder / RECORD):
            return None
        stored = json.loads(cls(folder=job_folder).member(_INDEX))
        submodules = stored.get("submodules", {})
        parsed = {
            "changes": [Change.model_validate(change) for change in stored["changes"]],
            "files": {path: (_version(old), _version(new)) for path, (old, new) in stored["files"].items()},
            "ignored": {path: Version(*version) for path, version in stored["ignored"].items()},
            "repository": RepositoryChange.from_json(stored["repository"]),
            "submodules": {path: RepositoryChange.from_json(change) for path, change in submodules.items()},
        }
        if cause := stored.pop(_PARTIAL_CAUSE, None):
            parsed["partial"] = with_cause(stored["partial"], cause)
        return cls(folder=job_folder, **stored | parsed)

    def save(self, members: Iterable[tuple[str, bytes | IO[bytes]]]) -> None:
        """Replace the job's record at one stroke. `members` are the versions' contents, and the commits."""
        record, draft = self.folder / RECORD, self.folder / f"{RECORD}.draft"
        if self.is_empty:
            record.unlink(missing_ok=True)
            return
        index = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "folder"}
        index |= {"changes": [c.model_dump() for c in self.changes], "repository": asdict(self.repository)}
        index["submodules"] = {path: asdict(change) for path, change in self.submodules.items()}
        if self.partial:
            index[_PARTIAL_CAUSE] = cause_of(self.partial)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                _add(archive, _INDEX, json.dumps(index).encode())
                for name, content in members:
                    _add(archive, name, content)
            file.flush()
            sync(file.fileno())
        draft.replace(record)
        sync_folder(self.folder)


def outside_folder(job_folder: Path) -> Path:
    """A record takes its job's id from its folder's name."""
    return job_folder / "outside" / job_folder.name


def pack_name(repository: str) -> str:
    """The member with the commits of the repository at this path."""
    return f"{quote(os.fsencode(repository))}/{COMMITS}" if repository else COMMITS


def _add(archive: zipfile.ZipFile, name: str, content: bytes | IO[bytes]) -> None:
    if isinstance(content, bytes):
        archive.writestr(name, content, zipfile.ZIP_STORED if len(content) < _TINY_BYTES else None)
        return
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(content, member)


def _version(stored: list[Any] | None) -> Version | None:
    return Version(*stored) if stored else None
