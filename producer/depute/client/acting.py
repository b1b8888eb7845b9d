"""`Client`'s ways to act on unfinished jobs and on the queue."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

from depute.causes import coded
from depute.client.reading import Reading
from depute.config.caller import require_person
from depute.errors import BadInput, Conflict
from depute.events import Event, EventType, Reply
from depute.job import Job, Message, State
from depute.operations.authority import require_own
from depute.operations.submission import new_id
from depute.outcome import Failure, FailureKind
from depute.request import Mode, parse_request


class Acting(Reading):
    def cancel(self, job_id: str) -> Job:
        """A queued job ends at once, and a running one when its processes are gone."""
        job_id = self._jobs.resolve(job_id)
        require_own(self._connection, [job_id], "cancel")
        cancelled = Failure(
            kind=FailureKind.CANCELLED,
            message=coded("Cancelled while it was queued.", code="cancelled_queued"),
        )
        self._jobs.tell(job_id, Message(id=new_id(), kind="cancel"), (), cancelled)
        job = self.get(job_id)
        if not job.ended:
            self.ensure_worker()
        return job

    def cancel_many(self, job_ids: Iterable[str]) -> list[Job]:
        # The queued ones first, or one would start as the job before it stops.
        jobs = sorted(map(self.get, job_ids), key=lambda job: (job.state == State.RUNNING, -job.number))
        return [self.cancel(job.id) for job in jobs]

    def give_up(self, job_id: str) -> Job:
        """End as `lost` a job whose machine will not come back, and free what it holds."""
        require_person(self.home, "give up a job")
        job = self.get(job_id)
        lost = Failure(
            kind=FailureKind.LOST,
            message=coded(
                "Given up after its worker {worker} fell silent.", code="given_up", worker=job.worker
            ),
        )
        if not self._jobs.give_up(job.id, lost):
            raise Conflict(
                f"Job {job.id} is not running on a silent worker. To stop it: depute cancel {job.id}",
                code="worker_not_silent",
                job=job.id,
            )
        return self.get(job.id)

    def move(
        self, job_id: str, to: Literal["front", "back"] = "front", *, priority: int | None = None
    ) -> Job:
        """Put a queued job at one end of the queue, or last among those of a `priority`."""
        job_id = self._jobs.resolve(job_id)
        require_own(self._connection, [job_id], "move")
        parse_request({"task": "move", "priority": priority or 0})
        if not self._jobs.move(job_id, to, priority):
            raise Conflict(
                f"Job {job_id} is not queued, so it cannot be moved. See `depute status {job_id}`.",
                code="not_queued",
            )
        return self.get(job_id)

    def pause(self) -> None:
        """Start no more jobs. Running ones go on."""
        require_person(self.home, "pause the queue")
        self._fleet.set_paused(True)

    def resume(self) -> None:
        require_person(self.home, "resume the queue")
        self._fleet.set_paused(False)
        if self._jobs.in_line(1):
            self.ensure_worker()

    def clear_cooldowns(self) -> None:
        """Let every target be tried again, and wake the parked jobs."""
        require_person(self.home, "clear cooldowns")
        self._fleet.clear_cooldowns()

    def steer(
        self,
        job_id: str,
        text: str = "",
        *,
        later: bool = False,
        chain: Sequence[str] = (),
        mode: Mode | str | None = None,
        key: str | None = None,
    ) -> Job:
        """Redirect an unfinished job now, or with `later` give it another turn once this one succeeds.

        A message that is sent again with the same `key` is not delivered again.
        """
        job = self.get(job_id)
        require_own(self._connection, [job.id], "steer")
        message = self._submission().steering(job, text, later=later, chain=chain, mode=mode)
        if key:
            message = message.model_copy(update={"id": new_id(key.encode())})
        if any(earlier.id == message.id for earlier in job.messages):
            return job
        return self._tell(job, message, "next turn" if later else "steered", text)

    def respond(
        self,
        job_id: str,
        decision: Literal["approve", "deny", "answer"],
        text: str = "",
        *,
        question: str | None = None,
    ) -> Job:
        """Settle one of the job's `questions`: the oldest, unless one is named."""
        job = self.get(job_id)
        if decision == "approve":
            require_person(self.home, "approve a request")
        require_own(self._connection, [job.id], decision)
        asked = next((each for each in job.open_questions if question in (None, each.id)), None)
        if asked is None:
            raise Conflict(
                f"Job {job.id} is not waiting for that reply. See `depute status {job.id}`.", code="not_asked"
            )
        if decision != "deny" and (decision == "answer") != (asked.kind == "question"):
            raise BadInput(
                f"That is a {asked.kind}: {'answer' if decision == 'approve' else 'approve'} or deny it."
            )
        message = Message(
            id=new_id(), kind="reply", reply=Reply(question=asked.id, decision=decision, text=text)
        )
        return self._tell(job, message, decision, text or asked.text)

    def _tell(self, job: Job, message: Message, deed: str, words: str) -> Job:
        said = Event(
            type=EventType.MESSAGE,
            text=f"{deed.capitalize()}: {words}"[:2000],
            facts={"deed": deed, "words": words[:2000]},
            job=job.id,
            at=datetime.now(UTC),
        )
        if not self._jobs.tell(job.id, message, [said]):
            raise Conflict(
                f"Job {job.id} has ended. To follow up: depute run --from {job.id} TEXT", code="has_ended"
            )
        self.ensure_worker()
        return self.get(job.id)
