"""A stack for `run --once`: one that such a run has started goes when the last such run ends."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from depute.client import Client
from depute.config.caller import is_job
from depute.config.home import Home
from depute.config.settings import load_settings
from depute.errors import DeputeError
from depute.formats.locks import is_held, try_lock, wait_for_lock
from depute.job import State
from depute.operations.connection import connection_of
from depute_worker.process.run import live_jobs
from depute_worker.stack.crew import crew_chosen_since
from depute_worker.stack.notify.channels import channels_of
from depute_worker.stack.notify.notifier import has_caught_up
from depute_worker.stack.services import Service, stop_stack

#: For the notifier to send the last alerts, and then for the stopped processes to be gone.
NOTIFY_SECONDS, EXIT_SECONDS = 10, 5


@contextmanager
def temporary_stack(client: Client, say: Callable[[str], None]) -> Iterator[None]:
    """A stack whose workers were running before this block is left alone."""
    if client.outside_redis or is_job(client.home):  # Neither starts a stack.
        yield
        return
    folder = client.home.folder("stack")
    # Runs come and go through the door one at a time, and each that is inside holds a share of `runs`.
    door, runs, marker = folder / "once-door", folder / "once-runs", folder / "once-started"
    with wait_for_lock(door):
        if _is_empty(runs):
            marker.unlink(missing_ok=True)  # A run that was killed leaves it.
            if not _has_workers(client.home):
                marker.touch()
        share = runs.open("ab")
        fcntl.flock(share, fcntl.LOCK_SH)
    try:
        yield
    finally:
        with wait_for_lock(door):
            share.close()
            if _is_empty(runs) and marker.exists():
                _stop_unless_wanted(client, marker.stat().st_mtime, say)


def _is_empty(runs: Path) -> bool:
    lock = try_lock(runs)
    if lock:
        lock.close()
    return bool(lock)


def _has_workers(home: Home) -> bool:
    """The stack's own, or one that somebody runs in the foreground."""
    ours = any(service.running for service in Service.workers(home))
    return ours or any(map(is_held, home.folder("workers").iterdir()))


def _stop_unless_wanted(client: Client, started: float, say: Callable[[str], None]) -> None:
    supervisor = Service(client.home, "supervisor").pid
    with suppress(DeputeError):  # A stack that cannot be asked is of no use to anyone.
        if supervisor and _is_wanted(client, started):
            say("! The stack stays up, since it has other work now. To stop it: depute down")
            return
        if supervisor and channels_of(load_settings(client.home).notify):
            _until(lambda: has_caught_up(connection_of(client)), NOTIFY_SECONDS)
    processes = _family(supervisor) if supervisor else []
    stop_stack(client.home)
    _until(lambda: all(map(_is_gone, processes)), EXIT_SECONDS)
    for job_id in live_jobs(client.home.folder("runs")):
        say(f"! The agent of job {job_id} is left running. The next worker re-attaches to it.")


def _is_wanted(client: Client, started: float) -> bool:
    """Jobs that were queued while it was down can go on waiting as they did."""
    newest_queued = client.list(state=State.QUEUED, limit=1)
    return (
        crew_chosen_since(client.home, started)
        or any(job.created_at.timestamp() >= started for job in newest_queued)
        or bool(client.list(state=State.RUNNING, limit=1))
    )


def _family(pid: int) -> list[psutil.Process]:
    """A process lets go of its lock a moment before it is gone, and its helpers follow after that."""
    with suppress(psutil.Error):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def _is_gone(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
