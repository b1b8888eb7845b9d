"""What is true of the whole queue rather than of one job."""

from datetime import date, datetime

from pydantic import Field

from depute.job import Job
from depute.outcome import Failure, Record, Usage


class Worker(Record):
    name: str
    host: str
    pid: int
    job: str | None = None
    machine: str
    queues: list[str]
    backends: list[str] = Field(default_factory=list)
    #: Those of its backends whose CLI it has.
    installed: list[str] = Field(default_factory=list)


class Cooldown(Record):
    """A target that later jobs skip, because its provider failed."""

    target: str
    machine: str
    until: datetime
    failure: Failure
    #: Failures in a row. Each doubles a wait whose end the provider did not name.
    strikes: int = 1
    #: When the first of them came.
    since: datetime | None = None
    #: The job that met the last.
    job: str | None = None
    #: The jobs that have met them, each with the strike that it last met.
    refused: dict[str, int] = Field(default_factory=dict)
    #: How many jobs in a row have been refused for their first time, in this strike.
    newcomers: int = 0
    #: It has served another job meanwhile, so the refused ones seem to bring the failure about themselves.
    serves_others: bool = False
    #: The model has answered since, so other jobs need not wait for a probe.
    answered: bool = False


class Status(Record):
    #: Live ones only.
    workers: list[Worker]
    paused: bool
    counts: dict[str, int]
    running: list[Job]
    #: The front of the queue.
    queued: list[Job]
    cooldowns: list[Cooldown]


class Conversation(Record):
    """The conversation that `--continue` would take up for a label and a workspace."""

    label: str
    workspace: str
    last_job: Job


class UsageRow(Usage):
    """One target's attempts on one day, by the worker's calendar."""

    day: date
    target: str
    attempts: int
    succeeded: int
    #: Steered or cancelled. These have neither succeeded nor failed.
    interrupted: int = 0
    #: Those that a model answered, and whose CLI reported no cost.
    uncosted: int = 0
    #: Of those that were not interrupted.
    success_rate: float | None
    #: The mean, over the attempts that had any output.
    first_output_seconds: float | None = None
