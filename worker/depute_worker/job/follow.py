"""Following one attempt from its launch, or from wherever an earlier worker left it, to its end."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property

from depute.causes import cause_of, coded, with_cause
from depute.events import Event, Question, Reply
from depute.formats.files import write_whole
from depute.formats.text import one_line
from depute.formats.units import MAX_SECONDS
from depute.job import Attempt, Message
from depute.outcome import Failure, FailureKind, Usage
from depute.request import split_target
from depute.store.transitions import AttemptEnded, Progressed, Stalled
from depute_worker.drivers.driver import Driver, Exit
from depute_worker.drivers.parsing.reset_times import zone_of
from depute_worker.job.activity import Activity
from depute_worker.job.assignment import Assignment
from depute_worker.job.background import BackgroundCommands
from depute_worker.job.choosing.cooldowns import end_probe
from depute_worker.job.launch import AttemptSpec, make_command
from depute_worker.job.sandbox.blocked import blocked_writes
from depute_worker.job.standby import let_stand_by
from depute_worker.policy.alerts import question_alert, stall_alert, stall_id
from depute_worker.policy.limits import Trouble, Watchdog
from depute_worker.policy.refusals import refused_paths
from depute_worker.policy.verdict import CANCELLED, STEERED, Ending, interruption, lost_output, verdict
from depute_worker.process import monitor
from depute_worker.process.replay import Replay, Step
from depute_worker.process.run import Run, Stop

#: An agent that has got nowhere has nothing to save, and the next target is waiting.
SHORT_GRACE_SECONDS = 0.4
#: How stale `last_output_at` may be while only unfinished output arrives.
REFRESH_SECONDS = 2
#: How much of the end of raw output is searched for refused writes.
SEARCHED_BYTES = 2**16
#: In the run's folder: the answer as it was given, where the record's is masked.
RAW_ANSWER = "answer"


def follow(work: Assignment) -> None:
    attempt = work.job.open_attempt
    if attempt and not attempt.ended_at:
        _RunningAttempt(work).follow()


class _RunningAttempt:
    def __init__(self, work: Assignment) -> None:
        self._work, self._attempt = work, work.job.attempts[-1]
        self._run = work.run(self._attempt.number)
        self._spec = AttemptSpec.load(self._run)
        self._limits = self._spec.allowance.limits
        self._watchdog = Watchdog(self._spec.allowance)
        self._zone = zone_of(self._spec.tz)
        self._activity = Activity()
        self._background = BackgroundCommands(self._run, self._limits.idle)
        self._steps = 0
        self._heard: set[str] = set()
        self._steered: list[str] = []
        #: When each open question was asked, in awake seconds and by the clock.
        self._asked: dict[str, tuple[float, datetime]] = {}
        self._output_at: datetime | None = None
        #: Counts the silences, so that each has an alert id of its own.
        self._silence = 0
        self._excused_until = 0.0

    @cached_property
    def _driver(self) -> Driver:
        """Only once the run has started is it known whether a standby serves it."""
        return self._spec.new_driver(self._run.inherited)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self._run.folder, line_by_line=self._driver.line_by_line)

    def follow(self) -> None:
        work, backend = self._work, split_target(self._attempt.target)[0]
        for alive in self._run.follow(
            work.spawner, lambda: make_command(work, self._spec, backend), work.wakeup.wake
        ):
            now = self._run.awake_seconds() if alive else None
            for step in self._replay.steps(now):
                self._take(step)
            if now is not None:
                self._attend(max(now, self._replay.awake))
        self._conclude()

    # Reading. A replay comes through here too, and must leave no second trace.

    def _take(self, step: Step) -> None:
        self._alert_if_stalled(step.awake)
        at = datetime.fromtimestamp(step.at, UTC)
        events = self._read(
            self._replay.stdout.until(step.stdout), self._replay.stderr.until(step.stderr), at
        )
        if step.message:
            events += self._deliver(step.message)
        if step.closes:
            self._driver.closed = True
        self._observe(events, step.awake, at)
        self._steps += 1
        if self._steps > self._work.job.bookmark:
            self._publish(self._activity.timeline(events, attempt=self._attempt.number, at=at))

    def _read(self, stdout: Sequence[bytes], stderr: Sequence[bytes], at: datetime) -> list[Event]:
        at = at.astimezone(self._zone)  # A CLI that names a time of day names it in its own zone.
        events = [event for line in stdout for event in self._driver.read_stdout(line, at)]
        return events + [event for line in stderr for event in self._driver.read_stderr(line, at)]

    def _deliver(self, message: Message) -> list[Event]:
        self._heard.add(message.id)
        if message.reply:
            return list(self._driver.reply(message.reply))
        if self._driver.steer(message.text):
            self._steered.append(message.id)
        return []

    def _observe(self, events: Sequence[Event], awake: float, at: datetime) -> None:
        quiet_since = self._watchdog.quiet_since
        for event in events:
            self._watchdog.observe(event, awake, at)
            self._activity.observe(event)
        self._asked = {q.id: self._asked.get(q.id, (awake, at)) for q in self._driver.questions}
        self._watchdog.note_state(awake, closed=self._driver.closed, asking=bool(self._asked))
        if self._watchdog.quiet_since != quiet_since:
            self._output_at, self._silence = at, self._steps + 1

    def _publish(self, events: Sequence[Event]) -> None:
        job = self._work.job
        stalled = job.stalled and self._stall_is_known()
        questions = [self._shown(question) for question in self._driver.questions]
        stale = self._output_at and (
            not job.last_output_at
            or self._output_at - job.last_output_at > timedelta(seconds=REFRESH_SECONDS)
        )
        if events or stale or stalled != job.stalled or questions != job.questions:
            progressed = Progressed(
                bookmark=self._steps,
                stalled=stalled,
                questions=questions,
                last_action=self._activity.last_action,
                last_action_cause=cause_of(self._activity.last_action),
                last_output_at=self._output_at,
            )
            self._work.lease.save(progressed, *events, *(question_alert(job, each) for each in questions))

    def _alert_if_stalled(self, now: float) -> None:
        if self._watchdog.stalled(now) and not self._stall_is_known():
            sign = _last_sign(self._watchdog.trouble, self._activity.last_action, self._run)
            alert = stall_alert(self._work.job, self._silence, now - self._watchdog.quiet_since, *sign)
            self._work.lease.save(Stalled(), alert)

    def _stall_is_known(self) -> bool:
        job = self._work.job
        return any(alert.id == stall_id(job, self._silence) for alert in job.alerts)

    def _shown(self, question: Question) -> Question:
        wait = self._limits.approval
        expires_at = self._asked[question.id][1] + timedelta(seconds=wait) if wait else None
        shown = question.model_copy(update={"id": self._public_id(question), "expires_at": expires_at})
        # It is masked here, since it is compared with the stored question, which is masked.
        return self._work.mask.screen(shown)

    def _public_id(self, question: Question) -> str:
        """A CLI numbers its requests afresh in each attempt."""
        return f"{self._attempt.number}.{question.id}"

    # Acting, only while the run is alive and all its output has been read.

    def _attend(self, now: float) -> None:
        self._work.listen()
        if self._watchdog.first_output is not None:
            end_probe(self._work, self._attempt.target)
        for message in self._for_the_driver(now):
            self._take(self._replay.say(message, now))
        if self._spec.standby_seconds:
            self._tend_standby()
        if self._driver.two_way:
            self._run.feed(self._driver.outbox, end=self._driver.closed)
            self._excuse_waiting()
        self._alert_if_stalled(now)
        if stop := self._reason_to_stop(now):
            self._run.stop(stop)

    def _tend_standby(self) -> None:
        """Before the input that goes with it: the first prompt, or the end."""
        if self._driver.conversation_id:
            self._run.declare_open()
        # An MCP server that did not start is among the denials, and gets another try in a new process.
        if self._driver.closed and not self._activity.denied:
            let_stand_by(self._work, self._run, self._driver)

    def _for_the_driver(self, now: float) -> list[Message]:
        if not self._driver.two_way:
            return []
        job = self._work.job
        # Another target or mode takes another launch.
        due = [m for m in job.undelivered("steer") if not (m.chain or m.mode)]
        replies = {m.reply.question: m.reply for m in reversed(job.messages) if m.reply}
        for question in self._driver.questions:
            reply = replies.get(self._public_id(question))
            if reply is None and 0 < self._limits.approval <= now - self._asked[question.id][0]:
                reply = Reply(question="", decision="deny", text="Nobody replied in time.")
            if reply:
                own = reply.model_copy(update={"question": question.id})
                due.append(Message(id=f"reply {question.id}", kind="reply", reply=own))
        return [message for message in due if message.id not in self._heard]

    def _excuse_waiting(self) -> None:
        wait = self._limits.approval or MAX_SECONDS
        until = max((asked + wait for asked, _ in self._asked.values()), default=0)
        if until != self._excused_until:
            self._run.excuse(until)
            self._excused_until = until

    def _reason_to_stop(self, now: float) -> Stop | None:
        if self._work.job.cancel_requested:
            return Stop(failure=CANCELLED)
        if not self._driver.closed and any(
            m.id not in self._steered for m in self._work.job.undelivered("steer")
        ):
            return Stop(failure=STEERED)
        if failure := self._watchdog.reason_to_stop(now):
            return Stop(failure=failure, grace=SHORT_GRACE_SECONDS)
        # One that has closed with a failure has nothing to tidy up, and the next target is waiting.
        if self._watchdog.lingers(now) or (
            self._driver.closed and self._watchdog.trouble and not self._driver.answer
        ):
            return Stop(failure=None, grace=SHORT_GRACE_SECONDS)
        if self._driver.awaits_commands and self._background.never_end(now):
            # Close first, or the agent would take the end of its servers for news and begin a turn.
            if not self._driver.closed:
                self._take(self._replay.close(now))
            return Stop(failure=None)
        return None

    # The end.

    def _conclude(self) -> None:
        driver, ending = self._driver, self._run.ending
        seconds, at = (ending.seconds, ending.at) if ending else (self._replay.awake, datetime.now(UTC))
        self._alert_if_stalled(seconds)
        events = [*self._read(self._replay.stdout.rest(), self._replay.stderr.rest(), at), *driver.flush()]
        self._observe(events, seconds, at)
        failure = self._failure(ending)
        notes = [*self._spec.notes, *self._activity.notes, *([] if failure else self._notes_on_exit(ending))]
        denied = [*self._activity.denied, *self._blocked(failed=failure is not None)]
        self._work.keep_causes([*notes, *denied])
        lost = failure is not None and failure.kind == FailureKind.LOST
        attempt: Attempt = self._attempt.model_copy(
            update={
                "ended_at": at,
                "seconds": round(seconds, 3),
                "first_output_seconds": self._watchdog.first_output and round(self._watchdog.first_output, 3),
                "exit_code": ending and ending.code,
                "signal": ending and ending.signal,
                "failure": failure,
                "recoverable": lost and driver.can_resume and self._run.is_gone,
                "conversation_id": driver.conversation_id,
                "model": driver.model,
                "resume_command": self._resume_command(),
                "usage": self._watchdog.usage,
                "denied": denied,
                "notes": notes,
                "messages": [*self._attempt.messages, *self._steered],
                "recent": self._activity.recent,
            }
        )
        self._stage_end(attempt, events, at)

    def _failure(self, ending: Ending | None) -> Failure | None:
        driver = self._driver
        reading = driver.verdict(
            Exit(code=ending.code, signal=ending.signal, stopped=bool(ending.stopped)) if ending else Exit()
        )
        loss = None if driver.two_way else lost_output(ending)
        interrupted = interruption(ending, self._run.stopped_for, self._limits)
        return verdict(reading, interrupted or loss, closed=driver.closed)

    def _notes_on_exit(self, ending: Ending | None) -> Iterator[str]:
        """What was unusual about the end of an attempt that has succeeded all the same."""
        if ending is None:
            yield coded("The CLI gave its answer, but its exit was not seen.", code="exit_unseen")
            return
        if ending.damage in ("reopened", "emptied"):
            yield coded("A program opened /dev/stdout anew. Any output before that is lost.", code="reopened")
        if self._driver.awaits_commands and (ending.stopped or self._driver.closed):
            yield coded(
                "The commands that it left running in the background were stopped.", code="background_stopped"
            )
        elif ending.stopped:
            yield coded("The CLI did not exit after its answer, and was stopped.", code="did_not_exit")

    def _stage_end(self, attempt: Attempt, last_events: Sequence[Event], at: datetime) -> None:
        work, driver, failure = self._work, self._driver, attempt.failure
        if failure is None and work.mask(driver.answer) != driver.answer:
            write_whole(self._run.folder / RAW_ANSWER, driver.answer.encode())
        attempts = [*work.job.attempts[:-1], attempt]
        transition = AttemptEnded(
            attempts=attempts,
            usage=Usage.total(past.usage for past in attempts),
            answer=work.job.answer if failure else driver.answer,
            named_paths=sorted(self._activity.named_paths.union(work.job.named_paths)),
            ran_commands=self._could_change_anything(),
            last_action=self._activity.last_action,
            last_action_cause=cause_of(self._activity.last_action),
        )
        work.lease.stage(transition, *self._activity.timeline(last_events, attempt=attempt.number, at=at))

    def _blocked(self, *, failed: bool) -> list[str]:
        """A CLI's own complaints count only if it failed, or if they are all that it shows of its tools."""
        streams = [monitor.STDERR] if failed else []
        if not self._driver.shows_tools:
            streams = [monitor.STDOUT, monitor.STDERR]
        printed = "\n".join(self._run.tail(stream, SEARCHED_BYTES) for stream in streams)
        refused = [*self._activity.refused, *refused_paths(printed)]
        return blocked_writes(self._work, refused, writes=self._attempt.mode.writes)

    def _could_change_anything(self) -> bool:
        driver = self._driver
        if driver.turn.sandboxed:
            return driver.turn.mode.writes and (self._activity.ran_commands or not driver.shows_tools)
        return not driver.shows_tools or (self._activity.ran_commands and not driver.sandboxes_reading)

    def _resume_command(self) -> str | None:
        if not self._driver.conversation_id or not (args := self._driver.resume_args()):
            return None
        variables = "".join(
            f"{name}={shlex.quote(value)} " for name, value in self._driver.resume_env().items()
        )
        backend, _ = split_target(self._attempt.target)
        command = shlex.join([*self._work.settings.typed_command(backend, self._spec.command), *args])
        return f"cd {shlex.quote(str(self._spec.turn.workspace))} && {variables}{command}"


def _last_sign(trouble: Trouble | None, last_action: str | None, run: Run) -> tuple[str, str]:
    """The best clue to why an agent is silent: its kind, and its words."""
    if trouble:
        return "error", with_cause(one_line(trouble.failure.message, 300), trouble.failure.cause)
    if last_action:
        return "action", last_action
    # A CLI that is asking something asks in plain text, often with no newline.
    tails = (run.tail(name, 8192) for name in (monitor.STDOUT, monitor.STDERR))
    lines = [line.strip() for tail in tails for line in tail.strip().splitlines()[-1:]]
    plain = " ".join(line for line in lines if not line.endswith("}"))
    return "printed" if plain else "none", one_line(plain, 300)
