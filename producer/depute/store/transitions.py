"""Every way in which a job's record changes. Each field of a transition replaces the one of that name."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, dataclass_transform

from depute.causes import Cause
from depute.events import Event, Question
from depute.job import Attempt, Message, Review, Source, State
from depute.outcome import Caution, Change, Failure, NotLanded, Size, Usage
from depute.request import Mode
from depute.store.record import BaselineState, Envelope, JobRecord, Mending, Parcel
from depute.waits import Waiting


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Transition:
    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True, repr=False)(cls)


def fields_of(*transitions: Transition) -> dict[str, object]:
    return {name: value for transition in transitions for name, value in vars(transition).items()}


def changed(job: JobRecord, *transitions: Transition) -> JobRecord:
    return job.model_copy(update=fields_of(*transitions)) if transitions else job


# At submission.


class Submitted(Transition):
    id: str
    state: State = State.QUEUED
    title: str
    workspace: str
    queue: str
    mode: Mode
    conversation: str
    source: Source
    machine: str
    depth: int
    created_at: datetime


class Scoped(Transition):
    sandbox: bool | None
    add_dir: list[str]
    submitted_by: str | None
    keeps_to_folder: bool


class Chained(Transition):
    chain: list[str]


class Dependent(Transition):
    after: list[str]


class Attached(Transition):
    context_files: dict[str, str]
    image_files: list[str]


class Defaulted(Transition):
    defaulted: list[str]


class OnBranch(Transition):
    branch: str


class Based(Transition):
    base: str
    worktree: bool = True


class Equipped(Transition):
    setup: str | None
    copy_: list[str] | None


class FollowsUp(Transition):
    from_: str
    conversation: str
    label: str | None
    worktree: bool
    chain: list[str]
    keeps_target: bool
    queue: str | None


class Repeats(Transition):
    retry_of: str
    after: list[str]
    context_files: dict[str, str]
    image_files: list[str]
    attachments: dict[str, str]
    imports: str | None
    backlog: str | None
    item: str | None


class FromBacklog(Transition):
    backlog: str
    item: str
    replaces: str


class InFlow(Transition):
    flow: str
    flow_name: str
    phase: str | None


class Imports(Transition):
    imports: str


class Isolated(Transition):
    worktree: bool = True


class Sent(Transition):
    sent_from: str
    parcel: Parcel
    worktree: bool = True


class AskedToMend(Transition):
    mends: str
    mending: Mending
    not_landed: NotLanded | None
    applies: bool
    accepted: list[Caution]


class Enveloped(Transition):
    envelope: Envelope


# On a worker.


class Admitted(Transition):
    started_at: datetime
    machine: str
    chain: list[str]
    sandboxed: bool
    notes: list[str]


class Placed(Transition):
    """Where the job is to run, if that is not where it was submitted to."""

    worktree: bool
    displaced: bool
    base: str | None
    without: list[str]
    notes: list[str]


class Spans(Transition):
    repository: str


class Noted(Transition):
    notes: list[str]


class NotesExplained(Transition):
    note_causes: dict[str, Cause]


class Answered(Transition):
    """Another turn begins, whose answer will replace the last."""

    earlier_answers: list[str]


class Waits(Transition):
    waiting: Waiting | None


class CheckedOut(Transition):
    checkout: str
    waiting: Waiting | None = None


class Baselined(Transition):
    baseline: BaselineState


class Redirected(Transition):
    """A new round begins, in which every target may be tried again."""

    chain: list[str]
    mode: Mode
    round_start: int
    ruled_out: list[str] = field(default_factory=list)


class AttemptBegan(Transition):
    attempts: list[Attempt]
    notes: list[str]
    bookmark: int = 0
    last_action: str | None = None
    last_action_cause: Cause | None = None
    last_output_at: datetime | None = None


class AttemptSkipped(Transition):
    attempts: list[Attempt]
    notes: list[str]


class Progressed(Transition):
    bookmark: int
    stalled: bool
    questions: list[Question]
    last_action: str | None
    last_output_at: datetime | None
    last_action_cause: Cause | None = None


class Stalled(Transition):
    stalled: bool = True


class AttemptEnded(Transition):
    attempts: list[Attempt]
    usage: Usage
    answer: str | None
    named_paths: list[str]
    ran_commands: bool
    last_action: str | None
    last_action_cause: Cause | None = None
    stalled: bool = False
    questions: list[Question] = field(default_factory=list)


class Measured(Transition):
    changes: list[Change] | None
    changes_note: str | None
    turn_changes: list[Change] | None = None
    size: Size | None = field(init=False)

    def __post_init__(self) -> None:
        self.size = None if self.changes is None else Size.of(self.changes)


class LeftOut(Transition):
    discarded_turns: list[str]


class ReviewDue(Transition):
    review_due: Review | None
    reviewed_with: str | None = None


class Parsed(Transition):
    #: The value in the answer, which is any JSON.
    output: Any


class Judged(Transition):
    attempts: list[Attempt]
    waiting: Waiting | None = None


class Cautioned(Transition):
    cautions: list[Caution]


class Masked(Transition):
    masked: bool = True


class Alerted(Transition):
    alerts: list[Event]


class Told(Transition):
    messages: list[Message]


class Parked(Transition):
    parked_since: datetime
    parked_until: datetime
    waiting: Waiting


class Requeued(Transition):
    queue: str


class CheckedOn(Transition):
    checked_on: str | None


class Mends(Transition):
    mending: Mending


class Rebased(Transition):
    start: str | None
    checkout: str | None
    baseline: BaselineState


class Worded(Transition):
    earlier_messages: list[str]
    keeps_messages: bool


class Closing(Transition):
    closing: bool = True


class Ended(Transition):
    state: State
    failure: Failure | None
    finished_at: datetime = field(default_factory=lambda: datetime.now(UTC))


# After the end.


class Retried(Transition):
    retried_as: str


class Dismissed(Transition):
    dismissed: bool = True


class Decided(Transition):
    review: Review | None


# At landing, which may be before the end or after it.


class Offered(Transition):
    offered: str | None


class Withdrawn(Transition):
    withdrawn: str | None


class Landed(Transition):
    landed_on: str | None
    commit: str | None
    pull_request: str | None


class HeldBack(Transition):
    not_landed: NotLanded | None


class Superseded(Transition):
    superseded_by: str | None
