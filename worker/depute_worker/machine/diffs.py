"""The diffs that need this machine's files: of a running job, of one turn, or of another machine's job."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from depute.job import Job
from depute.operations.connection import Connection
from depute.review import Diff
from depute_worker.job.evidence.result import (
    as_masked,
    built_on,
    load_result,
    show,
    turns_of,
)
from depute_worker.machine.travel import fetch_records
from depute_worker.workspace import Shadow, TurnRecord
from depute_worker.workspace.disk import explained
from depute_worker.workspace.files import Edit
from depute_worker.workspace.measuring.evidence import peek_at_turn
from depute_worker.workspace.result.patch import diff_edits


def diff_now(connection: Connection, job_id: str, *, turn: bool) -> Diff:
    """Of a job that has not ended. Its own records stay as they are."""
    home, jobs = connection.home, connection.jobs
    job = jobs.record(job_id)
    earlier = [] if turn else built_on(jobs.turns(job.conversation))
    with explained(f"look at job {job.id}"), tempfile.TemporaryDirectory(dir=home.folder("stack")) as name:
        shadow, patch = Shadow(home.folder("shadows"), Path(job.folder)), Path(name, "patch")
        latest = peek_at_turn(shadow, job.id, Path(name, job.id), job.named_paths, private=bool(job.checkout))
        shown = show(load_result(home, earlier, latest), job.id, patch)
        return Diff(shown.changes or [], shown.changes_note, _read(patch))


def diff_of_turn(connection: Connection, job_id: str) -> Diff:
    turn = TurnRecord.read(connection.home.job_folder(job_id))
    return Diff(turn.changes, turn.partial, _read(turn.patch)) if turn else Diff([], None)


def diff_from_afar(connection: Connection, job: Job, *, turn: bool) -> Diff:
    """Of an ended job of another machine. It is made here, from the records that an action would write."""
    turns = [job] if turn else turns_of(connection, job)
    fetch_records(connection, turns)
    result = load_result(connection.home, turns)
    with explained(f"look at job {job.id}"), tempfile.TemporaryDirectory() as name:
        patch = Path(name, "patch")
        shown = as_masked(connection, show(result, job.id, patch), result, turns)
        return Diff(shown.changes or [], shown.changes_note, _read(patch))


def patch_of(edits: Mapping[str, Edit]) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        patch = Path(name, "patch")
        diff_edits(edits, "", patch)
        return _read(patch)


def _read(patch: Path) -> bytes:
    return patch.read_bytes() if patch.exists() else b""
