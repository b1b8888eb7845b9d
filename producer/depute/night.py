"""What has become of the latest work in a folder: the data of `depute review`'s first screen."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from depute.job import Job
from depute.outcome import Record


class Standing(StrEnum):
    """Where a conversation stands. Those that need a person most come first."""

    #: Its agent is running, and waits for a reply.
    ASKING = "asking"
    #: It succeeded and changed nothing, so its answer is all there is. That may be a question.
    ANSWERED = "answered"
    #: Its result awaits a decision, whether or not the job succeeded.
    PENDING = "pending"
    #: It left no result to decide on, and has not been retried.
    FAILED = "failed"
    PARKED = "parked"
    RUNNING = "running"
    QUEUED = "queued"
    LANDED = "landed"
    #: It ran in place, its result was applied, or its answer was dismissed or taken by a workflow.
    DONE = "done"
    #: It was cancelled, or its result was discarded or reverted.
    DROPPED = "dropped"


class Night(Record):
    """The jobs submitted `since` a moment, and the older ones that are pending or have not ended."""

    #: When the first of them was submitted. `None` if none was in that time.
    since: datetime | None = None
    #: One job's id for each conversation, oldest first. A standing that no job has is left out.
    standings: dict[Standing, list[str]] = Field(default_factory=dict)
    #: How many results have landed on each branch, other than by a pull request.
    branches: dict[str, int] = Field(default_factory=dict)
    #: By its id, the batch that a follow-up goes on with. It is no member of that itself.
    batches: dict[str, str] = Field(default_factory=dict)
    #: The first few of each standing, without their long fields.
    examples: list[Job] = Field(default_factory=list)
    #: Of all the jobs submitted `since`, as far as their CLIs reported it.
    cost_usd: float | None = None

    @property
    def needing_a_person(self) -> list[str]:
        """In the order in which `depute review` shows them. A question must not be buried under results."""
        first = (Standing.ASKING, Standing.ANSWERED, Standing.PENDING, Standing.FAILED)
        return [job_id for standing in first for job_id in self.standings.get(standing, ())]
