"""What an agent's word is held against: the files, the protected paths, the schema and the check."""

from pathlib import Path
from typing import Any

from pydantic_core import to_json

from depute.causes import coded
from depute.config.settings import Limits
from depute.events import Event, EventType
from depute.formats.files import write_whole
from depute.formats.text import ending, one_line
from depute.job import Attempt, Check
from depute.outcome import Failure, FailureKind
from depute.store.lease import News
from depute.store.transitions import Cautioned, CheckedOn, Judged, Masked, Measured, Parsed, Waits, changed
from depute.waits import Waiting, WaitReason
from depute_worker.job.assignment import Assignment
from depute_worker.job.choosing.cooldowns import update_cooldown
from depute_worker.job.environment import check_command, for_check
from depute_worker.job.evidence.findings import caution, protection_failure
from depute_worker.job.evidence.measure import measure, own_turn, result_of
from depute_worker.job.follow import RAW_ANSWER
from depute_worker.job.landing.laying import has_empty_folder, with_markers_left
from depute_worker.job.landing.mend import dropped_work, is_mending
from depute_worker.job.launch import AttemptSpec
from depute_worker.job.sandbox.blocked import blocked_writes
from depute_worker.job.shell import run_shell
from depute_worker.policy.refusals import refused_paths
from depute_worker.workspace import Pool, TurnRecord
from depute_worker.workspace.paths import listing


def verify(work: Assignment) -> None:
    """Close the last attempt. Nothing is recorded until the end, so a crash only repeats the looking."""
    job, attempt = work.job, work.job.open_attempt
    if not attempt:
        return
    found: list[News] = []
    failure, check = attempt.failure, None
    measured = None
    # Once the check has begun, what it has written would count against the agent.
    if not work.run(f"{attempt.number}-check").started:
        measured = measure(work)
        failure = (
            _violation(work, attempt, measured) or failure or protection_failure(work, attempt, measured)
        )
    failure = failure or _unmended(work)
    if failure is None and job.schema_ is not None:
        parsed, failure = _structured(work, attempt, job.schema_)
        found.append(parsed)
    if failure is None and job.check and job.holds("check"):
        check, failure = _check(work, attempt, job.check)
        found.append(Event(type=EventType.CHECK, ok=check.passed, text=check.output, attempt=attempt.number))
    checked = own_turn(work) if check and job.checkout else None
    if check or not measured:
        measured = measure(work, checked=True)
    if job.checkout:
        found.append(CheckedOn(checked_on=_checked_on(work, checked) if check and check.passed else None))
    update_cooldown(work, attempt, _limits(work, attempt))
    refused = refused_paths(check.output) if check and not check.passed else []
    denied = list(
        dict.fromkeys([*attempt.denied, *blocked_writes(work, refused, writes=attempt.mode.writes)])
    )
    work.keep_causes(denied)
    judged = attempt.model_copy(update={"failure": failure, "check": check, "denied": denied, "judged": True})
    cautions = [*caution(work, judged, measured).cautions, *dropped_work(work)]
    work.lease.stage(*found, measured, Cautioned(cautions=cautions))
    work.lease.stage_judged(Judged(attempts=[*job.attempts[:-1], judged]))


def _unmended(work: Assignment) -> Failure | None:
    if not is_mending(work.job):
        return None
    result = result_of(work)
    if paths := with_markers_left(result):
        return Failure(
            kind=FailureKind.CONFLICT,
            message=coded("Conflict markers are left in {paths}.", code="markers_left", paths=listing(paths)),
        )
    if not result.paths:  # Whether the work is needless now is for a person to say.
        return Failure(
            kind=FailureKind.CONFLICT,
            message=coded("Nothing is left of the work that was to be mended.", code="nothing_left"),
        )
    return None


def _checked_on(work: Assignment, checked: TurnRecord | None) -> str | None:
    """The commit under the result, if the check saw nothing else and left the files as it found them."""
    state, now = Pool(work.home.data).checkout(work.job.conversation).state, own_turn(work)
    is_alone = state and not any(state.foundations.values())
    if not (state and state.base and is_alone and now and checked and now.files == checked.files):
        return None
    if checked.by_products:  # It may have passed only on what an earlier check had left.
        return None
    return None if has_empty_folder(Path(work.job.folder), result_of(work).paths) else state.base


def _limits(work: Assignment, attempt: Attempt) -> Limits:
    return AttemptSpec.load(work.run(attempt.number)).allowance.limits


def _violation(work: Assignment, attempt: Attempt, measured: Measured) -> Failure | None:
    """Only what its own tools could have done: a person may be editing beside a job that reads."""
    if attempt.mode.writes:
        return None
    before = {change.model_copy(update={"by_agent": False}) for change in work.job.own_changes}
    # What a command leaves where git does not look, such as a cache, breaks no promise.
    own = [c for c in changed(work.job, measured).own_changes if c.by_agent or not c.ignored]
    new = [c for c in own if c.model_copy(update={"by_agent": False}) not in before]
    if paths := [change.path for change in new if change.by_agent or work.job.ran_commands]:
        message = coded(
            "Mode {mode} only reads, but these files changed: {paths}",
            code="wrote_in_read_mode",
            mode=attempt.mode,
            paths=one_line(", ".join(paths), 500),
        )
        return Failure(kind=FailureKind.READ_ONLY_VIOLATION, message=message)
    return None


def _structured(work: Assignment, attempt: Attempt, schema: dict[str, Any]) -> tuple[Parsed, Failure | None]:
    from depute.formats.schemas import parse_answer  # Most workers never need jsonschema's memory.

    raw, withheld = work.run(attempt.number).folder / RAW_ANSWER, work.home.output_file(work.job.id)
    withheld.unlink(missing_ok=True)
    try:
        value = parse_answer(raw.read_bytes().decode() if raw.exists() else work.job.answer or "", schema)
    except ValueError as error:
        return Parsed(output=None), Failure(kind=FailureKind.INVALID_OUTPUT, message=str(error))
    if work.mask.screen(value) is value:
        return Parsed(output=value), None
    write_whole(withheld, to_json(value))  # Masked, it would be another value.
    work.lease.stage(Masked())
    return Parsed(output=None), None


def _check(work: Assignment, attempt: Attempt, command: str) -> tuple[Check, Failure | None]:
    work.lease.save(Waits(waiting=Waiting(reason=WaitReason.CHECK, subject=one_line(command, 200))))
    limits = _limits(work, attempt)
    turned = check_command(work.home, work.job, command)
    run, env = work.run(f"{attempt.number}-check"), for_check(work.env)
    result = run_shell(work, run, turned, work.job.folder, limits, env, writes=attempt.mode.writes)
    check = Check(passed=result.passed, exit_code=result.exit_code, output=result.output)
    if result.passed:
        return check, None
    cut_short = result.interruption
    if cut_short and cut_short.kind in (FailureKind.CANCELLED, FailureKind.LOST):
        return check, cut_short
    if cut_short:
        how = coded("did not finish. {why}", code="check_cut_short", why=cut_short.message)
    elif check.could_not_start:
        how = coded(
            "could not start (exit {status}). Mend the command.",
            code="check_not_started",
            status=result.exit_code,
        )
    else:
        how = (
            coded("was killed.", code="check_killed")
            if result.exit_code is None
            else coded("exited with {status}.", code="check_exited", status=result.exit_code)
        )
    output = f"\n{ending(result.output, 600)}".rstrip()
    message = coded(
        "`{command}` {how}{output}",
        code="check_failed",
        command=one_line(command, 80),
        how=how,
        output=output,
    )
    return check, Failure(kind=FailureKind.CHECK_FAILED, message=message)
