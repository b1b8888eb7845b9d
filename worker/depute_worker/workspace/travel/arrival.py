"""Taking in a turn record that another machine has made. Nothing in it is believed before it is checked."""

import os
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from depute.causes import coded
from depute.errors import Conflict
from depute.formats.files import sync, write_whole
from depute.formats.locks import locked_folder
from depute_worker.workspace.disk import explained, remove_tree
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.git.objects import EXECUTABLE, REGULAR, SYMLINK
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.paths import among, inside, listing
from depute_worker.workspace.result.turn import RECORD, TurnRecord, Version

#: Of one turn, unpacked.
MAX_RECORD_BYTES = 2**30

#: Marks a job's folder as a copy, and as whole. It is there even where the job has no record.
_ARRIVED = "arrived"
#: Always the same, so that the next try writes over what a killed one has left.
_ARRIVING = "arriving"
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
#: macOS leaves these out of a name when it compares two.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
#: `.git`, in every spelling that some file system takes for it.
_GIT_DATA = re.compile(r"(\.git|git~1)[. ]*([:\\].*)?", re.IGNORECASE | re.DOTALL)


def has_arrived(job_folder: Path) -> bool:
    return (job_folder / _ARRIVED).exists()


def take_in(job_folder: Path, pieces: Iterable[bytes], *, has_changes: bool = True) -> None:
    """Store the record that the pieces make up. Only a job that has changed nothing may have none."""
    job = job_folder.name
    draft = job_folder / _ARRIVING / RECORD
    with explained(f"store the result of job {job}"), locked_folder(job_folder):
        if has_arrived(job_folder):
            return
        draft.parent.mkdir(exist_ok=True)
        try:
            _write(job, draft, pieces)
            if draft.stat().st_size:
                _require_sound(job, draft)
                draft.replace(job_folder / RECORD)
            elif has_changes:
                raise Conflict(
                    f"The machine of job {job} no longer has its result. Restore runs/{job} in its data"
                    f" folder, or see whether the patch is left: depute diff {job}",
                    code="result_gone",
                    job=job,
                )
        finally:
            remove_tree(draft.parent)
        write_whole(job_folder / _ARRIVED, b"")


def _write(job: str, draft: Path, pieces: Iterable[bytes]) -> None:
    with draft.open("wb") as file:
        for piece in pieces:
            file.write(piece)
            _require_small(job, file.tell())
        file.flush()
        sync(file.fileno())


def require_harmless(turn: TurnRecord, workspace: Path, own: Sequence[Path]) -> None:
    """A workspace may hold its git data under another name, and depute's `own` folders."""
    repository = Repository.around(workspace)
    closed = [*own, *([repository.git_dir, repository.common_dir] if repository else [])]
    names = {name.casefold() for name in inside(workspace.resolve(), (place.resolve() for place in closed))}
    if paths := among((path.casefold() for path in [*turn.files, *turn.ignored]), names):
        raise _refusal(turn.job, _would_write(listing(paths)))


def _require_small(job: str, size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise Conflict(
            f"The result of job {job} is over 1 GiB. See it on its machine: depute open {job}",
            code="result_too_large",
            job=job,
        )


def _require_sound(job: str, record: Path) -> None:
    try:
        with zipfile.ZipFile(record) as archive:
            _require_small(job, sum(member.file_size for member in archive.infolist()))
        turn = TurnRecord.read(record.parent)
        fault = next(_faults(turn), None) if turn else None
    except (zipfile.BadZipFile, WorkspaceError, ValueError, LookupError, TypeError, AttributeError):
        fault = coded("it is damaged, or from a later version of depute", code="damaged_or_newer")
    if fault:
        raise _refusal(job, fault)


def _faults(turn: TurnRecord) -> Iterator[str]:
    for path, versions in [*turn.files.items(), *((path, [kept]) for path, kept in turn.ignored.items())]:
        if not _is_plain(path):
            yield _would_write(repr(path))
        if not all(_is_ordinary(version) for version in versions if version):
            yield coded("{path!r} is no ordinary file", code="no_ordinary_file", path=path)
    if turn.prefix and not _is_plain(turn.prefix.removesuffix("/")):
        yield coded("it would write in {folder!r}", code="would_write_in", folder=turn.prefix)
    commits = [turn.head, turn.repository.old_head, *(commit.id for commit in turn.repository.commits)]
    if not all(map(_OBJECT_ID.fullmatch, filter(None, commits))):
        yield coded("it names a commit that is none", code="false_commit")


def _is_plain(path: str) -> bool:
    """Whether it stays below its folder, and out of git's data."""
    steps = _INVISIBLE.sub("", os.fsdecode(os.fsencode(path))).split("/")
    return not any(step in ("", ".", "..") or "\0" in step or _GIT_DATA.fullmatch(step) for step in steps)


def _is_ordinary(version: Version) -> bool:
    bits = version.permissions or 0
    is_privileged = bits != stat.S_IMODE(bits) or bits & (stat.S_ISUID | stat.S_ISGID)
    return version.mode in (REGULAR, EXECUTABLE, SYMLINK) and not is_privileged


def _would_write(paths: str) -> str:
    return coded("it would write {paths}", code="would_write", paths=paths)


def _refusal(job: str, fault: str) -> Conflict:
    return Conflict(
        f"The result of job {job} is refused, since {fault}. Nothing was changed. "
        f"To reject it: depute discard {job}",
        code="result_refused",
        job=job,
        fault=fault,
    )
