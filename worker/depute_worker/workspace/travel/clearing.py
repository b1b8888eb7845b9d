"""Searching a turn record for secrets, before another machine may have it."""

import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from depute.config.home import CLEARED
from depute.formats.files import write_whole
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.git.objects import each_content
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.result.turn import RECORD, TurnRecord, pack_name
from depute_worker.workspace.travel.arrival import has_arrived


def withhold(job_folder: Path) -> None:
    """Before its record is replaced, so that no crash leaves the new one cleared unread."""
    (job_folder / CLEARED).unlink(missing_ok=True)


def is_withheld(job_folder: Path) -> bool:
    """A record that has come from another machine was cleared there."""
    return (job_folder / RECORD).exists() and not ((job_folder / CLEARED).exists() or has_arrived(job_folder))


def clear(
    turn: TurnRecord, workspace: Path, holds_secret: Callable[[bytes], bool] | None, *, durable: bool
) -> None:
    """Let other machines have it, unless it holds a secret or cannot be searched."""
    with suppress(WorkspaceError, OSError):
        if not (turn.is_empty or (holds_secret and any(map(holds_secret, _contents(turn, workspace))))):
            write_whole(turn.folder / CLEARED, b"", durable=durable)


def _contents(turn: TurnRecord, workspace: Path) -> Iterator[bytes]:
    """That is more than its patch shows: whole files, ignored files, and what only its commits have."""
    packs = {pack_name(path): workspace / path for path in turn.packed()}
    with zipfile.ZipFile(turn.folder / RECORD) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            yield from _objects_in(content, packs[name]) if name in packs else [content]


def _objects_in(pack: bytes, folder: Path) -> Iterator[bytes]:
    repository = Repository.around(folder)
    if not repository:
        raise WorkspaceError(f"{folder} has lost its repository.", code="repository_lost", folder=folder)
    with tempfile.TemporaryDirectory() as store:
        git = repository.git.having(GIT_OBJECT_DIRECTORY=store)
        git.run("index-pack", "--stdin", stdin=pack)
        oids = git.line("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
        yield from each_content(git, oids)
