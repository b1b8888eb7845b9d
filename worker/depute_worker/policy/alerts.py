"""What each alert says, and its id. The id comes from the occasion, so a replay makes the same one."""

from depute.causes import cause_of
from depute.events import Event, EventType, Fact, Question
from depute.formats.text import one_line, shortened
from depute.formats.units import spoken
from depute.job import Attempt
from depute.outcome import FailureKind
from depute.report import describe_failure
from depute.store.record import JobRecord
from depute.waits import Waiting, WaitReason
from depute_worker.policy.cooldowns import PASSING
from depute_worker.policy.failover import Park

QUESTION_LENGTH = 1000
#: What is known of why an agent is silent.
_SIGNS = {
    "error": "Its last error: {}.",
    "action": "Its last action: {}.",
    "printed": "The model has not answered. The CLI printed: {}",
    "none": "The model has not answered.",
}


def _id(job: JobRecord, kind: EventType, occasion: object) -> str:
    return f"{job.id}:{len(job.attempts)}:{kind}:{occasion}"


def _alert(job: JobRecord, kind: EventType, occasion: object, text: str, **facts: Fact) -> Event:
    attempt = len(job.attempts) or None
    return Event(type=kind, id=_id(job, kind, occasion), attempt=attempt, text=text, facts=facts)


def stall_id(job: JobRecord, silence: int) -> str:
    return _id(job, EventType.STALLED, silence)


def stall_alert(job: JobRecord, silence: int, seconds: float, sign: str, clue: str) -> Event:
    text = (
        f"{job.attempts[-1].target} has been silent for {spoken(seconds)}. {_SIGNS[sign].format(clue)}"
        f" You can wait, `depute steer {job.id} TEXT` or `depute cancel {job.id}`."
    )
    return _alert(
        job,
        EventType.STALLED,
        silence,
        text,
        target=job.attempts[-1].target,
        seconds=round(seconds, 1),
        sign=sign,
        clue=clue,
        clue_cause=cause_of(clue),
    )


def question_alert(job: JobRecord, question: Question) -> Event:
    if question.kind == "permission":
        asked, reply = question.text, f"approve {job.id}"
    else:
        choices = f" ({' / '.join(question.options)})" if question.options else ""
        asked, reply = question.text + choices, f"answer {job.id} TEXT"
    asked, advice = " ".join(asked.split()), f"use `depute {reply}` or `depute deny {job.id}`"
    if len(asked) > QUESTION_LENGTH:
        advice = (
            f"this is only the start of {len(asked):,} characters. Read them all with"
            f" `depute status {job.id} --json`, then {advice}"
        )
    text = f"{job.attempts[-1].target} asks: {shortened(asked, QUESTION_LENGTH)} — {advice}."
    asked = " ".join(part.text for part in question.parts) or asked  # Without how to answer in a terminal.
    return _alert(job, EventType.NEEDS_INPUT, question.id, text, asked=shortened(asked, QUESTION_LENGTH))


def _announced(job: JobRecord, *types: EventType) -> set[FailureKind]:
    """What the job's alerts of these types have named since a model last answered it."""
    answered = [attempt.number for attempt in job.attempts if attempt.had_output]
    since = [alert for alert in job.alerts if (alert.attempt or 0) >= max(answered, default=0)]
    return {alert.failure.kind for alert in since if alert.type in types and alert.failure}


def failover_alerts(job: JobRecord, attempt: Attempt) -> list[Event]:
    """One, if `attempt` takes over from another target that failed."""
    tried = job.attempts[job.round_start :]
    if not tried or tried[-1].target == attempt.target or not (failure := tried[-1].failure):
        return []
    if job.parked_since and _announced(job, EventType.PARKED, EventType.FAILOVER):
        return []  # A parked job that tries its targets again has sent its alert already.
    text = f"{tried[-1].target}: {describe_failure(failure)}. Trying {attempt.target}."
    alert = _alert(
        job, EventType.FAILOVER, attempt.number, text, target=tried[-1].target, next=attempt.target
    )
    return [alert.model_copy(update={"attempt": attempt.number, "failure": failure})]


def parked_alerts(job: JobRecord, park: Park) -> list[Event]:
    """One for each wait. Where no reset is known, a job that was refused speaks for the whole queue."""
    failure, tried = park.failure, job.attempts[job.round_start :]
    probes = any(attempt.failure and attempt.failure.kind in PASSING for attempt in tried)
    announced = _announced(job, EventType.PARKED)
    needs_a_person = failure.kind == FailureKind.AUTH and failure.kind not in announced
    if not (probes or failure.resets_at) or (announced and not needs_a_person):
        return []
    said = "" if park.waiting.reason == WaitReason.PARKED else f" ({one_line(failure.message, 300)})"
    text = f"{park.target}: {describe_failure(failure)}{said}. Parked, waiting for {park.waiting.text}."
    alert = _alert(
        job,
        EventType.PARKED,
        round(park.until.timestamp()),
        text,
        waiting=park.waiting.model_dump(mode="json"),
    )
    return [alert.model_copy(update={"failure": failure})]


def branch_alert(job: JobRecord, waiting: Waiting) -> Event:
    text = f"Waiting for {waiting.text}."
    return _alert(job, EventType.PARKED, "branch", text, waiting=waiting.model_dump(mode="json"))


def reattached_alert(job: JobRecord, revision: int) -> Event:
    text = f"Worker {job.worker} took the job up again. Nothing was launched twice."
    return _alert(job, EventType.REATTACHED, revision, text, worker=job.worker)
