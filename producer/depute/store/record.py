"""A job's whole record. It is the only truth about the job: messages and processes merely follow it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from depute.job import Attempt, Job, Review
from depute.outcome import Caution, Change, NotLanded, Record

#: Whether the snapshot that changes are measured against is yet to be taken, or could not be.
BaselineState = Literal["due", "taken", "failed"]


class Envelope(Record):
    """What a Dramatiq message holds besides the job."""

    message_id: str
    options: dict[str, JsonValue]


def _one_step(name: str) -> str:
    if name.lower() in ("", ".", "..", ".git") or "/" in name:
        raise ValueError("is no folder's name")
    return name


FolderName = Annotated[str, AfterValidator(_one_step)]
ObjectId = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]


class Parcel(Record):
    """The code that a job takes to another machine."""

    #: The same for all that one machine sends of one folder. It starts with that machine.
    project: FolderName
    #: From that folder down to the workspace.
    subfolder: list[FolderName]
    commit: ObjectId | None
    branch: str | None
    #: The files as they were on disk.
    tree: ObjectId
    #: Git's settings for identity and line endings.
    settings: dict[str, str]
    #: Git packs, each as the digests of its pieces. Redis has those until the job ends.
    packs: list[list[str]]
    #: The machines that have what the packs leave out. There are none if the packs are whole.
    made_for: list[str]
    #: The jobs that it builds on, and whose results those files have already.
    results: list[str] = Field(default_factory=list)

    @property
    def tips(self) -> list[str]:
        return [self.commit, self.tree] if self.commit else [self.tree]


class Laid(Record):
    """What came of laying a result on newer files."""

    #: The files with conflict markers.
    marked: list[str]
    #: The files that could not be merged at all, and so lack the result's change.
    unmerged: list[str]
    #: By old path, the new one of each file that was renamed since.
    moved: dict[str, str] = Field(default_factory=dict)
    #: The files whose name or place is a guess, since one side renamed what the other did not expect.
    disputed: list[str] = Field(default_factory=list)
    #: The file that has the result's patch as it was before, and the turns that made it up.
    patch: str
    turns: list[str] = Field(default_factory=list)


class Mending(Record):
    """A round in which the agent makes its result fit files that have changed since it began."""

    cause: NotLanded
    #: Counts the job's rounds, from one.
    number: int = 1
    #: The attempts from this index on are the round's.
    since: int = 0
    #: `None` until the checkout is ready for the round.
    laid: Laid | None = None


class JobRecord(Job):
    """The job, and what only depute needs in order to carry it out."""

    #: The digests under which the `context` and `image` files are stored, as they were at submission.
    context_files: dict[str, str] = Field(default_factory=dict)
    image_files: list[str] = Field(default_factory=list)
    parcel: Parcel | None = None
    #: The text of the `context` files, in a record of format 1.
    attachments: dict[str, str] = Field(default_factory=dict)
    #: Start on the target that last answered in the conversation, since the caller chose none.
    keeps_target: bool = False
    #: A CLI's own conversation to load, without a model call, in place of doing a task.
    imports: str | None = None
    #: How many jobs deep the submitter was.
    depth: int = 0
    #: The job that submitted it, if one did.
    submitted_by: str | None = None
    #: Its submitter may not write the repository around its folder, so neither may it.
    keeps_to_folder: bool = False
    #: The top of the repository around its folder, once it may write all of that in place, and so holds it.
    repository: str | None = None
    #: The path of the backlog that it came from, and the key by which its item is known in the workspace.
    backlog: str | None = None
    item: str | None = None
    #: The item's job before this one, as the submitter saw it. It is empty if there was none.
    replaces: str | None = None
    #: `None` where the message has no options, and the job's id for its own.
    envelope: Envelope | None = None

    #: Those of `check` and `acceptance` that came as defaults. They hold only while the job may write.
    defaulted: list[str] = Field(default_factory=list)
    #: The branch that the workspace was on at submission.
    branch: str | None = None
    #: From the project's config at submission. `None` leaves each to the worker's config.
    setup: str | None = None
    copy_: list[str] | None = None

    #: It was to run in place, but runs in a checkout, from which its work is applied if it succeeds.
    displaced: bool = False
    #: Failed jobs whose edits lie in the workspace. This job runs in a checkout without them.
    without: list[str] = Field(default_factory=list)
    #: Its work is being applied, after which it ends. It takes no more messages.
    closing: bool = False
    parked_since: datetime | None = None
    #: The attempts before this index do not count as tried: a reset or a new turn has come since.
    round_start: int = 0
    #: Targets that failed before the job parked, in a way that waiting does not mend.
    ruled_out: list[str] = Field(default_factory=list)
    #: How many steps of the running attempt's replay are in the timeline.
    bookmark: int = 0
    #: The files that the agent's tools named, and whether any of its tools could have changed others.
    named_paths: list[str] = Field(default_factory=list)
    ran_commands: bool = False
    baseline: BaselineState = "due"
    #: What this turn changed, where that is not all of `changes`.
    turn_changes: list[Change] | None = None
    #: The earlier turns that had been discarded, or reverted in place, when it ran. Its result lacks them.
    discarded_turns: list[str] = Field(default_factory=list)
    #: What `review` is to be once the job has ended.
    review_due: Review | None = None
    #: Or the earlier turn whose `review` it is to get then, since it has added nothing to that result.
    reviewed_with: str | None = None

    #: The tip of the branch from which its checkout starts. Unlike `base`, it does not pass to a retry.
    start: str | None = None
    #: The commit on which the check has passed with just this result.
    checked_on: str | None = None
    #: The commit to which landing was last about to move a branch.
    offered: str | None = None
    #: The same for a revert of its commit.
    withdrawn: str | None = None
    #: Its latest mending round.
    mending: Mending | None = None
    #: It was asked to mend a result for `apply`, and applies it once it has succeeded.
    applies: bool = False
    #: The cautions in spite of which a person has asked for the result to land.
    accepted: list[Caution] = Field(default_factory=list)
    #: The messages of the agent's commits before it began to mend; and whether they outrank later ones.
    earlier_messages: list[str] = Field(default_factory=list)
    keeps_messages: bool = False

    @property
    def own_changes(self) -> list[Change]:
        return (self.changes or []) if self.turn_changes is None else self.turn_changes

    @property
    def open_attempt(self) -> Attempt | None:
        """The last attempt, until it has been judged."""
        return self.attempts[-1] if self.attempts and not self.attempts[-1].judged else None

    def holds(self, option: str) -> bool:
        """A question about failing work must not fail with it, unless its caller asked for the check."""
        return self.mode.writes or option not in self.defaulted

    def public(self) -> Job:
        return Job.model_validate({name: getattr(self, name) for name in self.model_fields_set - SCRATCH})


SCRATCH = frozenset(JobRecord.model_fields.keys() - Job.model_fields.keys())
