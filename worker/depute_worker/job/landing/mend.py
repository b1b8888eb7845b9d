"""A mending round: the job's checkout starts again from newer files, with its result laid on top.

As in `git rebase`, the result is then a change to those files. What it was before is kept in the job's
folder, and comes back if the round fails.
"""

from dataclasses import asdict
from pathlib import Path

from depute.causes import coded
from depute.config.home import CLEARED, Home
from depute.formats.files import sync_folder, write_whole
from depute.outcome import Caution, CautionKind, NotLandedReason
from depute.store.record import JobRecord, Laid, Mending
from depute.store.transitions import (
    Cautioned,
    Closing,
    HeldBack,
    LeftOut,
    Measured,
    Mends,
    Rebased,
    ReviewDue,
    Superseded,
    Worded,
)
from depute_worker.job.assignment import Assignment
from depute_worker.job.evidence.measure import measure, result_of, take_baseline
from depute_worker.job.evidence.result import built_on
from depute_worker.job.landing.advance import start_of
from depute_worker.job.landing.goal import Goal
from depute_worker.job.landing.result import JOB_FAILED
from depute_worker.job.landing.turns import (
    messages_of,
    pass_on_reason,
    result_in,
    result_turns,
    thread_of,
    yet_to_land,
)
from depute_worker.job.worktree.checkout import check_out, set_aside
from depute_worker.job.worktree.sent import required_at_hand, source_of
from depute_worker.process.run import stop_all
from depute_worker.workspace import Pool, Result, Shadow
from depute_worker.workspace.checkout import build
from depute_worker.workspace.checkout.pool import Checkout, CheckoutState
from depute_worker.workspace.disk import read_json, remove_tree, write_json
from depute_worker.workspace.files import Files
from depute_worker.workspace.git.command import Git
from depute_worker.workspace.git.repository import Repository, top_of
from depute_worker.workspace.landing.dropped import dropped_files
from depute_worker.workspace.landing.renames import Drift, add_result, base_of, edits_of
from depute_worker.workspace.paths import as_unicode, listing, prefix_of
from depute_worker.workspace.result.plan import Plan
from depute_worker.workspace.result.transaction import write_edits
from depute_worker.workspace.result.turn import PATCH, RECORD
from depute_worker.workspace.travel.clearing import withhold

_JOB, _CHECKOUT, _SHARED_PATCH = "job.json", "checkout.json", "shared.patch"


def goal_of(work: Assignment) -> Goal:
    job = work.job
    onto = job.land or job.branch or ""
    return Goal.of(job, onto, pr=job.pr, env=work.submitted_env, head=job.branch)


def start_from_tip(work: Assignment) -> None:
    """A conversation that is to land begins from its branch as it is when its turn comes."""
    job = work.job
    if job.lands and not (job.checkout or job.start or job.base or job.from_):
        goal = goal_of(work)
        work.lease.stage(Rebased(start=start_of(goal.branch, goal.origins), checkout=None, baseline="due"))


def rebase(work: Assignment) -> None:
    """Make a due round's folder ready. After a crash it begins again from what was kept."""
    mending = work.job.mending
    if not mending or mending.laid:
        return
    kept = _kept_folder(work.home, work.job.id, mending)
    if not kept.exists():
        _keep(work, mending, kept)
    before = JobRecord.model_validate_json((kept / _JOB).read_bytes())
    thread, goal = thread_of(work.connection, before), goal_of(work) if work.job.lands else None
    turns = yet_to_land(thread, before, goal) if goal else result_turns(thread, before)
    ids = [turn.id for turn in turns]
    places = _places_before(work.home, work.job.id, mending, ids)
    result = result_in(places)
    all_ids = [turn.id for turn in result_turns(thread, before)]
    base = base_of(result_in(_places_before(work.home, work.job.id, mending, all_ids)))
    may_be_the_message = mending.cause.reason == NotLandedReason.HOOK_FAILED
    with required_at_hand(work) as workspace:
        repository = Repository.around(workspace)
        messages = messages_of(turns, places, repository) if repository else []
    worded = Worded(earlier_messages=messages, keeps_messages=not may_be_the_message)

    _supersede(work, [turn.id for turn in work.earlier if not turn.superseded_by], work.job.id)
    _start_again(work, start_of(goal.branch, goal.origins) if goal else None, result)
    patch = kept / work.home.patch_file(work.job.id).name
    with required_at_hand(work):  # Another worker may have put another job's commit there.
        laid = _lay(result, Path(work.job.folder), _drift(work, base), patch, ids)
    work.lease.save(measure(work), worded, Mends(mending=mending.model_copy(update={"laid": laid})))


def dropped_work(work: Assignment) -> list[Caution]:
    """A caution if the result lacks some of what it had before the latest round."""
    job = work.job if work.job.mending else _round_in_doubt(work)
    if not (job and job.mending and job.mending.laid):
        return []
    laid = job.mending.laid
    old, mended = result_in(_places_before(work.home, job.id, job.mending, laid.turns)), result_of(work)
    paths = dropped_files(edits_of(old), edits_of(mended), laid.moved, Files(Path(work.job.folder)))
    if job.mending.cause.reason == NotLandedReason.HOOK_FAILED:  # A linter often wants a line taken out.
        paths = [path for path in paths if laid.moved.get(path, path) not in mended.paths]
    text = coded(
        "Mending left out changes to {paths}. The result as it was: {patch}",
        code="work_dropped",
        paths=listing(paths),
        patch=laid.patch,
    )
    return [Caution(kind=CautionKind.WORK_DROPPED, text=text)] if paths else []


def _round_in_doubt(work: Assignment) -> JobRecord | None:
    """A follow-up keeps the caution until it has put the work back, or a person has taken the result."""
    for turn in reversed(built_on(work.earlier)):
        if turn.review == "pending" and any(each.kind == CautionKind.WORK_DROPPED for each in turn.cautions):
            record = work.connection.jobs.record(turn.id)
            if record.mending:
                return record
    return None


def is_mending(job: JobRecord) -> bool:
    """Whether a round is due or under way."""
    attempts = job.attempts[job.mending.since :] if job.mending else []
    return bool(job.mending) and not any(attempt.judged and not attempt.failure for attempt in attempts)


def leave_unlanded(work: Assignment) -> None:
    """For a job that ends without success."""
    job = work.job
    kept = _kept_folder(work.home, job.id, job.mending) if job.mending and is_mending(job) else None
    if kept and kept.exists():
        _restore(work, kept)
    elif job.lands and job.review_due == "pending" and not (job.not_landed and is_mending(job)):
        pass_on_reason(work.connection, work.earlier, job, JOB_FAILED)
        work.lease.stage(HeldBack(not_landed=JOB_FAILED))


def _restore(work: Assignment, kept: Path) -> None:
    """A half-mended result is worth less than the one before it."""
    job = work.job
    work.lease.save_unless_told(Closing())  # Another turn would go on in a folder that is not ready.
    if not work.job.closing:
        return
    before = JobRecord.model_validate_json((kept / _JOB).read_bytes())
    _copy_record(work, kept, work.home.job_folder(job.id))
    work.lease.save_patch((kept / _SHARED_PATCH).read_bytes())
    checkout = _checkout(work)
    with checkout.locked():
        state = CheckoutState(**read_json(kept / _CHECKOUT))
        _copy_start(checkout, state, job.id, checkout.start_name)
        checkout.save(state, ready_ns=0, reserved=False)
    _supersede(work, [turn.id for turn in work.earlier if turn.id not in before.discarded_turns], None)
    work.lease.stage(
        Rebased(start=before.start, checkout=before.checkout, baseline=before.baseline),
        Measured(changes=before.changes, changes_note=before.changes_note, turn_changes=before.turn_changes),
        LeftOut(discarded_turns=before.discarded_turns),
        ReviewDue(review_due=before.review_due, reviewed_with=before.reviewed_with),
        Cautioned(cautions=before.cautions),
        Worded(earlier_messages=before.earlier_messages, keeps_messages=before.keeps_messages),
    )


def _checkout(work: Assignment) -> Checkout:
    return Pool(work.home.data).checkout(work.job.conversation)


def _kept_folder(home: Home, job_id: str, mending: Mending) -> Path:
    """A turn's record takes its job's id from its folder's name."""
    return home.job_folder(job_id) / f"before-mending-{mending.number}" / job_id


def _places_before(home: Home, job_id: str, mending: Mending, turns: list[str]) -> list[Path]:
    """The folders with these turns' records, as they were before a round of this job."""
    return [_kept_folder(home, turn, mending) if turn == job_id else home.job_folder(turn) for turn in turns]


def _keep(work: Assignment, mending: Mending, kept: Path) -> None:
    job = work.job
    if not mending.since:  # It was submitted to mend an earlier turn, whose folder a person may have edited.
        work.home.job_folder(job.id).mkdir(mode=0o700, exist_ok=True)
        check_out(work)
        work.lease.stage(*take_baseline(work))
        work.lease.stage(measure(work))
    draft, checkout = kept.with_name("draft"), _checkout(work)
    remove_tree(draft)
    draft.mkdir(mode=0o700, parents=True)
    _copy_record(work, work.home.job_folder(job.id), draft)
    write_whole(draft / _SHARED_PATCH, work.connection.jobs.patch(job.id) or b"")
    write_whole(draft / _JOB, work.job.model_dump_json().encode())
    state = checkout.state or build.resume(
        checkout, build.CheckoutSpec(workspace=source_of(work.home, job), env={})
    )
    write_json(draft / _CHECKOUT, asdict(state))
    _copy_start(checkout, state, checkout.start_name, job.id)
    draft.rename(kept)
    sync_folder(kept.parent)


def _copy_record(work: Assignment, source: Path, target: Path) -> None:
    withhold(target)
    for name in (RECORD, PATCH, work.home.patch_file(work.job.id).name, CLEARED):
        if (source / name).exists():
            write_whole(target / name, (source / name).read_bytes())
        else:
            (target / name).unlink(missing_ok=True)


def _copy_start(checkout: Checkout, state: CheckoutState, old_name: str, new_name: str) -> None:
    """Pin the files that the conversation began from under another name."""
    shadow = Shadow(checkout.shadows, Path(state.source))
    with shadow.opened():
        if start := shadow.records.baseline(old_name):
            shadow.records.save(new_name, start)


def _supersede(work: Assignment, ids: list[str], by: str | None) -> None:
    for turn in ids:
        work.connection.jobs.annotate(turn, Superseded(superseded_by=by))
    work.earlier[:] = work.connection.jobs.read([turn.id for turn in work.earlier])


def _start_again(work: Assignment, commit: str | None, result: Result) -> None:
    """From that commit, or else from the user's files as they are now."""
    job = work.job
    stop_all(work.home.job_folder(job.id))
    for run in work.home.job_folder(job.id).glob("setup*"):
        remove_tree(run)
    checkout = _checkout(work)
    with checkout.locked():
        state = checkout.state
        if checkout.is_ready:
            checkout.vacate(checkout.holdings())
            if not state or state.reserved or result.outputs - result.ignored.keys():
                set_aside(work, checkout)
    work.lease.stage(Rebased(start=commit, checkout=None, baseline="due"))
    check_out(work)
    Shadow(work.home.folder("shadows"), Path(work.job.folder)).forget(job.id)
    work.lease.stage(*take_baseline(work))


def _drift(work: Assignment, base: str | None) -> Drift:
    """Up to the commit from which the job has started again. For `apply`, that is the user's own."""
    workspace, tip = source_of(work.home, work.job).resolve(), work.job.start or "HEAD"
    top = top_of(workspace)
    return Drift(Git(top), base or tip, tip, prefix_of(workspace, top))


def _lay(result: Result, folder: Path, drift: Drift, patch: Path, turns: list[str]) -> Laid:
    plan = Plan(Files(folder, durable=False), markers=True)
    followed = add_result(plan, result, drift)
    plan.put_ignored(result, result.ignored)
    unmerged = plan.conflicts  # Once written, a new file would be in its own way.
    write_edits(plan.files, plan.clean_edits())
    return Laid(
        marked=sorted(map(as_unicode, plan.marked)),
        unmerged=sorted(map(as_unicode, unmerged)),
        moved={as_unicode(old): as_unicode(new) for old, new in followed.moved.items()},
        disputed=sorted(map(as_unicode, followed.disputed)),
        patch=str(patch),
        turns=turns,
    )
