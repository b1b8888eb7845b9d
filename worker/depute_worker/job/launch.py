"""Launching an attempt: writing down all that it needs, and making the command that carries it out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from depute.causes import coded
from depute.events import Event, EventType
from depute.formats.files import write_whole
from depute.job import Attempt
from depute.outcome import FailureKind, Record, Usage
from depute.store.record import JobRecord
from depute.store.transitions import Answered, AttemptBegan, changed
from depute_worker.drivers import load_driver
from depute_worker.drivers.driver import Driver, Turn
from depute_worker.job.assignment import Assignment
from depute_worker.job.attachments import context_of, written_images
from depute_worker.job.choosing.targets import Target
from depute_worker.job.decide import Choice
from depute_worker.job.sandbox.reach import added_places, enclosed, state_places
from depute_worker.job.standby import standby_seconds, with_standby
from depute_worker.policy.alerts import failover_alerts
from depute_worker.policy.limits import Allowance
from depute_worker.policy.prompts import compose
from depute_worker.process.output import opens_stdout_anew
from depute_worker.process.run import Command, Run
from depute_worker.process.standby.pool import StandbyEntry


class AttemptSpec(Record):
    """All that a later worker needs to follow an attempt, whatever has become of the config."""

    driver: str
    command: list[str]
    turn: Turn
    allowance: Allowance = Field(validation_alias=AliasChoices("allowance", "patience"))  # Format 1's name.
    notes: list[str]
    #: The CLI's `TZ` variable.
    tz: str | None = None
    #: How long its agent may stand by afterwards.
    standby_seconds: float = 0

    @staticmethod
    def _file(run: Run) -> Path:
        return run.folder / "plan.json"

    def save(self, run: Run) -> None:
        run.folder.parent.mkdir(mode=0o700, exist_ok=True)
        write_whole(self._file(run), self.model_dump_json().encode())

    @classmethod
    def load(cls, run: Run) -> "AttemptSpec":
        return cls.model_validate_json(cls._file(run).read_bytes())

    def new_driver(self, standby: StandbyEntry | None = None) -> Driver:
        turn = self.turn.model_copy(update={"memo": standby.memo}) if standby else self.turn
        return load_driver(self.driver)(turn)


def launch(work: Assignment, choice: Choice) -> None:
    """Record the attempt. Whichever worker follows it next starts the CLI, and only once."""
    job, attempt = changed(work.job, choice.course), choice.attempt
    began = AttemptBegan(attempts=[*job.attempts, attempt], notes=work.noting(*choice.notes))
    spec = _make_spec(work, changed(job, began), choice.target, choice.allowance)
    spec.save(work.run(attempt.number))
    began.attempts[-1] = attempt.model_copy(update={"resumed": spec.turn.resume is not None})
    started = Event(type=EventType.STARTED, text=attempt.target, attempt=attempt.number)
    last_turn_answered = job.answer is not None and job.attempts[-1].failure is None
    kept = [Answered(earlier_answers=[*job.earlier_answers, job.answer or ""])] if last_turn_answered else []
    # A checkout or a first snapshot can take long enough for a cancel to come.
    work.lease.save_unless_told(choice.course, began, *kept, *failover_alerts(job, attempt), started)


def _resumable(history: Sequence[Attempt], target: Target) -> tuple[Attempt | None, str | None]:
    """The attempt whose conversation goes on; or else why a new one begins, if there was one."""
    for attempt in reversed(history):
        if attempt.failure and attempt.failure.kind == FailureKind.RESUME_FAILED:
            return None, coded("the CLI could not resume the last one", code="could_not_resume")
        if attempt.failure and attempt.failure.kind == FailureKind.CONTEXT_OVERFLOW:
            return None, coded("the last one has outgrown the model's context", code="outgrew_context")
        if attempt.failure is None or attempt.had_output:
            if target.continues(attempt):
                return attempt, None
            return None, coded(
                "the one with {target} cannot be continued here", code="other_target", target=attempt.target
            )
    return None, None


def _resumable_here(
    work: Assignment, job: JobRecord, history: Sequence[Attempt], target: Target
) -> tuple[Attempt | None, str | None]:
    """Resumed in another folder, a CLI would fail, hang, or work in the old one."""
    resumed, why_new = _resumable(history, target)
    if resumed and _folder_of(work, resumed) != Path(job.folder):
        return None, coded("the last one is bound to another folder", code="other_folder")
    return resumed, why_new


def _options(job: JobRecord, target: Target) -> tuple[dict[str, Any], list[str]]:
    """The options that the driver takes, and a note for each other one that was asked for."""
    options: dict[str, Any] = {
        "effort": job.effort or target.backend.effort,
        "context_window": job.context_window or target.backend.context_window,
        "approvals": job.approvals,
    }
    notes = [
        coded(
            "--{option} was not applied: {backend} does not take it.",
            code="option_ignored",
            option=name.replace("_", "-"),
            backend=target.backend_name,
        )
        for name, value in options.items()
        if value and name not in target.driver.options
    ]
    return {name: value for name, value in options.items() if name in target.driver.options}, notes


def _make_spec(work: Assignment, job: JobRecord, target: Target, allowance: Allowance) -> AttemptSpec:
    """For the last attempt of `job`, which is the record as it is about to be saved."""
    backend = target.backend
    *history, attempt = (each for turn in (*work.earlier, job) for each in turn.attempts)
    resumed, why_new = _resumable_here(work, job, history, target)
    remembers = (
        resumed is not None
        and resumed in job.attempts
        and (target.driver.keeps_interrupted_turn or _answered(resumed))
    )
    prompt = compose(
        job.model_copy(update={"attachments": context_of(work)}),
        knows=resumed if remembers else None,
        earlier=[] if resumed else work.earlier,
        dependencies=work.dependencies,
    )
    options, notes = _options(job, target)
    if why_new and (work.earlier or attempt.purpose == "steer"):
        notes.append(
            coded("Began a new conversation, with a hand-over: {why}.", code="new_conversation", why=why_new)
        )
    work.keep_causes(notes)
    conversation = resumed.conversation_id if resumed else job.imports
    run_folder = work.run(attempt.number).folder
    turn = Turn(
        prompt="" if job.imports else prompt,
        images=() if remembers else written_images(work, run_folder),
        workspace=Path(job.folder),
        mode=attempt.mode,
        model=target.model,
        resume=conversation,
        spent=Usage.total(
            past.usage for past in history if conversation and past.conversation_id == conversation
        ),
        max_cost=allowance.budget,
        last_target=allowance.last_target and allowance.park_until is None,
        sandboxed=job.sandboxed,
        writable=added_places(work.settings, job.add_dir),
        command=tuple(backend.command),
        auth_method=backend.auth_method,
        extra_args=tuple(backend.extra_args),
        run_folder=run_folder,
        backend_folder=work.home.folder("backends") / target.backend_name,
        **options,
    )
    return AttemptSpec(
        driver=backend.driver,
        command=[target.program(work.submitted_env) or backend.command[0], *backend.command[1:]],
        turn=turn,
        allowance=allowance,
        notes=notes,
        tz=(work.submitted_env | backend.env).get("TZ"),
        standby_seconds=standby_seconds(target, turn, allowance.limits),
    )


def _folder_of(work: Assignment, attempt: Attempt) -> Path:
    for turn in work.earlier:
        if attempt in turn.attempts:
            return Path(turn.folder)
    return AttemptSpec.load(work.run(attempt.number)).turn.workspace


def _answered(attempt: Attempt) -> bool:
    judged_wanting = (FailureKind.CHECK_FAILED, FailureKind.PROTECTED, FailureKind.INVALID_OUTPUT)
    return attempt.failure is None or attempt.failure.kind in judged_wanting


def make_command(work: Assignment, spec: AttemptSpec, backend_name: str) -> Command:
    """Environment values go to the monitor over a socket, and are in no file of the run."""
    backend = work.settings.backend(backend_name)
    driver, env = spec.new_driver(), work.env | backend.env
    wanted = driver.launch(env)
    for path, text in wanted.files.items():
        write_whole(path, text.encode(), durable=False)
    folder = str(spec.turn.workspace)
    command = Command(
        argv=[*spec.command, *wanted.args],
        cwd=folder,
        env=env | dict(wanted.env),
        stdin=bytes(driver.outbox) if driver.two_way else wanted.stdin.encode(),
        two_way=driver.two_way,
        piped=driver.two_way or opens_stdout_anew([*spec.command, *spec.turn.extra_args], folder),
        time_limit=spec.allowance.limits.time_limit,
        max_output=spec.allowance.limits.max_output,
    )
    state = [*state_places(work, driver.cli_state(spec.command, command.env), backend, command.env)]
    command = enclosed(work, command, writes=spec.turn.mode.writes, state=state)
    if driver.two_way or backend.exclusive:
        command = with_standby(work, command, spec.turn, backend, spec.standby_seconds, state)
    if command.standby:
        return replace(command, stdin=bytes(spec.new_driver(command.standby.entry).outbox))
    return command
