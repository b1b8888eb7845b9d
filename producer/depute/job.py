"""A job, as its callers see it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from pydantic import ConfigDict, Field, computed_field

from depute.causes import Cause, cause_of, with_cause
from depute.events import Event, Question, Reply
from depute.outcome import Caution, Change, Failure, NotLanded, Record, Size, Usage
from depute.request import JobOptions, Mode
from depute.waits import Waiting

Source = Literal["python", "cli", "mcp", "http", "flow", "acp"]
#: Why an attempt was launched: to do the task, mend a failed check, fit the schema, take a person's
#: message, or go on after being parked or lost.
Purpose = Literal["task", "repair", "reformat", "steer", "resume"]
#: What has become of a result. It is `pending` while its changes are in no file or branch of the user's.
Review = Literal["pending", "applied", "landed", "reverted", "discarded"]


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


#: A shell's exit codes for a command that is not executable, and for one that is not found.
COULD_NOT_START_CODES = (126, 127)


class Check(Record):
    passed: bool
    exit_code: int | None = None
    #: The end of what the command printed.
    output: str = ""

    @property
    def could_not_start(self) -> bool:
        return self.exit_code in COULD_NOT_START_CODES


class Attempt(Record):
    """One launch of one target."""

    number: int
    target: str
    purpose: Purpose = "task"
    mode: Mode = Mode.AGENT
    started_at: datetime
    #: When the agent's process was gone.
    ended_at: datetime | None = None
    #: Whether all that follows the agent (measuring, the schema, the check) is done too.
    judged: bool = False
    #: Running time, without the machine's sleep.
    seconds: float | None = None
    first_output_seconds: float | None = None
    exit_code: int | None = None
    signal: int | None = None
    failure: Failure | None = None
    #: It was `lost`, but all its processes are gone and its CLI can resume, so the job may go on.
    recoverable: bool = False
    #: It was launched into a conversation that an earlier attempt or job had begun.
    resumed: bool = False
    conversation_id: str | None = None
    #: The model that the CLI says it used.
    model: str | None = None
    resume_command: str | None = None
    usage: Usage = Usage()
    check: Check | None = None
    #: Tool calls that the CLI refused.
    denied: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    #: The ids of the messages that this attempt was given.
    messages: list[str] = Field(default_factory=list)
    #: The last things that the agent did, for whoever takes over.
    recent: list[str] = Field(default_factory=list)

    @property
    def had_output(self) -> bool:
        """Whether its model said or did anything."""
        return self.first_output_seconds is not None


class Message(Record):
    """What a person has said to an unfinished job."""

    id: str
    #: A `steer` interrupts; a `later` waits for the turn to succeed.
    kind: Literal["steer", "later", "reply", "cancel"]
    text: str = ""
    chain: list[str] = Field(default_factory=list)
    mode: Mode | None = None
    reply: Reply | None = None


class FlowTag(Record):
    """Which part of which workflow run submits a job."""

    run: str
    name: str
    phase: str | None = None


class Job(JobOptions):
    model_config = ConfigDict(frozen=True, cache_strings="keys")  # As in `Record`.

    id: str
    #: Counts up with each submission. Pages of a list go by it.
    number: int = 0
    state: State = State.QUEUED
    title: str = ""
    #: `None` in lists, like the other `LONG_FIELDS`.
    task: str | None = None
    mode: Mode = Mode.AGENT
    source: Source = "python"
    retry_of: str | None = None
    retried_as: str | None = None
    #: The workflow run that submitted it.
    flow: str | None = None
    flow_name: str | None = None
    phase: str | None = None
    #: The first job of this job's conversation.
    conversation: str = ""

    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    #: The machine that runs it or, until one does, the one that submitted it.
    machine: str = ""
    #: The machine whose code came with it. The `workspace` is a folder there.
    sent_from: str | None = None
    worker: str | None = None
    #: What holds it up, if anything does.
    waiting: Waiting | None = None
    stalled: bool = False
    last_action: str | None = None
    #: Where that is in depute's own words.
    last_action_cause: Cause | None = None
    last_output_at: datetime | None = None
    parked_until: datetime | None = None

    attempts: list[Attempt] = Field(default_factory=list)
    alerts: list[Event] = Field(default_factory=list)
    questions: list[Question] = Field(default_factory=list)
    messages: list[Message] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    #: Of depute's own notes and denials, here, in the attempts and on the changes, by their text.
    note_causes: dict[str, Cause] = Field(default_factory=dict)

    answer: str | None = None
    #: The answers to this job's earlier turns, where it was steered to make more than one.
    earlier_answers: list[str] = Field(default_factory=list)
    output: Any = None
    #: Whether a secret has been masked anywhere in the job's text or timeline.
    masked: bool = False
    cautions: list[Caution] = Field(default_factory=list)
    failure: Failure | None = None
    usage: Usage = Usage()
    #: `None` is "not measured", which is not "no changes".
    changes: list[Change] | None = None
    #: `changes`, counted. Lists have it too.
    size: Size | None = None
    #: Why the changes are partial or missing.
    changes_note: str | None = None
    #: The private checkout of a `worktree` job.
    checkout: str | None = None
    review: Review | None = None
    #: Whether a person has put its answer aside as read.
    dismissed: bool = False
    #: The branch on which the result has landed, and the commit that it became there.
    landed_on: str | None = None
    commit: str | None = None
    #: The address of its pull request.
    pull_request: str | None = None
    not_landed: NotLanded | None = None
    #: The job whose result this one was asked to mend, by `land` or `apply`.
    mends: str | None = None
    #: The later turn that took over this one's changes, when it started again from newer files.
    superseded_by: str | None = None
    #: Whether all its processes run in the sandbox. That is settled when it starts.
    sandboxed: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def waiting_for(self) -> str | None:
        """`waiting`, in words."""
        return self.waiting.text if self.waiting else None

    @property
    def ended(self) -> bool:
        return self.state not in (State.QUEUED, State.RUNNING)

    @property
    def given_up(self) -> bool:
        """It has failed or been cancelled, and nobody has taken its result all the same."""
        return self.state in (State.FAILED, State.CANCELLED) and self.review not in ("applied", "landed")

    @property
    def may_have_written(self) -> bool:
        """Whether any attempt ran in a mode that writes."""
        return any(attempt.mode.writes for attempt in self.attempts)

    @property
    def folder(self) -> str:
        """Where the agent works."""
        return self.checkout or self.workspace

    @property
    def cancel_requested(self) -> bool:
        return any(message.kind == "cancel" for message in self.messages)

    @property
    def open_questions(self) -> list[Question]:
        """Without those whose reply is on its way to the agent."""
        settled = {message.reply.question for message in self.messages if message.reply}
        return [question for question in self.questions if question.id not in settled]

    @property
    def by_product_notes(self) -> list[str]:
        """Those that say which of its check's files are not in its result."""
        codes = ("check_wrote", "check_wrote_copied", "written_during_check")
        return [note for note in self.notes if self.note_causes.get(note, {}).get("code") in codes]

    def note_with_cause(self, note: str) -> str:
        """One of its stored notes, with its cause again."""
        return with_cause(note, cause_of(note) or self.note_causes.get(note))

    def is_away_from(self, machine: str) -> bool:
        """Whether its worker cannot be counted on to reach that machine's files and branches."""
        return self.send or self.machine != machine

    def undelivered(self, kind: str) -> list[Message]:
        """The messages of that kind which no attempt has been given."""
        given = {message for attempt in self.attempts for message in attempt.messages}
        return [message for message in self.messages if message.kind == kind and message.id not in given]

    @property
    def awaited(self) -> list[str]:
        """The jobs that must end before this one starts."""
        return [*self.after, self.from_] if self.from_ else self.after


LONG_FIELDS = frozenset({"task", "answer", "earlier_answers", "output", "changes", "schema_"})


@dataclass(frozen=True)
class Waited:
    """How a wait for several jobs ended."""

    #: Every job that was asked about, as it stands.
    jobs: list[Job]
    #: The alert that cut the wait short.
    alert: Event | None = None
    timed_out: bool = False
