"""Collecting what is no longer wanted.

Age and number remove whole conversations, but never a pending result, what one depends on, or anything under
a day old. The disk limit removes only what can be made again. One bad folder stops nothing else.
"""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from depute.client import Client
from depute.config.settings import Retention
from depute.errors import DeputeError
from depute.flow.folder import FlowFolder
from depute.formats.locks import is_held, locked_folder, wait_for_lock
from depute.job import Job
from depute.operations.connection import connection_of
from depute.operations.environments import HANDOVER, Environments
from depute.operations.stack import detached_runs
from depute.store.archive import Archive
from depute_worker.job.worktree.checkout import released
from depute_worker.job.worktree.sent import RECEIVED, drop_if_unused
from depute_worker.process import monitor
from depute_worker.process.run import runs_in
from depute_worker.stack.expiry import DAY_SECONDS, Expiry
from depute_worker.stack.migration import migrate
from depute_worker.workspace import Pool, TurnRecord
from depute_worker.workspace.disk import remove_tree, size_of
from depute_worker.workspace.snapshot.prune import prune_shadow
from depute_worker.workspace.snapshot.records import Records
from depute_worker.workspace.snapshot.shadow import SUFFIX
from depute_worker.workspace.travel.arrival import has_arrived
from depute_worker.workspace.travel.packing import drop_abandoned_pin

PAGE = 100
#: A file that no record explains may belong to another Redis, so it is given this long.
STRAY_SECONDS = 30 * DAY_SECONDS


class Collected(BaseModel):
    #: Jobs, and workflow runs.
    removed: int = 0
    removed_runs: int = 0
    freed_bytes: int = 0
    #: Where work is now that was in no result, or whose job was lost.
    saved: list[str] = []
    #: What could not be removed, and why.
    problems: list[str] = []


@dataclass(frozen=True)
class _Evictable:
    """Something that can be made again, or done without."""

    used_at: float
    size: int
    #: Returns whether it has gone.
    evict: Callable[[], bool]


def collect(
    client: Client,
    retention: Retention,
    *,
    older_than: float | None = None,
    named: Collection[str] = (),
    now: float | None = None,
) -> Collected:
    """`older_than` and `named` are a person's word, which even a young job does not outlast."""
    with wait_for_lock(client.home.folder("stack") / "collecting"):
        migrate(connection_of(client))
        expiry = Expiry(connection_of(client), retention, older_than, now or time.time())
        return _Collector(client, expiry).run(named, retention.disk)


class _Collector:
    def __init__(self, client: Client, expiry: Expiry) -> None:
        self._home, self._jobs, self._expiry = client.home, connection_of(client).jobs, expiry
        self._pool, self._released = Pool(client.home.data), released(client)
        self._connection, self._done = connection_of(client), Collected()

    def run(self, named: Collection[str], disk: int) -> Collected:
        conversations = self._expiry.named(named) if named else self._expiry.conversations()
        for start in range(0, len(conversations), PAGE):
            self._remove_conversations(conversations[start : start + PAGE])
        if not named:
            self._remove_flow_runs()
            self._remove_strays()
            self._remove_archived_strays()
            if disk:
                self._keep_under(disk)
        for folder in self._home.data.glob(f"{RECEIVED}/*"):
            with self._trying(folder):
                drop_if_unused(self._connection, folder)
        for shadow in self._shadows():
            with self._trying(shadow):
                drop_abandoned_pin(shadow)
                self._forget_removed_jobs(shadow)
        return self._done

    @contextmanager
    def _trying(self, place: Path) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass
        except (OSError, DeputeError) as error:
            self._done.problems.append(f"{place}: {error}")

    def _remove(self, folder: Path) -> None:
        with self._trying(folder):
            _open_up(folder)
            size = size_of(folder)
            remove_tree(folder)
            self._done.freed_bytes += size

    # By age and number.

    def _remove_conversations(self, conversations: Sequence[Sequence[Job]]) -> None:
        free = [
            [job.id for job in turns]
            for turns in conversations
            if self._retire_checkout(turns[0].conversation)
        ]
        for job_id in self._jobs.remove_conversations(free):
            self._done.removed += 1
            self._remove(self._home.job_folder(job_id))

    def _retire_checkout(self, name: str) -> bool:
        """If that fails, the jobs stay, so that it is tried again."""
        checkout = self._pool.checkout(name)
        with self._trying(checkout.folder):
            _open_up(checkout.folder)
            size = checkout.size()
            if saved := self._pool.forget(name, self._released):
                self._done.saved.append(str(saved))
            else:
                self._done.freed_bytes += size
            return True
        return False

    def _remove_flow_runs(self) -> None:
        for path in self._home.folder("flows").iterdir():
            with self._trying(path):
                if self._expiry.is_old(path.stat().st_mtime) and not (
                    is_held(FlowFolder(path).lock) or (detached_runs(self._home) / path.name).exists()
                ):
                    self._remove(path)
                    self._done.removed_runs += not path.exists()

    def _remove_strays(self) -> None:
        for folder in (Environments(self._home).folder, *map(self._home.folder, (HANDOVER, "runs"))):
            for path, ended in self._with_their_jobs(list(folder.iterdir())):
                with self._trying(path):
                    is_stray = ended is None and self._expiry.now - path.stat().st_mtime > STRAY_SECONDS
                    if path.is_file() and (is_stray or ended):
                        path.unlink()
                    elif is_stray and not any(run.alive for run in runs_in(path)):
                        self._remove_stray_job(path)

    def _remove_archived_strays(self) -> None:
        """Those of a job that another machine removed, or whose removal was cut short."""
        archive = Archive(self._home.archive_file)
        with self._trying(archive.path):
            quiet = archive.quiet_since(self._expiry.now - STRAY_SECONDS) if archive.path.exists() else []
            if gone := self._removed(quiet):
                with archive.writing() as writer:
                    writer.remove(gone)

    def _removed(self, job_ids: Sequence[str]) -> list[str]:
        """Those that have neither a record nor a folder."""
        jobs = self._with_their_jobs(list(map(self._home.job_folder, job_ids)))
        return [folder.name for folder, ended in jobs if ended is None and not folder.exists()]

    def _remove_stray_job(self, folder: Path) -> None:
        """Nothing says any more whether its result was pending."""
        turn = TurnRecord.read(folder)
        if turn and turn.private and turn.is_work and not has_arrived(folder):
            self._done.saved.append(
                str(shutil.move(folder, self._home.folder("saved") / f"job-{folder.name}"))
            )
        else:
            self._remove(folder)

    def _with_their_jobs(self, paths: Sequence[Path]) -> Iterator[tuple[Path, bool | None]]:
        """Each with whether the job of its name has ended, or `None` if there is no such job."""
        for start in range(0, len(paths), PAGE):
            page = paths[start : start + PAGE]
            ended = self._jobs.ended([path.name for path in page])
            yield from ((path, ended.get(path.name)) for path in page)

    def _shadows(self) -> list[Path]:
        return sorted(self._home.folder("shadows").glob(f"*{SUFFIX}"))

    def _forget_removed_jobs(self, shadow: Path) -> None:
        """A name with a dot is no job's, and pins the files that a checkout began from."""
        gone = self._removed([name for name in Records(shadow).jobs() if "." not in name])
        if gone or self._done.removed:
            self._forget(shadow, gone)

    def _forget(self, shadow: Path, jobs: Sequence[str]) -> bool:
        with locked_folder(shadow):
            for job in jobs:
                Records(shadow).forget(job)
        prune_shadow(shadow)
        return not shadow.exists()

    # By size.

    def _keep_under(self, limit: int) -> None:
        caches = [
            *self._free_checkouts(),
            *self._shelved_packages(),
            *self._idle_shadows(),
            *self._raw_output(),
        ]
        excess = sum(cache.size for cache in caches) - limit
        for cache in sorted(caches, key=lambda cache: cache.used_at):
            if excess <= 0:
                return
            excess -= cache.size  # What turns out to be stuck must not push out more in its place.
            with self._trying(self._home.data):
                self._done.freed_bytes += cache.size if cache.evict() else 0

    def _free_checkouts(self) -> Iterator[_Evictable]:
        for checkout in self._pool.checkouts():
            with self._trying(checkout.folder):
                state, ended_ns = checkout.state, self._released(checkout.conversation)
                if state and not state.reserved and ended_ns is not None:
                    evict = partial(self._pool.evict, checkout.conversation, self._released)
                    yield _Evictable(ended_ns / 10**9, checkout.size(), evict)

    def _shelved_packages(self) -> Iterator[_Evictable]:
        """A pending result depends on its conversation's. For any other, the user's own packages will do."""
        for checkout, shelf in self._pool.package_shelves():
            with self._trying(shelf):
                if not self._expiry.is_needed(checkout.conversation):
                    evict = partial(checkout.drop_packages, shelf)
                    yield _Evictable(shelf.stat().st_mtime, size_of(shelf), evict)

    def _idle_shadows(self) -> Iterator[_Evictable]:
        unmigrated = self._home.unmigrated()
        for shadow in self._shadows():
            with self._trying(shadow):
                names = Records(shadow).jobs()
                jobs = self._with_their_jobs([Path(name) for name in names])
                if all(ended and path.name not in unmigrated for path, ended in jobs):
                    used_at = (shadow / "jobs").stat().st_mtime
                    yield _Evictable(used_at, size_of(shadow), partial(self._forget, shadow, names))

    def _raw_output(self) -> Iterator[_Evictable]:
        for folder, ended in self._with_their_jobs(list(self._home.folder("runs").iterdir())):
            with self._trying(folder):
                files = (
                    [*folder.glob(f"*/{monitor.STDOUT}"), *folder.glob(f"*/{monitor.STDERR}")]
                    if ended
                    else []
                )
                statuses = [file.stat() for file in files]
                used_at = max((status.st_mtime for status in statuses), default=self._expiry.now)
                if self._expiry.now - used_at > DAY_SECONDS:
                    yield _Evictable(
                        used_at, sum(status.st_size for status in statuses), partial(_unlink, files)
                    )


def _open_up(folder: Path) -> None:
    """A job may have taken away the right to enter its folder."""
    if folder.is_dir() and not folder.is_symlink():
        folder.chmod(0o700)


def _unlink(files: Sequence[Path]) -> bool:
    for file in files:
        with suppress(FileNotFoundError):
            os.unlink(file)
    return True
