"""One delivery of a job's message to this worker, and what becomes of the job if that goes wrong."""

import errno
import time
from contextlib import suppress
from typing import Self

import structlog

from depute.causes import coded
from depute.errors import NotFound, Unreadable
from depute.formats.text import shortened
from depute.job import State
from depute.outcome import Failure, FailureKind
from depute.store.lease import Lease, Taken
from depute.store.record import JobRecord
from depute.store.slot import Claim, Replaced
from depute.store.transitions import Judged
from depute_worker.job.assignment import Assignment
from depute_worker.job.decide import finish
from depute_worker.job.lifecycle import run_job
from depute_worker.policy.alerts import reattached_alert
from depute_worker.policy.failover import Finish
from depute_worker.process.run import stop_all
from depute_worker.stack.migration import migrate
from depute_worker.stack.worker.logs import about_job
from depute_worker.stack.worker.process import WorkerProcess

log = structlog.get_logger()

#: How often a job may crash the worker's own code before it is failed.
MAX_FAULTS = 3
MESSAGE_LENGTH = 2000
FAULT_PAUSE_SECONDS = 0.5
WITHHELD = Failure(
    kind=FailureKind.SETUP_FAILED,
    message=coded(
        "A middleware skipped or rejected the job. See worker.middleware in the config.",
        code="middleware_refused",
    ),
)


class Delivery:
    def __init__(self, process: WorkerProcess, claim: Claim, job: JobRecord) -> None:
        self._process, self._claim = process, claim
        self._reached_actor = False
        self._work = Assignment(
            lease=Lease(process.slot, claim, job, screen=lambda news: self._work.mask.screen(news)),
            client=process.client,
            settings=process.config.current(),
            spawner=process.spawner,
            wakeup=process.wakeup,
        )

    @classmethod
    def open(cls, process: WorkerProcess, claim: Claim) -> Self | None:
        """A job whose record cannot be read is set aside."""
        try:
            return cls(process, claim, process.connection.jobs.record(claim.job_id))
        except (NotFound, Unreadable) as error:
            log.error("set aside", job=claim.job_id, reason=str(error))
            if claim.job_id.isalnum():  # A message that is no id at all must not become a path.
                stop_all(process.client.home.job_folder(claim.job_id))
            process.slot.discard(claim.job_id, Failure(kind=FailureKind.INTERNAL, message=str(error)))
            return None

    @property
    def job(self) -> JobRecord:
        return self._work.job

    def carry_out(self, refusal: str | None) -> JobRecord:
        """The job as this worker leaves it. `refusal` is a reason to start no job that has not begun."""
        self._reached_actor = True
        with about_job(self.job.id, lambda text: self._work.mask(text)):
            log.info("job taken", inherited=self._claim.inherited)
            try:
                if self.job.ended:  # Given up as lost, or its last worker died before the acknowledgement.
                    stop_all(self._work.home.job_folder(self.job.id))
                elif refusal and not self.job.started_at:
                    self._fail(Failure(kind=FailureKind.SETUP_FAILED, message=refusal))
                else:
                    self._run()
            except Taken:
                log.warning("no longer this worker's")
        return self.job

    def close(self) -> None:
        """Called when Dramatiq is done with the message."""
        if not self._reached_actor and not self.job.ended:
            with suppress(Taken):
                self._fail(WITHHELD)

    def _run(self) -> None:
        faults = self._process.faults
        try:
            if self._claim.inherited and self.job.id not in faults:
                self._announce_reattachment()
            if self.job.awaited:  # It needs those jobs' results, which may still be being converted.
                migrate(self._process.connection)
            run_job(self._work, self._claim.at)
        except (Taken, Replaced):
            raise
        except Exception as error:
            log.exception("job faulted")
            self._faulted(error)
        else:
            faults.clear()
            log.info("job released", attempts=len(self.job.attempts))

    def _announce_reattachment(self) -> None:
        attempt = self.job.open_attempt
        if attempt and not self._work.run(attempt.number).lost:
            self._work.lease.save(reattached_alert(self.job, self._claim.revision))

    def _faulted(self, error: Exception) -> None:
        """The job stays in the slot and is taken up again. A full disk is waited out; a bug is not."""
        faults, work = self._process.faults, self._work
        disk_is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        faults[self.job.id] += 0 if disk_is_full else 1
        if faults[self.job.id] < MAX_FAULTS:
            time.sleep(FAULT_PAUSE_SECONDS)
            return
        fault = shortened(f"{type(error).__name__}: {error}", MESSAGE_LENGTH)
        message = coded(
            "depute itself failed ({fault}). See {logs}.",
            code="own_fault",
            fault=fault,
            logs=work.home.folder("logs"),
        )
        self._fail(Failure(kind=FailureKind.INTERNAL, message=message))

    def _fail(self, failure: Failure) -> None:
        work = self._work
        stop_all(work.home.job_folder(self.job.id))
        if attempt := self.job.open_attempt:
            closed = attempt.model_copy(update={"failure": failure, "judged": True})
            work.lease.stage(Judged(attempts=[*self.job.attempts[:-1], closed]))
        work.lease.hear()
        finish(work, Finish(State.FAILED, failure))
