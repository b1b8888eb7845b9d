"""A job as a Dramatiq message. The record is what is stored, so the message is made from it each time."""

import time
from collections.abc import Iterator
from typing import Any

from dramatiq import Message
from dramatiq.results import ResultBackend
from pydantic import ValidationError

from depute.errors import BadInput, explain
from depute.operations.submission import new_id
from depute.request import JobOptions, JobRequest, parse_request
from depute.store.record import Envelope, JobRecord

ACTOR = "delegate"
#: Dramatiq sees one queue. The job option `queue` chooses among workers.
QUEUE = "depute"
#: The option of a message that names its job.
JOB_OPTION = "job"
#: The option in which Dramatiq keeps the next message of a pipeline.
_NEXT_OPTION = "pipe_target"
#: When a delayed message is due. Dramatiq's worker would hold such a message back itself.
_TIME_OPTION = "eta"

#: A job as `depute status ID --json` prints it.
JobJSON = dict[str, Any]

_OPTIONS = frozenset(JobOptions.model_fields)


class JobMessage(Message[JobJSON]):
    """It finds its result without Dramatiq's global broker, which may be the application's own."""

    results: ResultBackend | None = None

    def get_result(
        self, *, backend: ResultBackend | None = None, block: bool = False, timeout: int | None = None
    ) -> JobJSON:
        return super().get_result(backend=backend or self.results, block=block, timeout=timeout)


def message_of(job: JobRecord) -> JobMessage:
    options = {name.rstrip("_"): getattr(job, name) for name in job.model_fields_set & _OPTIONS}
    if job.at:
        options["at"] = job.at.isoformat()  # A message is JSON.
    return JobMessage(
        queue_name=QUEUE,
        actor_name=ACTOR,
        args=(job.task,),
        kwargs=options,
        options={**(job.envelope.options if job.envelope else {}), JOB_OPTION: job.id},
        message_id=job.envelope.message_id if job.envelope else job.id,
        message_timestamp=int(job.created_at.timestamp() * 1000),
    )


def pipeline_from(message: Message[Any]) -> Iterator[Message[Any]]:
    """All its steps are queued by the sender, so that each has the sender's folder and environment."""
    yield message
    if following := message.options.get(_NEXT_OPTION):
        yield from pipeline_from(Message(**following))


def request_of(message: Message[Any], delay: int | None) -> JobRequest:
    """A `delay` in milliseconds, or else the message's own time, becomes the job's `at`."""
    if message.actor_name != ACTOR:
        raise BadInput(f"depute's broker carries only `{ACTOR}`. Give {message.actor_name} another broker.")
    if len(message.args) > 1:
        raise BadInput(f"`{ACTOR}` takes the task, and its options by name.")
    values = {"task": message.args[0], **message.kwargs} if message.args else dict(message.kwargs)
    eta = message.options.get(_TIME_OPTION)
    if not delay and isinstance(eta, int | float):
        delay = int(eta - time.time() * 1000)
    if delay and values.get("at"):
        raise BadInput("The message has both a delay and `at`. Give one of them.")
    if delay and delay > 0:
        values["at"] = f"+{delay}ms"
    return parse_request(values)


def delay_of(job: JobRecord) -> int | None:
    """In milliseconds, as Dramatiq's middleware is told it."""
    return max(0, round((job.at - job.created_at).total_seconds() * 1000)) if job.at else None


def envelope_of(message: Message[Any]) -> Envelope:
    options = {
        name: value
        for name, value in message.options.items()
        if name not in (JOB_OPTION, _NEXT_OPTION, _TIME_OPTION)
    }
    try:
        # Through Dramatiq's encoder, as on any other broker.
        plain = Message.decode(Message(QUEUE, ACTOR, (), {}, options).encode()).options
        return Envelope(message_id=message.message_id, options=plain)
    except (TypeError, ValueError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise BadInput(f"A message's options must be JSON: {cause}. Mend them.") from None


def new_job_id(message: Message[Any]) -> str:
    """The same for a message however often it is enqueued, so that it never becomes two jobs."""
    return new_id(message.message_id.encode())


def job_id_of(message: Message[Any]) -> str:
    return str(message.options.get(JOB_OPTION) or new_job_id(message))
