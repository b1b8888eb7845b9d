"""Reading a result's diff from wherever it is, and the way to the code that acts on results."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from depute.causes import coded
from depute.config.caller import is_shut_out
from depute.errors import BadInput, Conflict, DeputeError, Unreachable
from depute.job import Job
from depute.operations.connection import Connection
from depute.outcome import NotLanded
from depute.review import Diff, Reviewed
from depute.store.record import JobRecord, Parcel

if TYPE_CHECKING:
    from depute.client.connected import Connected


class MachineReview(Protocol):
    def migrate(self, connection: Connection) -> None: ...
    def diff_now(self, connection: Connection, job_id: str, *, turn: bool) -> Diff: ...
    def diff_of_turn(self, connection: Connection, job_id: str) -> Diff: ...
    def diff_from_afar(self, connection: Connection, job: Job, *, turn: bool) -> Diff: ...
    def make_parcel(
        self, connection: Connection, workspace: str, machines: Sequence[str]
    ) -> tuple[Parcel, dict[str, bytes]]: ...
    def results_in_files(self, connection: Connection, ids: Sequence[str]) -> list[str]: ...
    def apply(
        self,
        connection: Connection,
        ids: Sequence[str],
        paths: Collection[str],
        *,
        markers: bool,
        dry_run: bool,
    ) -> Reviewed: ...
    def revert(
        self,
        connection: Connection,
        ids: Sequence[str],
        paths: Collection[str],
        *,
        everything: bool,
        turn: bool,
        dry_run: bool,
    ) -> Reviewed: ...
    def apply_or_find_conflicts(
        self, connection: Connection, ids: Sequence[str]
    ) -> tuple[Reviewed, list[tuple[JobRecord, NotLanded]]]: ...
    def to_land(self, connection: Connection, ids: Sequence[str]) -> list[Job]: ...
    def land(
        self,
        client: "Connected",
        jobs: Sequence[Job],
        onto: str | None,
        *,
        pr: bool,
        by_person: bool,
        progress: Callable[[str], None],
    ) -> list[tuple[JobRecord, str]]: ...
    def take_back(
        self, client: "Connected", ids: Sequence[str], *, by_person: bool, checked: bool, dry_run: bool
    ) -> Reviewed: ...
    def undo(self, connection: Connection, ids: Sequence[str], *, dry_run: bool) -> Reviewed: ...
    def discard(self, connection: Connection, ids: Sequence[str]) -> Reviewed: ...


def machine_review() -> MachineReview:
    """The library's one use of the worker's code. It is loaded late, so that a mere producer never pays."""
    from depute_worker.machine import review

    return review


def migrate(connection: Connection) -> None:
    if connection.home.unmigrated() and not is_shut_out(connection.home):
        machine_review().migrate(connection)


def diff_of(connection: Connection, job_id: str, *, turn: bool, with_patch: bool) -> Diff:
    migrate(connection)
    job = connection.jobs.record(connection.jobs.resolve(job_id))
    is_here = job.machine == connection.home.machine and not is_shut_out(connection.home)
    if is_here and not job.ended and job.baseline == "taken":
        now = _while_running(connection, job, turn)
        if now:
            return now
        job = connection.jobs.record(job.id)
    if job.changes is None:
        reason = job.changes_note or coded(
            "It is {state}, and no attempt has ended.", code="no_attempt_ended", state=job.state
        )
        raise Conflict(
            f"The changes of job {job.id} are not measured. {reason}",
            code="changes_unmeasured",
            job=job.id,
            why=job.note_with_cause(reason),
        )
    if with_patch and job.machine != connection.home.machine and _can_fetch(connection, job):
        is_shared = connection.jobs.has_patches([job.id]) and not (turn and job.turn_changes is not None)
        if not is_shared:
            return machine_review().diff_from_afar(connection, job, turn=turn)
        if job.sent_from == connection.home.machine:  # So it is made from just what `apply` would write.
            with suppress(Unreachable, Conflict):
                return machine_review().diff_from_afar(connection, job, turn=turn)
    if not turn or job.turn_changes is None:
        return Diff(job.changes, job.changes_note, _stored_patch(connection, job) if with_patch else b"")
    if is_here:
        return machine_review().diff_of_turn(connection, job.id)
    if with_patch:
        raise BadInput(
            f"Only the machine of job {job.id} has the patch of one turn. Leave out --turn.",
            code="turn_elsewhere",
            job=job.id,
        )
    return Diff(job.turn_changes, job.changes_note)


def _can_fetch(connection: Connection, job: JobRecord) -> bool:
    has_patch = any(change.in_patch for change in [*(job.changes or ()), *job.own_changes])
    return job.ended and has_patch and os.name == "posix" and not is_shut_out(connection.home)


def _while_running(connection: Connection, job: JobRecord, turn: bool) -> Diff | None:
    """`None` if the job has ended meanwhile, since its folder may then be another's."""
    try:
        now = machine_review().diff_now(connection, job.id, turn=turn)
    except DeputeError:
        if not connection.jobs.get(job.id).ended:
            raise
        return None
    return None if connection.jobs.get(job.id).ended else now


def _stored_patch(connection: Connection, job: JobRecord) -> bytes:
    with suppress(FileNotFoundError):
        return connection.home.patch_file(job.id).read_bytes()
    patch = connection.jobs.patch(job.id)
    if patch is None and any(change.in_patch for change in job.changes or ()):
        raise Conflict(
            f"The patch of job {job.id} is very large or holds a secret, so only its machine has it.",
            code="patch_elsewhere",
        )
    return patch or b""
