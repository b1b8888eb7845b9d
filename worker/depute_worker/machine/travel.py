"""The submitter's side of a job on another machine: packing its code, and bringing its result home."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from depute.config.repository import current_branch
from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.errors import BadInput, Conflict, Unreachable, Unreadable, Untrusted
from depute.formats.text import printable
from depute.job import Job
from depute.operations.connection import Connection
from depute.store.record import Parcel
from depute_worker.job.evidence.result import is_known_to_be_in, turns_of
from depute_worker.job.masking import Mask
from depute_worker.job.sandbox.reach import deputes_own
from depute_worker.workspace import TurnRecord
from depute_worker.workspace.checkout.start import Original
from depute_worker.workspace.snapshot.shadow import key_of
from depute_worker.workspace.travel.arrival import has_arrived, require_harmless, take_in
from depute_worker.workspace.travel.packing import pack
from depute_worker.workspace.travel.stand_in import SETTINGS


def make_parcel(
    connection: Connection, workspace: str, machines: Sequence[str]
) -> tuple[Parcel, dict[str, bytes]]:
    """For any of these machines. Also returns what the parcel's digests stand for."""
    home, original = connection.home, Original.of(Path(workspace))
    settings = load_settings(home)
    _require_consent(original, Trust(home, settings))
    project = f"{home.machine}-{key_of(original.source)}"
    known = [connection.fleet.received(machine, project) for machine in machines]
    mask = Mask(os.environ, *(backend.env for backend in settings.backends.values()))
    packed = pack(home.folder("shadows"), original, known or [[]], mask.names_in)
    packs = [[(hashlib.sha256(piece).hexdigest(), piece) for piece in pieces] for pieces in packed.packs]
    parcel = Parcel(
        project=project,
        subfolder=list(original.workspace.relative_to(original.source).parts),
        commit=packed.commit,
        branch=current_branch(original.source) if original.repository else None,
        tree=packed.tree,
        settings=_settings(original),
        packs=[[digest for digest, _ in pieces] for pieces in packs],
        made_for=list(machines) if all(known) else [],
    )
    return parcel, {digest: piece for pieces in packs for digest, piece in pieces}


def _require_consent(original: Original, trust: Trust) -> None:
    """From a subfolder, the whole repository travels."""
    source = original.source
    if Path.home().resolve().is_relative_to(source) and source != original.workspace:
        raise BadInput(
            f"{original.workspace} is part of the repository in {source}, so your whole home folder would be"
            " sent. Give it a repository of its own, with: git init"
        )
    if not trust.covers(source):
        raise Untrusted(
            f"All of {source} would be sent, and that is not trusted."
            f" To allow it, run: depute trust {shlex.quote(str(source))}",
            str(source),
        )


def _settings(original: Original) -> dict[str, str]:
    if not original.repository:
        return {}
    listed = original.repository.git.as_user().fields("config", "--list", "-z")
    pairs = (setting.partition("\n") for setting in listed)
    return {name: printable(value) for name, _, value in pairs if name in SETTINGS}


def results_in_files(connection: Connection, ids: Sequence[str]) -> list[str]:
    """Those of these jobs, and of all that they build on, whose results the user's files have now."""
    found, seen, waiting = [], set(ids), list(ids)
    while waiting:
        for job in connection.jobs.read([waiting.pop()]):
            if job.ended and is_known_to_be_in(job, None):
                found.append(job.id)
            else:
                waiting += set(job.awaited) - seen
                seen.update(job.awaited)
    return found


def has_record(connection: Connection, job: Job) -> bool:
    """Whether this machine has the job's turn record, or knows that there is none."""
    return job.machine == connection.home.machine or has_arrived(connection.home.job_folder(job.id))


def fetch_records(connection: Connection, turns: Sequence[Job]) -> list[TurnRecord]:
    """Those of them that other machines have made. An ended job's never changes."""
    home, records = connection.home, []
    for turn in turns:
        if turn.ended and turn.changes is not None and turn.machine != home.machine:
            if not turn.id.isalnum():
                raise Unreadable(f"{turn.id!r} is no job's id. Something else has written to this Redis.")
            folder = home.job_folder(turn.id)
            if not has_arrived(folder):
                own_changes = connection.jobs.record(turn.id).own_changes
                take_in(folder, connection.jobs.turn_record(turn), has_changes=bool(own_changes))
            records.append(TurnRecord.read(folder))
    return [record for record in records if record]


def bring_home(connection: Connection, job: Job) -> None:
    """Before an action writes a job's result, wherever that was made."""
    home, workspace = connection.home, Path(job.workspace)
    if job.sent_from not in (None, home.machine):
        raise BadInput(
            f"Job {job.id} was sent from machine {job.sent_from}, which has its folder. Do this there.",
            code="sent_from",
            job=job.id,
            machine=job.sent_from,
        )
    if job.machine == home.machine and not job.from_:
        return
    if job.machine != home.machine:
        if not (job.sent_from or os.path.isdir(workspace)):
            raise BadInput(
                f"Job {job.id} worked in {workspace} of another machine. Do this there. "
                "A job that is submitted with --send works on your own folder.",
                code="worked_elsewhere",
                job=job.id,
                workspace=workspace,
            )
        Trust(home, load_settings(home)).require(workspace)
    for record in fetch_records(connection, turns_of(connection, job)):
        require_harmless(record, workspace, deputes_own(home))
    thread = connection.jobs.turns(job.conversation)
    # Later turns only show whether they share this result, so the action can do without them.
    with suppress(Conflict, Unreachable):
        fetch_records(connection, [turn for turn in thread if turn.number > job.number])
