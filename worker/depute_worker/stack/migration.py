"""Giving the ended jobs of format 1 their turn records, and their results a `review`."""

from collections.abc import Sequence
from pathlib import Path

import structlog

from depute.errors import DeputeError
from depute.formats.locks import wait_for_lock
from depute.job import Job
from depute.operations.connection import Connection
from depute.store.transitions import Decided
from depute_worker.job.evidence.result import load_result, patch_to_share, show
from depute_worker.workspace import Shadow, TurnRecord
from depute_worker.workspace.measuring.legacy import record_old_turn

log = structlog.get_logger()


def migrate(connection: Connection) -> None:
    """Costs one look at each shadow when there is nothing to do. After a crash it repeats a conversation."""
    home, jobs = connection.home, connection.jobs
    if not home.unmigrated():
        return
    with wait_for_lock(home.folder("stack") / "migrating"):
        ended = [job for job in jobs.read(home.unmigrated(), brief=True) if job.ended]
        for conversation in {job.conversation for job in ended}:
            try:
                _migrate_conversation(connection, jobs.turns(conversation))
            except (DeputeError, OSError) as error:  # Its snapshots stay, and so do its jobs.
                log.warning("not migrated", conversation=conversation, reason=str(error))


def _migrate_conversation(connection: Connection, thread: Sequence[Job]) -> None:
    home = connection.home
    started = [job for job in thread if job.attempts]
    turns = [job for job in started if job.ended and job.changes is not None]
    shadows = {job.id: Shadow(home.folder("shadows"), Path(job.folder)) for job in turns}
    old = [job for job in turns if shadows[job.id].records.ending(job.id)]
    grown = set()
    for job in old:
        earlier = [
            t.id for t in turns if job.checkout and t.checkout == job.checkout and t.number < job.number
        ]
        listed = connection.jobs.record(job.id).own_changes
        folder, private, last = home.job_folder(job.id), bool(job.checkout), job is started[-1]
        if record_old_turn(shadows[job.id], folder, listed, private=private, earlier=earlier, last=last):
            grown.add(job.id)

    # Format 1 marked only the job that was named, although applying it brought the turns before it too.
    brought = max((job.number for job in turns if job.review == "applied"), default=0)
    has_work = False
    for count, job in enumerate(turns, start=1):
        turn = TurnRecord.read(home.job_folder(job.id))
        has_work = has_work or bool(turn and turn.is_work)
        if job in old:
            _show_whole(connection, turns[:count])
        if job in old and job.checkout and has_work:
            more = job.id in grown or (turn and turn.side_work)
            review = job.review or ("applied" if job.number < brought else "pending")
            connection.jobs.annotate(job.id, Decided(review="pending" if more else review))
    for job in reversed(old):  # A turn's record depends on the snapshots of the turn before it.
        shadows[job.id].records.forget_ending(job.id)


def _show_whole(connection: Connection, turns: Sequence[Job]) -> None:
    """Format 1 showed one turn. What a person added by hand may hold a secret, so Redis does not get it."""
    job, patch = turns[-1], connection.home.patch_file(turns[-1].id)
    result = load_result(connection.home, turns)
    connection.jobs.annotate(job.id, show(result, job.id, patch))
    listed = {turn.id: turn.changes for turn in turns}
    searched = all(turn.changes == listed[turn.job] for turn in result.turns)
    connection.jobs.save_patch(job.id, patch_to_share(connection, patch, turns) if searched else None)
