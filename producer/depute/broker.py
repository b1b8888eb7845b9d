"""depute's queue as a Dramatiq broker. Every job is enqueued here, whichever face it came through."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import dramatiq
from dramatiq.results import ResultBackend, ResultMissing, Results, ResultTimeout
from dramatiq.results.backend import DEFAULT_TIMEOUT

from depute.errors import BadInput
from depute.job import Source
from depute.operations.connection import Connection
from depute.operations.messages import (
    JOB_OPTION,
    JobJSON,
    JobMessage,
    delay_of,
    envelope_of,
    job_id_of,
    message_of,
    new_job_id,
    pipeline_from,
    request_of,
)
from depute.operations.submission import Submission
from depute.operations.waiting import wait_for_jobs
from depute.request import JobRequest
from depute.store.record import JobRecord
from depute.store.transitions import Enveloped, changed


class DeputeBroker(dramatiq.Broker):
    """It touches neither the disk nor Redis until it is used."""

    def __init__(
        self, *, home: str | Path | None = None, redis: str | None = None, source: Source = "python"
    ) -> None:
        """`home` and `redis` stand in for `DEPUTE_HOME` and `DEPUTE_REDIS_URL`."""
        self._place, self._source = (home, redis), source
        # Not Dramatiq's default middleware, whose retries and time limit would start a live agent again.
        super().__init__(middleware=[Results(backend=JobResults(self))])

    @cached_property
    def _connection(self) -> Connection:
        return Connection(*self._place)

    def declare_queue(self, queue_name: str) -> None:
        if queue_name not in self.queues:
            self.emit_before("declare_queue", queue_name)
            self.queues[queue_name] = None
            self.emit_after("declare_queue", queue_name)

    def enqueue(self, message: dramatiq.Message[Any], *, delay: int | None = None) -> JobMessage:
        """Store the message's job, unless that is done. The rules and errors are those of `Client.submit`."""
        steps = list(pipeline_from(message))
        requests = [request_of(step, delay if step is message else None) for step in steps]
        jobs: list[JobRecord] = []
        for step, request in zip(steps, requests, strict=True):
            after = {"after": [*request.after, jobs[-1].id]} if jobs else {}
            jobs.append(self._job_for(step, request.model_copy(update=after)))
        message.options[JOB_OPTION] = jobs[0].id  # A `key` may have led to an earlier job.
        sent = message_of(jobs[0])
        sent.results = self.get_results_backend()
        return sent

    def _job_for(self, message: dramatiq.Message[Any], request: JobRequest) -> JobRecord:
        jobs = self._connection.jobs
        if jobs.ended([job_id_of(message)]):
            return jobs.record(job_id_of(message))
        submission = Submission(self._connection, self._source)
        draft = submission.draft(request, Enveloped(envelope=envelope_of(message)), new_job_id(message))
        return self._publish(submission, [draft])[0]

    def _publish(
        self, submission: Submission, drafts: Sequence[JobRecord], fingerprint: str = ""
    ) -> list[JobRecord]:
        """Enqueue all or none."""
        self._connection.ensure_worker()
        if all(type(each) is Results for each in self.middleware):  # Nobody would see the messages.
            return submission.store(drafts, fingerprint)
        jobs = submission.store([self._announced(draft) for draft in drafts], fingerprint)
        for job in jobs:
            self.emit_after("enqueue", message_of(job), delay_of(job))
        return jobs

    def _announced(self, draft: JobRecord) -> JobRecord:
        """Middleware may add to a message's options, as tracing does."""
        message = message_of(draft)
        options = dict(message.options)
        self.emit_before("enqueue", message, delay_of(draft))
        return (
            draft if message.options == options else changed(draft, Enveloped(envelope=envelope_of(message)))
        )

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 30000) -> dramatiq.Consumer:
        raise BadInput("This broker only enqueues. Start a worker with: dramatiq depute_worker.tasks")

    def close(self) -> None:
        self._connection.link.close()


class JobResults(ResultBackend):
    """A message's result is its job, once that has ended, however it ended."""

    def __init__(self, broker: DeputeBroker) -> None:
        super().__init__()
        self._broker = broker

    def get_result(
        self, message: dramatiq.Message[Any], *, block: bool = False, timeout: int | None = None
    ) -> JobJSON:
        connection, job_id = self._broker._connection, job_id_of(message)
        seconds = (DEFAULT_TIMEOUT if timeout is None else timeout) / 1000 if block else 0
        if not connection.jobs.ended([job_id]):
            raise ResultMissing(message)
        waited = next(connection.block(wait_for_jobs(connection, [job_id], timeout=seconds)))
        if waited.timed_out:
            raise ResultTimeout(message) if block else ResultMissing(message)
        return waited.jobs[0].model_dump(mode="json")

    def _store(self, message_key: str, result: object, ttl: int) -> None:
        """The record holds it already, and for as long as the job is kept."""
