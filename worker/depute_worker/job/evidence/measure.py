"""A job's measured changes: from its folder into its turn record, and from there into its job's record."""

import os
import sys
from pathlib import Path

from depute.causes import coded
from depute.job import Attempt
from depute.store.transitions import Baselined, LeftOut, Measured, Noted, ReviewDue, Transition
from depute_worker.job.assignment import Assignment
from depute_worker.job.evidence.result import (
    as_masked,
    built_on,
    destination_of,
    is_delivered,
    load_result,
    patch_to_share,
    show,
    thrown_out,
)
from depute_worker.process import monitor
from depute_worker.workspace import Pool, Result, Shadow, TurnRecord, WorkspaceError, record_turn
from depute_worker.workspace.measuring.by_products import CheckRun
from depute_worker.workspace.paths import listing
from depute_worker.workspace.result.turn import BY_PRODUCTS
from depute_worker.workspace.travel.clearing import clear, is_withheld, withhold


def _shadow(work: Assignment) -> Shadow:
    return Shadow(work.home.folder("shadows"), Path(work.job.folder))


def take_baseline(work: Assignment) -> list[Transition]:
    """What to save before anything is launched."""
    job = work.job
    # A job that was steered into writing has come to hold its repository since its own baseline.
    shadows = [Shadow(work.home.folder("shadows"), Path(job.repository))] if job.repository else []
    if job.baseline == "due":
        shadows.append(_shadow(work))
    try:
        for shadow in shadows:
            # The job was requeued with no edits of its own, so its old baseline would show others' edits.
            if job.baseline == "due" and job.attempts:
                shadow.forget(job.id)
            shadow.begin(job.id, work.note)
    except WorkspaceError as error:
        work.outwait_full_disk(error)
        why = coded("No baseline could be taken: {error}", code="no_baseline", error=error)
        return [Baselined(baseline="failed"), _unmeasured(work, why)]
    return [Baselined(baseline="taken")] if job.baseline == "due" else []


def measure(work: Assignment, *, checked: bool = False) -> Measured:
    """Record what has changed since the baseline. `changes` are the whole result's.

    `checked` says that the last attempt's check has run since the last time.
    """
    job, home, earlier = work.job, work.home, built_on(work.earlier)
    if job.baseline != "taken":
        return Measured(
            changes=job.changes, changes_note=job.changes_note and job.note_with_cause(job.changes_note)
        )
    try:
        named = [*map(work.mask.reveal, job.named_paths)]
        withhold(home.job_folder(job.id))
        turn = record_turn(
            _shadow(work),
            job.id,
            home.job_folder(job.id),
            named,
            private=bool(job.checkout),
            idle=_idle(work),
            check=_last_check(work) if checked else None,
            ran_commands=job.ran_commands or len(job.attempts) > 1,  # The record speaks only of the last.
        )
        _clear(work, turn)
        measured = _publish(work, load_result(home, earlier, turn))
    except WorkspaceError as error:
        work.outwait_full_disk(error)
        why = coded("The workspace could not be measured: {error}", code="not_measured", error=error)
        return _unmeasured(work, why)
    work.lease.stage(LeftOut(discarded_turns=thrown_out(work.earlier)))
    if checked:
        _note_by_products(work, turn)
    if turn.is_work:
        work.lease.stage(ReviewDue(review_due="pending" if turn.private else None))
    else:
        work.lease.stage(ReviewDue(review_due=None, reviewed_with=earlier[-1].id if earlier else None))
    return measured


def _note_by_products(work: Assignment, turn: TurnRecord) -> None:
    """It replaces the note of an earlier check, whose files the agent may have taken over since."""
    job, paths, copies = work.job, listing(turn.by_products), turn.folder / BY_PRODUCTS
    if not turn.private:  # Nothing tells the check's files from those that a person saved meanwhile.
        note = coded(
            "Left out {paths}, written while the check ran and still in your folder.",
            code="written_during_check",
            paths=paths,
        )
    elif copies.exists():
        note = coded(
            "Left out what only the check wrote: {paths}. Copies: {folder}",
            code="check_wrote_copied",
            paths=paths,
            folder=copies,
        )
    else:
        note = coded("Left out what only the check wrote: {paths}.", code="check_wrote", paths=paths)
    notes = [text for text in job.notes if text not in job.by_product_notes]
    if turn.by_products:
        work.keep_causes([note])
        notes.append(note)
    if notes != job.notes:
        work.lease.stage(Noted(notes=notes))


def _unmeasured(work: Assignment, why: str) -> Measured:
    work.keep_causes([why])
    return Measured(changes=None, changes_note=why)


def _clear(work: Assignment, turn: TurnRecord) -> None:
    """It may have taken a secret from an earlier turn's files, which only that turn knew as one."""
    earlier = (work.home.job_folder(job.id) for job in work.earlier if job.review != "discarded")
    if not any(map(is_withheld, earlier)):
        holds_secret = work.mask.finds_any if work.mask else None
        clear(turn, Path(work.job.folder), holds_secret, durable=bool(work.connection.outside_redis))


def _publish(work: Assignment, result: Result) -> Measured:
    """Write the result's patch, share it if that is safe, and return what the job's record is to say."""
    job, earlier, patch_file = work.job, built_on(work.earlier), work.home.patch_file(work.job.id)
    measured = as_masked(work.connection, show(result, job.id, patch_file), result, earlier)
    if measured.changes_note:
        work.keep_causes([measured.changes_note])
    if measured.changes or job.changes:
        patch = patch_to_share(work.connection, patch_file, earlier)
        work.lease.save_patch(None if patch and _holds_a_secret(work, patch, result) else patch)
    return measured


def _holds_a_secret(work: Assignment, patch: bytes, result: Result) -> bool:
    """A patch has binary files compressed, so they are searched as they are."""
    if work.mask.finds_any(patch):
        return True
    for path in result.paths if b"\nGIT binary patch\n" in patch else ():
        sides = [file.data for file in result.edit(path) if file]
        if any(b"\0" in side for side in sides) and any(map(work.mask.finds_any, sides)):
            return True
    return False


def _idle(work: Assignment) -> list[range]:
    """When no agent was free to write. What a test run leaves then, such as `.coverage`, is no result."""
    attempts, periods = work.job.attempts, []
    starts = [int(attempt.started_at.timestamp() * 10**9) for attempt in attempts]
    for attempt, start, end in zip(attempts, starts, [*starts, sys.maxsize][1:], strict=True):
        check_began = _check_began_ns(work, attempt)
        if not attempt.mode.writes:
            periods.append(range(start, end))
        elif check_began:
            periods.append(range(check_began, end))
    return periods


def _check_began_ns(work: Assignment, attempt: Attempt) -> int | None:
    """By the clock of the files' times."""
    check = work.run(f"{attempt.number}-check")
    return (check.folder / monitor.STARTED).stat().st_mtime_ns if check.started else None


def _last_check(work: Assignment) -> CheckRun | None:
    """`None` if none of its files can safely be left out."""
    attempt = work.job.attempts[-1]
    began_ns = _check_began_ns(work, attempt)
    # A job that only reads does not hold the user's folder, where new files may be another job's.
    if not began_ns or not (attempt.mode.writes or work.job.checkout):
        return None
    own = own_turn(work)
    written = [path for path, (_, new) in own.files.items() if new] if own else []
    if not all(os.path.lexists(f"{work.job.folder}/{path}") for path in written):
        # The check has removed a file of the agent's, and what it wrote may be all that is left of that.
        return None
    turns = [*result_of(work).turns, *_foundations(work)]
    agents = {path for turn in turns for path in (*turn.files, *turn.unstored)}
    return CheckRun(began_ns, agents, Path(work.job.workspace) if work.job.checkout else None)


def _foundations(work: Assignment) -> list[TurnRecord]:
    """The other jobs' results in its checkout. Their files are the project's, though no commit has them."""
    state = Pool(work.home.data).checkout(work.job.conversation).state if work.job.checkout else None
    ids = {job_id for under in state.foundations.values() for job_id in under} if state else set()
    return [turn for job_id in ids if (turn := TurnRecord.read(work.home.job_folder(job_id)))]


def own_turn(work: Assignment) -> TurnRecord | None:
    """The job's record as it was last measured, if it had changed anything."""
    return TurnRecord.read(work.home.job_folder(work.job.id))


def result_of(work: Assignment) -> Result:
    """The conversation's result, with the job as it was last measured."""
    return load_result(work.home, built_on(work.earlier), own_turn(work))


def apply_own(work: Assignment) -> None:
    """Bring the job's own changes into the workspace, which it must hold. `Conflict` leaves them pending.

    It is safe to repeat after a crash, since what is there already is not written again.
    """
    result = load_result(work.home, [], own_turn(work))
    job = work.job.model_copy(update={"review": work.job.review_due})
    # Ignored files are applied too, since a job that ran in place would have written them.
    written = destination_of(work.home, [job], [job]).apply([result], with_ignored=True)
    if written.ignored:
        note = coded(
            "Kept your own {paths}. For the job's: depute apply {job} --path PATH",
            code="kept_yours",
            paths=listing(written.ignored),
            job=job.id,
        )
        work.lease.stage(Noted(notes=work.noting(note)))
    if is_delivered(result, written) and not result.outputs - result.ignored.keys():
        whole = result_of(work)
        if whole.takes_back_a_file:
            work.lease.stage(_publish(work, Result(whole.turns, {*whole.applied, job.id})))
        work.lease.save(ReviewDue(review_due="applied"))
