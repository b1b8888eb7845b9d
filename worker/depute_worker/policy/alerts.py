"""What each alert says, and its id. The id comes from the occasion, so a replay makes the same one."""

from datetime import datetime

from depute.events import Event, EventType, Question
from depute.formats.text import one_line
from depute.formats.units import spoken
from depute.job import Attempt
from depute.report import describe_failure
from depute.store.record import JobRecord


def _id(job: JobRecord, kind: EventType, occasion: object) -> str:
    return f"{job.id}:{len(job.attempts)}:{kind}:{occasion}"


def _alert(job: JobRecord, kind: EventType, occasion: object, text: str) -> Event:
    return Event(type=kind, id=_id(job, kind, occasion), attempt=len(job.attempts) or None, text=text)


def stall_id(job: JobRecord, silence: int) -> str:
    return _id(job, EventType.STALLED, silence)


def stall_alert(job: JobRecord, silence: int, seconds: float, sign: str) -> Event:
    text = (
        f"{job.attempts[-1].target} has been silent for {spoken(seconds)}. {sign}"
        f" You can wait, `depute steer {job.id} TEXT` or `depute cancel {job.id}`."
    )
    return _alert(job, EventType.STALLED, silence, text)


def question_alert(job: JobRecord, question: Question) -> Event:
    if question.kind == "permission":
        asked, reply = question.text, f"approve {job.id}"
    else:
        choices = f" ({' / '.join(question.options)})" if question.options else ""
        asked, reply = question.text + choices, f"answer {job.id} TEXT"
    advice = f"use `depute {reply}` or `depute deny {job.id}`"
    text = f"{job.attempts[-1].target} asks: {one_line(asked, 1000)} — {advice}."
    return _alert(job, EventType.NEEDS_INPUT, question.id, text)


def failover_alerts(job: JobRecord, attempt: Attempt) -> list[Event]:
    """One, if `attempt` takes over from another target that failed."""
    tried = job.attempts[job.round_start :]
    if not tried or tried[-1].target == attempt.target or not (failure := tried[-1].failure):
        return []
    text = f"{tried[-1].target}: {describe_failure(failure)}. Trying {attempt.target}."
    alert = _alert(job, EventType.FAILOVER, attempt.number, text)
    return [alert.model_copy(update={"attempt": attempt.number, "failure": failure})]


def parked_alert(job: JobRecord, until: datetime, reason: str) -> Event:
    return _alert(job, EventType.PARKED, round(until.timestamp()), f"Parked, waiting for {reason}.")


def branch_alert(job: JobRecord, reason: str) -> Event:
    return _alert(job, EventType.PARKED, "branch", f"Waiting for {reason}.")


def reattached_alert(job: JobRecord, revision: int) -> Event:
    text = f"Worker {job.worker} took the job up again. Nothing was launched twice."
    return _alert(job, EventType.REATTACHED, revision, text)
