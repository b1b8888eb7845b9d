"""A conversation's result: from its jobs to their turn records, and back to what callers are shown."""

import os
from collections.abc import Sequence
from pathlib import Path

from depute.causes import coded, replaced, together
from depute.config.home import Home
from depute.job import Job
from depute.operations.connection import Connection
from depute.outcome import Change
from depute.store.transitions import Measured
from depute_worker.workspace import Destination, Result, TurnRecord, Written
from depute_worker.workspace.git.repository import Repository

#: What Redis holds for a producer on another machine. The whole patch is always on the worker's disk.
MAX_STORED_PATCH_BYTES = 16 * 2**20
MAX_STORED_CHANGES = 20_000


def turns_of(connection: Connection, job: Job) -> list[Job]:
    """The measured turns that make up an ended job's result, itself last."""
    jobs = connection.jobs
    left_out = jobs.record(job.id).discarded_turns
    turns = jobs.read([turn for turn in jobs.thread(job.conversation) if turn not in left_out])
    return [turn for turn in turns if turn.ended and turn.changes is not None and turn.number <= job.number]


def turns_in(turns: Sequence[Job]) -> list[Job]:
    """Those of a conversation's turns that its checkout holds on top of the files that it started from."""
    found: list[Job] = []
    for turn in turns:
        if turn.superseded_by:
            found = []
        elif turn.checkout:  # One that was displaced started afresh, from the user's files.
            found = [*found, turn] if turn.worktree else [turn]
        elif turn.changes is not None:
            found = []
    return found


def turns_to_go_on_from(earlier: Sequence[Job]) -> list[Job]:
    """The same, or none if the next turn starts from the user's files instead."""
    turns = turns_in(earlier)
    return turns if turns and (turns[-1].worktree or turns[-1].review == "pending") else []


def built_on(earlier: Sequence[Job]) -> list[Job]:
    """Those of a conversation's turns that a job which runs now starts from."""
    left_out = thrown_out(earlier)
    return [turn for turn in earlier if turn.ended and turn.changes is not None and turn.id not in left_out]


def thrown_out(earlier: Sequence[Job]) -> list[str]:
    """A turn that was reverted is still in its checkout, if the conversation goes on there."""
    in_checkout = {turn.id for turn in turns_to_go_on_from(earlier)}
    return [
        turn.id
        for turn in earlier
        if turn.superseded_by
        or turn.review == "discarded"
        or (turn.review == "reverted" and turn.id not in in_checkout)
    ]


def is_known_to_be_in(job: Job, commit: str | None) -> bool:
    """Whether its record puts a job's result in the history of that commit, or else in the user's files."""
    if not (job.checkout or (job.changes and job.mode.writes)):  # It has no result that could be missing.
        return True
    if job.commit:
        repository = Repository.around(Path(job.workspace))
        in_history = bool(repository and repository.leads_to(commit or "HEAD", job.commit))
        return in_history or not (commit or job.checkout)
    return job.review == "landed" or (not commit and _is_in_files(job))


def _is_in_files(job: Job) -> bool:
    return job.review == "applied" or not (job.review or job.checkout)


def missing_foundations(connection: Connection, turns: Sequence[Job], commit: str | None) -> list[Job]:
    """The results that these turns started from, by `after`, and that are not known to be there."""
    seen, waiting = {job.id for job in turns}, [job for job in turns if job.checkout]
    missing = []
    while waiting:
        for other in connection.jobs.read(waiting.pop().after):
            is_new = other.workspace == turns[0].workspace and other.id not in seen
            if is_new and not is_known_to_be_in(other, commit):
                seen.add(other.id)
                missing += [other] if other.changes else []
                waiting.append(other)
    return missing


def load_result(home: Home, jobs: Sequence[Job], latest: TurnRecord | None = None) -> Result:
    """The result of these turns, and of the `latest` after them."""
    turns = [*(TurnRecord.read(home.job_folder(job.id)) for job in jobs), latest]
    applied = {job.id for job in jobs if _is_in_files(job)}
    if latest and not latest.private:
        applied.add(latest.job)
    return Result([turn for turn in turns if turn and not turn.is_empty], applied)


def show(result: Result, job_id: str, patch: Path) -> Measured:
    """Write the result's patch, and return what the record of its last job is to say."""
    changes = result.show(patch)
    notes = [result.partial] if result.partial else []
    if len(changes) > MAX_STORED_CHANGES:
        notes.append(
            coded(
                "Only {most} of {count} changes are listed; the patch has all.",
                code="listed_in_part",
                most=f"{MAX_STORED_CHANGES:,}",
                count=f"{len(changes):,}",
            )
        )
    own = [change for turn in result.turns if turn.job == job_id for change in turn.changes]
    return Measured(
        changes=changes[:MAX_STORED_CHANGES],
        changes_note=together(notes) or None,
        turn_changes=None if own == changes else own[:MAX_STORED_CHANGES],
    )


def patch_to_share(connection: Connection, patch: Path, others: Sequence[Job]) -> bytes | None:
    """The patch, if Redis may hold it. One that it lacks of the `others` may have held a secret."""
    if not os.path.exists(patch) or patch.stat().st_size > MAX_STORED_PATCH_BYTES:
        return None
    with_patches = [job.id for job in others if any(change.in_patch for change in job.changes or ())]
    return patch.read_bytes() if connection.jobs.has_patches(with_patches) else None


def show_again(connection: Connection, turns: Sequence[Job]) -> None:
    """Bring the patch and the record of an ended follow-up, the last of `turns`, up to date."""
    home, job = connection.home, turns[-1]
    patch = home.patch_file(job.id)
    result = load_result(home, turns)
    connection.jobs.annotate(job.id, as_masked(connection, show(result, job.id, patch), result, turns))
    connection.jobs.save_patch(job.id, patch_to_share(connection, patch, turns))


def as_masked(connection: Connection, measured: Measured, result: Result, ended: Sequence[Job]) -> Measured:
    """With each file named as the job that changed it named it, since only that job knew its secrets."""
    names: dict[str, str] = {}
    masked = {job.id for job in ended if job.masked}
    for turn in (turn for turn in result.turns if turn.job in masked):
        for raw, shown in zip(turn.changes, connection.jobs.record(turn.job).own_changes, strict=False):
            pairs = [(raw.path, shown.path), (raw.old_path or "", shown.old_path or "")]
            names |= {name: stored for name, stored in pairs if name != stored}
    if not names:
        return measured

    def renamed(changes: list[Change]) -> list[Change]:
        return [
            c.model_copy(
                update={
                    "path": names.get(c.path, c.path),
                    "old_path": names.get(c.old_path or "", c.old_path),
                }
            )
            for c in changes
        ]

    note = measured.changes_note
    for name, stored in names.items():
        note = note and replaced(note, name, stored)
    return Measured(
        changes=measured.changes and renamed(measured.changes),
        changes_note=note,
        turn_changes=measured.turn_changes and renamed(measured.turn_changes),
    )


def is_delivered(result: Result, written: Written) -> bool:
    """Whether an apply has brought all of a result to the user's files. If not, it stays pending.

    Ignored files count only where they are all that the job made.
    """
    outputs_left = not result.paths and (written.ignored or result.outputs - result.ignored.keys())
    return written.whole and not (result.side_work or result.partial or outputs_left)


def destination_of(
    home: Home, named: Sequence[Job], touched: Sequence[Job], *, dry_run: bool = False
) -> Destination:
    """The `named` jobs' workspace. The backup notes the reviews of the `touched` jobs, for `undo`."""
    return Destination(
        Path(named[-1].workspace),
        root=home.folder("shadows"),
        shelves=[backup_shelf(home, job.id) for job in named],
        reviews={each.id: each.review for each in touched},
        dry_run=dry_run,
    )


def backup_shelf(home: Home, job_id: str) -> Path:
    return home.job_folder(job_id) / "backup"
