"""Acting on results. `Client` comes here for all that needs this machine's files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from depute.causes import coded
from depute.client.connected import Connected
from depute.errors import BadInput, Conflict
from depute.job import Job, Review
from depute.operations.connection import Connection, connection_of
from depute.outcome import NotLanded
from depute.review import Action, NeedsConsent, Reviewed
from depute.store.holds import holding
from depute.store.record import JobRecord
from depute.store.transitions import Decided, HeldBack
from depute_worker.job.evidence.result import (
    destination_of,
    is_delivered,
    load_result,
    missing_foundations,
    show_again,
    turns_of,
)
from depute_worker.job.landing.turns import with_superseded
from depute_worker.machine.authorship import unexplained
from depute_worker.machine.diffs import diff_from_afar, diff_now, diff_of_turn, patch_of
from depute_worker.machine.doubts import doubts_about
from depute_worker.machine.landing import can_be_mended, land, revert_landed
from depute_worker.machine.travel import bring_home, has_record, make_parcel, results_in_files
from depute_worker.stack.migration import migrate
from depute_worker.workspace import Result, TurnRecord, Written
from depute_worker.workspace.files import Edit
from depute_worker.workspace.landing.branch import YOUR_FILES, conflict_with
from depute_worker.workspace.paths import as_unicode, listing
from depute_worker.workspace.result.plan import Clashes

__all__ = [
    "apply",
    "apply_or_find_conflicts",
    "diff_from_afar",
    "diff_now",
    "diff_of_turn",
    "discard",
    "land",
    "make_parcel",
    "migrate",
    "results_in_files",
    "revert",
    "take_back",
    "to_land",
    "undo",
]


@dataclass(frozen=True)
class _Subject:
    """A job that an action names."""

    job: Job
    #: The jobs whose result this is, which share its fate.
    turns: list[Job]
    result: Result
    #: Its whole conversation.
    thread: list[Job]


def apply(
    connection: Connection,
    ids: Sequence[str],
    paths: Collection[str],
    *,
    markers: bool,
    dry_run: bool = False,
) -> Reviewed:
    with _acting_on(connection, ids) as subjects:
        results = [each.result for each in subjects]
        if not paths:
            _require_foundations(connection, subjects)
            _require_more_than_ignored_files(subjects)
        touched = [job for each in subjects for job in with_superseded(each.thread, each.turns)]
        destination = destination_of(
            connection.home, [each.job for each in subjects], touched, dry_run=dry_run
        )
        written = destination.apply(results, paths, markers=markers)
        # A result that is not in the user's files must stay pending, or retention would delete it.
        settled = [each for each in subjects if is_delivered(each.result, written)]
        given = [job for each in settled for job in with_superseded(each.thread, each.turns) if job.review]
        if not dry_run:
            _mark(connection, {job.id: "applied" for job in given})
        return _report("apply", subjects, written, [name for result in results for name in result.side_work])


def apply_or_find_conflicts(
    connection: Connection, ids: Sequence[str]
) -> tuple[Reviewed, list[tuple[JobRecord, NotLanded]]]:
    """Each result by itself. Those in a conflict that their agent could mend are returned, with the facts."""
    jobs, changed, conflicts = _ended(connection, ids), set[str](), []
    for job in (connection.jobs.record(each.id) for each in jobs):
        try:
            changed.update(apply(connection, [job.id], (), markers=False).changed)
        except Clashes as error:
            if not can_be_mended(connection, job):
                raise
            conflicts.append((job, conflict_with(YOUR_FILES, error.paths).why))
    done = Reviewed(job=jobs[-1].id, jobs=[job.id for job in jobs], action="apply", changed=sorted(changed))
    return done, conflicts


def to_land(connection: Connection, ids: Sequence[str]) -> list[Job]:
    """The jobs that have these results now. One that has not ended is mending its result."""
    migrate(connection)
    latest = []
    for job in map(connection.jobs.get, map(connection.jobs.resolve, ids)):
        for turn in connection.jobs.turns(job.conversation, brief=True):
            if job.superseded_by == turn.id or (turn.mends == job.id and not turn.ended):
                job = turn
        latest.append(job)
    mending = {job.id: job for job in latest if job.mends and not job.ended}
    others = [job.id for job in latest if job.id not in mending]
    jobs = _ended(connection, others) if others or not mending else []
    for job in jobs:
        bring_home(connection, job)
    return [*jobs, *mending.values()]


def take_back(
    client: Connected, ids: Sequence[str], *, by_person: bool, checked: bool, dry_run: bool
) -> Reviewed:
    connection = connection_of(client)
    jobs = _of_one_workspace(connection, ids)
    return revert_landed(client, jobs, by_person=by_person, checked=checked, dry_run=dry_run)


def revert(
    connection: Connection,
    ids: Sequence[str],
    paths: Collection[str],
    *,
    everything: bool,
    turn: bool,
    dry_run: bool,
) -> Reviewed:
    with _acting_on(connection, ids, alone=turn) as subjects:
        turns = [job for each in subjects for job in each.turns]
        approve = None if everything else partial(_require_consent, subjects, bool(paths))
        destination = destination_of(connection.home, [each.job for each in subjects], turns, dry_run=dry_run)
        written = destination.revert([each.result for each in subjects], paths, approve)
        undecided = [job for job in turns if job.review in ("pending", "discarded")]
        if undecided == turns and not written.changed:
            job_id = subjects[-1].job.id
            raise Conflict(
                f"The changes of job {job_id} are not in your files, so there is nothing to revert. "
                f"To reject them: depute discard {job_id}",
                code="not_applied",
            )
        if written.whole and not dry_run:
            taken_out = [job for job in turns if job not in undecided and (job.changes or job.review)]
            _mark(connection, dict.fromkeys([job.id for job in taken_out], "reverted"))
        return _report("revert", subjects, written)


def undo(connection: Connection, ids: Sequence[str], *, dry_run: bool) -> Reviewed:
    """Restore what the last apply or revert of these jobs replaced."""
    with _acting_on(connection, ids) as subjects:
        job = subjects[-1].job
        guessed = {turn.id: _review_before_last_action(job) for turn in subjects[-1].turns}
        destination = destination_of(connection.home, [each.job for each in subjects], [], dry_run=dry_run)
        written = destination.undo(lambda reviews: _mark(connection, guessed if reviews is None else reviews))
        return _report("undo", subjects, written)


def _review_before_last_action(job: Job) -> Review:
    """A guess, for the backups of format 1, which did not note the reviews."""
    if job.review == "reverted":
        return "applied"
    return "pending" if job.checkout else "reverted"


def discard(connection: Connection, ids: Sequence[str]) -> Reviewed:
    """It needs no files, so it works on any machine."""
    migrate(connection)
    jobs, rejected = _ended(connection, ids), []
    for job in jobs:
        thread = connection.jobs.turns(job.conversation, brief=True)
        if job.review not in ("pending", "discarded"):
            way_on = f"To take its changes out of your files: depute revert {job.id}"
            raise Conflict(f"Job {job.id} has no pending result. {way_on}", code="not_pending", job=job.id)
        if later := [
            t.id for t in thread if t.number > job.number and (t.review == "pending" or not t.ended)
        ]:
            raise Conflict(
                f"Job {later[-1]} follows up job {job.id} and has its changes too. Discard that one.",
                code="followed_up",
                job=later[-1],
            )
        rejected += [turn.id for turn in thread if turn.review == "pending"]
    _mark(connection, dict.fromkeys(rejected, "discarded"))
    return Reviewed(job=jobs[-1].id, jobs=[job.id for job in jobs], action="discard")


def _ended(connection: Connection, ids: Sequence[str], *, alone: bool = False) -> list[Job]:
    """Oldest first. A job stands for the turns before it, unless each is meant `alone`."""
    jobs = sorted(
        map(connection.jobs.get, set(map(connection.jobs.resolve, ids))), key=lambda job: job.number
    )
    if not jobs:
        raise BadInput("Name at least one job. See `depute list --pending`.", code="no_job_named")
    for job in jobs:
        if not job.ended:
            raise Conflict(
                f"Job {job.id} is still {job.state}. Wait for it, or cancel it, first.",
                code="not_ended",
                job=job.id,
            )
    covered = {turn.id for job in jobs for turn in turns_of(connection, job) if turn.id != job.id}
    return jobs if alone else [job for job in jobs if job.id not in covered]


def _of_one_workspace(connection: Connection, ids: Sequence[str], *, alone: bool = False) -> list[Job]:
    migrate(connection)
    jobs = _ended(connection, ids, alone=alone)
    for job in jobs:
        if job.changes is None:
            why = job.note_with_cause(job.changes_note or coded("It never ran.", code="never_ran"))
            raise Conflict(
                f"Job {job.id} has no measured changes. {why}",
                code="no_measured_changes",
                job=job.id,
                why=why,
            )
        bring_home(connection, job)
        if job.workspace != jobs[0].workspace:
            raise BadInput(
                f"Jobs {jobs[0].id} and {job.id} have different workspaces. Take one at a time.",
                code="many_workspaces",
            )
    return jobs


@contextmanager
def _acting_on(
    connection: Connection, ids: Sequence[str], *, alone: bool = False
) -> Iterator[list[_Subject]]:
    jobs = _of_one_workspace(connection, ids, alone=alone)
    with holding(connection.link, jobs[0].workspace):
        # Read again: another action may have had the hold first.
        yield [_subject(connection, connection.jobs.get(job.id), alone) for job in jobs]


def _subject(connection: Connection, job: Job, alone: bool) -> _Subject:
    home = connection.home
    turns = [job] if alone else turns_of(connection, job)
    result = load_result(home, turns)
    if job.changes and not (result.turns or alone):
        raise Conflict(
            f"The result of job {job.id} is no longer in {home.job_folder(job.id)}. See its diff.",
            code="result_gone",
            job=job.id,
        )
    thread = [] if alone else connection.jobs.turns(job.conversation)
    for later in (turn for turn in thread if turn.number > job.number and turn.changes is not None):
        record = TurnRecord.read(home.job_folder(later.id))
        if not (later.ended and has_record(connection, later)) or (record and record.is_work):
            break
        turns.append(later)  # It added nothing, so it has the same result.
    return _Subject(job, turns, result, thread)


def _require_foundations(connection: Connection, subjects: Sequence[_Subject]) -> None:
    """A job that came `after` another started from its result."""
    turns = [job for each in subjects for job in each.turns]
    missing = missing_foundations(connection, turns, None)
    if missing:
        jobs = sorted([*missing, *(each.job for each in subjects)], key=lambda job: job.number)
        raise Conflict(
            f"Job {subjects[-1].job.id} builds on changes that are not in your files yet. "
            f"Use: depute apply {' '.join(job.id for job in jobs)} (or, to go without them, add --path .)",
            code="builds_on_others",
            jobs=" ".join(job.id for job in jobs),
        )


def _require_more_than_ignored_files(subjects: Sequence[_Subject]) -> None:
    for each in subjects:
        if each.result.outputs and not each.result.paths:
            raise Conflict(
                f"Job {each.job.id} made only files that git ignores: {listing(each.result.outputs)}. "
                f"Name those that you want with --path, or copy them from: depute open {each.job.id}",
                code="only_ignored",
                job=each.job.id,
            )


def _require_consent(subjects: Sequence[_Subject], partly: bool, edits: Mapping[str, Edit]) -> None:
    """A person may have edited between two turns, or beside one that ran in place."""
    doubtful: set[str] = set()
    staying: set[str] = set()
    beside: set[str] = set()
    for each in subjects:
        doubtful.update(filter(each.result.is_entangled, each.result.paths))
        # If the files look like a turn that is not applied, somebody else has made them so.
        doubtful.update(*(turn.files for turn in each.result.turns if turn.job not in each.result.applied))
        for turn in (turn for turn in each.result.turns if not turn.private):
            doubtful |= unexplained(turn, Path(each.job.workspace))
            staying.update(() if partly else turn.unstored)
            beside.update(() if partly else turn.outside)
    doubtful &= edits.keys()
    if not (doubtful or staying or beside):
        return
    patch = patch_of({path: edits[path] for path in doubtful})
    paths = sorted(map(as_unicode, doubtful | staying | beside))
    raise NeedsConsent(doubts_about(doubtful, staying, beside), paths, patch)


def _mark(connection: Connection, reviews: Mapping[str, Review | None]) -> None:
    jobs = connection.jobs
    for job in jobs.read(list(reviews), brief=True):
        if job.review != "landed":  # What is on a branch stays there, whatever happens to the files.
            review = reviews[job.id]
            settled = [] if review == "pending" else [HeldBack(not_landed=None)]
            jobs.annotate(job.id, Decided(review=review), *settled)
    # Whether a follow-up removes a file of an earlier turn depends on whether that turn is applied.
    for conversation in {job.conversation for job in jobs.read(list(reviews), brief=True)}:
        for job in jobs.read(jobs.thread(conversation)[1:]):
            if job.ended and job.changes is not None:
                turns = turns_of(connection, job)
                is_at_hand = all(has_record(connection, turn) for turn in turns)
                if is_at_hand and load_result(connection.home, turns).takes_back_a_file:
                    show_again(connection, turns)


def _report(
    action: Action, subjects: Sequence[_Subject], written: Written, elsewhere: Sequence[str] = ()
) -> Reviewed:
    return Reviewed(
        job=subjects[-1].job.id,
        jobs=[each.job.id for each in subjects],
        action=action,
        changed=written.changed,
        conflicts=written.marked,
        kept=written.kept,
        ignored=written.ignored,
        unmeasured=written.unstored,
        elsewhere=list(elsewhere),
    )
