"""The results that a checkout holds on top of the user's files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from depute.causes import coded
from depute.client import Client
from depute.errors import Conflict
from depute.job import Job
from depute.operations.connection import connection_of
from depute_worker.job.evidence.result import is_known_to_be_in
from depute_worker.workspace import TurnRecord, lay_over
from depute_worker.workspace.checkout.patches import apply_patch
from depute_worker.workspace.checkout.pool import CheckoutState
from depute_worker.workspace.checkout.start import Original
from depute_worker.workspace.git.repository import top_of


def unapplied_foundations(client: Client, job: Job, seen: set[str], start: str | None = None) -> list[Job]:
    """The results that this job builds on and its `start`, or the user's files, may lack. Oldest first."""
    found: list[Job] = []
    for other in connection_of(client).jobs.read(job.awaited):
        thrown_out = "discarded" if other.checkout else "reverted"
        wanted = other.workspace == job.workspace and other.review != thrown_out
        if wanted and other.id not in seen and not is_known_to_be_in(other, start):
            seen.add(other.id)
            found += [*unapplied_foundations(client, other, seen, start), *([other] if other.changes else [])]
    return found


def conversation_layers(client: Client, turns: Sequence[Job], state: CheckoutState | None) -> list[Job]:
    """The turns, each after the other jobs' results that were laid under it."""
    layers = []
    for turn in turns:
        wanted = state.foundations.get(turn.id, []) if state else []
        others = connection_of(client).jobs.read(wanted)
        if missing := sorted(set(wanted) - {other.id for other in others}):
            raise Conflict(
                coded(
                    "Job {job} builds on {missing}, which has been removed.",
                    code="foundation_removed",
                    job=turn.id,
                    missing=", ".join(missing),
                )
            )
        layers += [*others, turn] if turn.review != "discarded" else others
    return layers


def laying(
    client: Client, workspace: str, layers: Sequence[Job], without: Sequence[str]
) -> Callable[[Path], None] | None:
    """What takes the edits of `without` out of a checkout and puts those of `layers` in, if there are any."""

    def lay(folder: Path) -> None:
        _take_out(client, without, Original.of(Path(workspace)), top_of(folder))
        _put_in(client, layers, folder)

    return lay if layers or without else None


def _put_in(client: Client, jobs: Sequence[Job], folder: Path) -> None:
    home = connection_of(client).home
    for _, group in groupby(jobs, key=lambda job: job.conversation):
        turns = list(group)
        if turns[-1].machine == home.machine:
            records = (TurnRecord.read(home.job_folder(turn.id)) for turn in turns)
            lay_over([record for record in records if record], folder)
        else:
            apply_patch(home.folder("shadows"), client.diff(turns[-1].id), folder)


def _take_out(client: Client, job_ids: Sequence[str], original: Original, top: Path) -> None:
    """These ran in place, perhaps in a folder above or below the one that the checkout is a copy of."""
    connection = connection_of(client)
    for job in reversed(connection.jobs.read(list(job_ids))):
        turn, workspace = TurnRecord.read(connection.home.job_folder(job.id)), Path(job.workspace)
        if turn:
            _take_out_record(turn, workspace, original, top)
        if turn and turn.outside_record:
            _take_out_record(turn.outside_record, top_of(workspace), original, top)


def _take_out_record(turn: TurnRecord, folder: Path, original: Original, top: Path) -> None:
    """The record's paths count from `folder`."""
    places = {folder / path: versions for path, versions in turn.files.items()}
    files = {
        place.relative_to(original.top).as_posix(): versions
        for place, versions in places.items()
        if place.is_relative_to(original.source)
    }
    lay_over([replace(turn, files=files, renames=[])], top, reverse=True)
