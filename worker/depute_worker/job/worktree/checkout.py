"""Giving a job its private checkout, and telling when it no longer needs it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from depute.causes import coded, together
from depute.client.connected import Connected
from depute.config.home import Home
from depute.config.settings import Settings
from depute.errors import DeputeError, Unreachable, Unreadable
from depute.formats.text import ending
from depute.job import Job
from depute.operations.connection import connection_of
from depute.outcome import FailureKind
from depute.store.record import JobRecord
from depute.store.transitions import CheckedOut, Noted, Waits
from depute.waits import Waiting, WaitReason
from depute_worker.job.assignment import Assignment, JobFailed
from depute_worker.job.environment import for_setup
from depute_worker.job.evidence.result import turns_in
from depute_worker.job.sandbox.blocked import blocked_writes
from depute_worker.job.sandbox.reach import Reach
from depute_worker.job.shell import run_shell
from depute_worker.job.worktree.layers import conversation_layers, laying, unapplied_foundations
from depute_worker.job.worktree.sent import at_hand, parcel_of, source_of
from depute_worker.job.worktree.unfinished import UnfinishedEdits
from depute_worker.policy.refusals import refused_paths
from depute_worker.process.run import Run, runs_in
from depute_worker.workspace import Pool, Shadow, TurnRecord
from depute_worker.workspace.checkout import build
from depute_worker.workspace.checkout.dependencies.environment import own_venv, relocated_env
from depute_worker.workspace.checkout.dependencies.setup import SetupFailed
from depute_worker.workspace.checkout.pool import LANDING, Checkout, CheckoutState, Released
from depute_worker.workspace.measuring.hand_edits import begin_before_hand_edits
from depute_worker.workspace.result.turn import RECORD

TRIAL = "trial-"


def check_out(work: Assignment) -> None:
    """A conversation's turns share one checkout, which is made again if another has taken it over."""
    job = work.job
    if job.checkout or not (job.worktree or job.displaced):
        return
    checkout = Pool(work.home.data).checkout(job.conversation)
    reach = Reach.of(work, writes=True) if job.sandboxed else None
    spec = checkout_spec(job, work.settings, work.submitted_env, reach)
    spec = replace(spec, workspace=source_of(work.home, job), progress=work.note)
    try:
        with checkout.locked():
            with at_hand(work.connection, job):
                is_begun = work.run("setup").started  # If so, the command may still be running there.
                state = build.resume(checkout, spec) if is_begun else _fill(work, checkout, spec)
            folder = checkout.folder / state.subfolder
            if state.setup_due and spec.setup:
                _set_up(work, spec.setup, folder, state)
            state = build.finish(checkout, state, spec, runs_code=job.mode.writes)
            if parcel_of(work.home, job):  # The sender's PATH, which would lead there, has stayed behind.
                checkout.save(state, activate=own_venv(folder) or own_venv(checkout.folder))
            if job.mode.writes:
                begin_before_hand_edits(Shadow(checkout.shadows, folder), job.id)
    except DeputeError as error:
        work.outwait_full_disk(error)
        cause = (
            str(error)
            if isinstance(error, SetupFailed)
            else coded("No checkout could be made: {error}", code="no_checkout", error=error)
        )
        raise JobFailed(FailureKind.SETUP_FAILED, cause) from None
    work.lease.save(CheckedOut(checkout=str(folder)))


def checkout_spec(
    job: JobRecord, settings: Settings, env: Mapping[str, str], reach: Reach | None
) -> build.CheckoutSpec:
    worktree = settings.worktree.overridden(job.setup, job.copy_)
    return build.CheckoutSpec(
        workspace=Path(job.workspace),
        env=env,
        copy=worktree.copy_,
        setup=worktree.setup,
        check=job.check,
        base=job.start or job.base,
        confine=reach.confine if reach else list,
    )


def _fill(work: Assignment, checkout: Checkout, spec: build.CheckoutSpec) -> CheckoutState:
    job, client = work.job, work.client
    turns = [] if job.displaced else turns_in(work.earlier)
    before = checkout.state if turns else None
    foundations = before.foundations if before else {}
    known = {each.id for each in work.earlier}.union(*(foundations.get(each.id, []) for each in turns))
    start = spec.base or (before.base if before else None)
    if parcel := parcel_of(work.home, job):  # What was applied since is not in its files.
        known, start = known.union(parcel.results), parcel.commit or parcel.tree
    new = unapplied_foundations(client, job, known, start)
    packages_of = [other.conversation for other in new]
    # Turns are discarded from the last one back. They have to come out of the folder.
    is_discarded = any(each.review == "discarded" for each in turns_in(work.earlier)[-1:])
    if turns and checkout.is_ready and not is_discarded:
        spec = replace(spec, lay=laying(client, job.workspace, new, []), packages_of=packages_of)
        state = build.take_up(checkout, spec, _last_activity(work.home, turns))
    else:
        _save_what_is_in_no_result(work, checkout)
        without = before.without if before else job.without
        layers = [*conversation_layers(client, turns, before), *new]
        unfinished = UnfinishedEdits(work)
        spec = replace(
            spec,
            again=bool(turns),
            lay=laying(client, job.workspace, layers, without),
            packages_of=packages_of if is_discarded else [job.conversation, *packages_of],
        )
        if not spec.base:  # A base has only what is committed.
            spec = replace(spec, editors=unfinished.editors)
        state = replace(build.fill(checkout, spec, released(client)), without=without)
        work.lease.stage(Noted(notes=work.noting(*unfinished.notes)))
    if new or job.without:
        state = checkout.save(state, foundations=foundations | {job.id: [other.id for other in new]})
    return state


def _save_what_is_in_no_result(work: Assignment, checkout: Checkout) -> None:
    """For a folder that is about to be filled anew, though it has served the conversation."""
    turns = [each for each in work.earlier if each.checkout]
    if not (turns and checkout.is_ready):
        return
    is_recorded = all(_has_let_go(work.home, each) for each in turns)
    if not is_recorded or checkout.has_hand_edits(_last_activity(work.home, turns)):
        set_aside(work, checkout)


def set_aside(work: Assignment, checkout: Checkout) -> None:
    """Keep the checkout's files from being overwritten, and tell the user where they are."""
    folder = checkout.set_aside()
    work.note(
        coded(
            "Moved the last worktree of this conversation to {folder}.", code="worktree_moved", folder=folder
        )
    )


def _set_up(work: Assignment, command: str, folder: Path, state: CheckoutState) -> None:
    work.lease.save(Waits(waiting=Waiting(reason=WaitReason.SETUP)))
    env = for_setup(relocated_env(work.submitted_env, state.moves, None))
    result = run_shell(work, work.run("setup"), command, str(folder), work.settings.limits, env, writes=True)
    if result.interruption and result.interruption.kind == FailureKind.CANCELLED:
        raise JobFailed(FailureKind.CANCELLED, result.interruption.message)
    if not result.passed:
        output = result.interruption.message if result.interruption else result.output
        blocked = blocked_writes(work, refused_paths(output), writes=True)
        raise setup_failed(output, *blocked)


def setup_failed(output: str, *blocked: str) -> SetupFailed:
    failed = coded(
        "worktree.setup of the config failed: {output}", code="setup_failed", output=ending(output, 1000)
    )
    refusals = [coded("Blocked: {what}", code="setup_blocked", what=each) for each in blocked]
    return SetupFailed(together([failed, *refusals], "\n"))


def released(client: Connected) -> Released:
    return partial(_released_at, client)


def _released_at(client: Connected, name: str) -> int | None:
    """A checkout is free once its conversation has ended, and the turns' records hold all its work."""
    if name.startswith(TRIAL):  # It is locked for as long as it is used, so this one was killed.
        return time.time_ns()
    home, jobs = connection_of(client).home, connection_of(client).jobs
    if name.startswith(LANDING):  # So is this, but a check there outlives a killed worker.
        return None if Run(Pool(home.data).checkout(name).last_run).alive else time.time_ns()
    try:
        turns = jobs.turns(name)
    except (Unreachable, Unreadable):  # Without their archive, nothing says that their work is safe.
        return None
    # One that no job explains may belong to another Redis.
    if not turns or not all(each.ended and _has_let_go(home, each) for each in turns):
        return None
    return _last_activity(home, turns)


def _has_let_go(home: Home, job: Job) -> bool:
    folder = home.job_folder(job.id)
    if any(run.alive for run in runs_in(folder)):
        return False
    if not job.checkout or job.review == "discarded":
        return True
    if job.changes is None:
        return not job.attempts
    try:
        record = TurnRecord.read(folder)
    except DeputeError:
        return False
    return not (record and (record.partial or (record.overflow and job.review == "pending")))


def _last_activity(home: Home, turns: Sequence[Job]) -> int:
    """By file times, since Redis may have another clock: of each run's last file, and each turn's record."""
    folders = [home.job_folder(job.id) for job in turns if job.checkout]
    places = [run.folder for folder in folders for run in runs_in(folder)]
    places += [folder / RECORD for folder in folders if (folder / RECORD).exists()]
    return max((place.stat().st_mtime_ns for place in places), default=0)
