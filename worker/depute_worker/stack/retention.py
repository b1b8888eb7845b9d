"""Bounding what finished jobs take up in Redis and on disk. Nothing that is alive or needed is removed."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from depute.client import Client
from depute.config.settings import Retention
from depute.job import Job
from depute.operations.connection import connection_of
from depute.operations.environments import Environments
from depute.outcome import Record
from depute_worker import workspace
from depute_worker.job.checkout import released
from depute_worker.process.locks import wait_for_lock
from depute_worker.process.run import runs_in

PAGE = 100
#: A file that no record explains may belong to another Redis, so it is given this long.
STRAY_SECONDS = 30 * 86400


class Collected(Record):
    removed: int
    freed_bytes: int
    #: Where the unapplied work of removed worktrees is now.
    saved: list[str]


def collect(client: Client, retention: Retention) -> Collected:
    home = client.home
    with wait_for_lock(home.folder("stack") / "collecting"):
        sizes: Counter[str] = Counter()
        # A checkout is named after the first job that used it.
        for path in chain(home.folder("runs").iterdir(), home.folder("checkouts").iterdir()):
            sizes[path.name] += _size(path)
        expired = {
            job.id: (job.folder, job.worktree and job.conversation)
            for job in _expired(client, retention, sizes)
        }
        removed, saved = [], []
        for job_id, (folder, checkout) in expired.items():
            if checkout:
                # The turns of a conversation share its checkout, so they go together or not at all.
                if not expired.keys() >= set(connection_of(client).jobs.thread(checkout)):
                    continue
                saved += _retire_checkout(client, checkout)
            workspace.Shadow(home.folder("shadows"), Path(folder)).forget(job_id)
            removed.append(job_id)
        for start in range(0, len(removed), PAGE):
            connection_of(client).jobs.remove(removed[start : start + PAGE])
        for job_id in removed:
            shutil.rmtree(home.job_folder(job_id), ignore_errors=True)
        _remove_strays(client)
        if removed:
            workspace.prune_shadows(home.folder("shadows"))
    return Collected(
        removed=len(removed), freed_bytes=sum(sizes.get(job_id, 0) for job_id in removed), saved=saved
    )


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        with suppress(FileNotFoundError):
            total += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return total


def _in_pages(client: Client, ids: list[str]) -> Iterator[Job]:
    """A worker does this too, and would keep the memory of reading them all at once."""
    for start in range(0, len(ids), PAGE):
        yield from connection_of(client).jobs.read(ids[start : start + PAGE], brief=True)


def _oldest_first(client: Client) -> Iterator[Job]:
    start = 0
    while ids := connection_of(client).jobs.oldest(start, PAGE):
        yield from _in_pages(client, ids)
        start += PAGE


def _expired(client: Client, retention: Retention, sizes: dict[str, int]) -> Iterator[Job]:
    unfinished = [*connection_of(client).jobs.in_line(), *connection_of(client).jobs.running()]
    needed = {other for job in _in_pages(client, unfinished) for other in (*job.after, job.conversation)}
    excess_jobs = (
        sum(connection_of(client).jobs.counts().values()) - len(unfinished) - retention.jobs
        if retention.jobs
        else 0
    )
    excess_bytes = sum(sizes.values()) - retention.disk if retention.disk else 0
    now = datetime.now(UTC)
    for job in _oldest_first(client):
        if (
            excess_jobs <= 0
            and excess_bytes <= 0
            and not 0 < retention.age < (now - job.created_at).total_seconds()
        ):
            return
        old = 0 < retention.age < (now - (job.finished_at or now)).total_seconds()
        # Another machine removes its own jobs, together with their files.
        ours = job.machine == client.home.machine or not job.started_at
        if (
            job.ended
            and ours
            and (old or excess_jobs > 0 or (excess_bytes > 0 and job.id in sizes))
            and not needed & {job.id, job.conversation}
            and not _alive(client.home.job_folder(job.id))
        ):
            excess_jobs, excess_bytes = excess_jobs - 1, excess_bytes - sizes.get(job.id, 0)
            yield job


def _alive(job_folder: Path) -> bool:
    return any(run.alive for run in runs_in(job_folder))


def _retire_checkout(client: Client, conversation: str) -> list[str]:
    saved = workspace.Pool(client.home.data).forget(conversation, released(client))
    last = client.turns(conversation)[-1]
    if not saved and last.review == "pending":
        saved = client.home.folder("saved") / conversation
        saved.mkdir(exist_ok=True)
        (saved / "changes.patch").write_bytes(client.diff(last.id))
    return [str(saved)] if saved else []


def _remove_strays(client: Client) -> None:
    for folder in (Environments(client.home).folder, client.home.folder("runs")):
        names = os.listdir(folder)
        for start in range(0, len(names), PAGE):
            ended = connection_of(client).jobs.ended(page := names[start : start + PAGE])
            for name in page:
                with suppress(FileNotFoundError):
                    _remove_if_stray(folder / name, ended.get(name))


def _remove_if_stray(path: Path, ended: bool | None) -> None:
    """`ended` is `None` where no job has that name."""
    stray = ended is None and time.time() - path.stat().st_mtime > STRAY_SECONDS
    if path.is_file() and (stray or ended):
        path.unlink()
    elif stray and not _alive(path):
        shutil.rmtree(path)
