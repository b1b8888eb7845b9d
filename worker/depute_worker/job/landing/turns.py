"""Which turns of a conversation land together, and what their commit says."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from depute.job import Job
from depute.operations.connection import Connection
from depute.outcome import NotLanded
from depute.store.record import JobRecord
from depute.store.transitions import HeldBack
from depute_worker.job.landing.goal import Goal
from depute_worker.workspace import Result, TurnRecord
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.landing.branch import Branch
from depute_worker.workspace.landing.message import agents_messages

J = TypeVar("J", bound=Job)


def thread_of(connection: Connection, job: JobRecord) -> list[JobRecord]:
    """The conversation's turns, with `job` as the caller has it."""
    ids = connection.jobs.thread(job.conversation)
    return [job if each == job.id else connection.jobs.record(each) for each in ids]


def result_turns(thread: Sequence[JobRecord], job: JobRecord) -> list[JobRecord]:
    """The measured turns that make up the job's result."""
    measured = [turn for turn in thread if turn.number <= job.number and turn.changes is not None]
    return [turn for turn in measured if turn.id not in job.discarded_turns]


def is_on(branch: Branch, job: Job) -> bool:
    """Whether the branch has a job's result, as far as landing knows."""
    return branch.has(job.commit) if job.commit else job.review == "landed"


def yet_to_land(thread: Sequence[JobRecord], job: JobRecord, goal: Goal) -> list[JobRecord]:
    """Those of the result's turns that came after the last one whose commit the branch has."""
    turns: list[JobRecord] = []
    for turn in result_turns(thread, job):
        is_there = any(map(goal.branch.has, {turn.commit, turn.offered}))
        turns = [] if is_there or (turn.id != job.id and goal.follows(turn)) else [*turns, turn]
    return turns


def with_superseded(thread: Sequence[J], turns: Sequence[Job]) -> list[J]:
    """These turns, after the pending ones whose changes they took over."""
    ids = {turn.id for turn in turns}
    for turn in reversed(thread):
        if turn.superseded_by in ids and turn.review == "pending":
            ids.add(turn.id)
    return [turn for turn in thread if turn.id in ids]


def pass_on_reason(connection: Connection, thread: Sequence[Job], job: Job, why: NotLanded) -> None:
    """The turns whose result the job has taken over now wait for whatever it waits for."""
    for turn in with_superseded(thread, [job]):
        if turn.id != job.id:
            connection.jobs.annotate(turn.id, HeldBack(not_landed=why))


def sharing_fate(thread: Sequence[JobRecord], job: JobRecord) -> list[JobRecord]:
    """The turns of its result, those that they took over, and later ones that added nothing."""
    ids = {turn.id for turn in with_superseded(thread, result_turns(thread, job))}
    for turn in thread:
        if turn.ended and turn.reviewed_with in ids:
            ids.add(turn.id)
    return [turn for turn in thread if turn.id in ids]


def result_in(folders: Iterable[Path]) -> Result:
    """Of the turns with these job folders. None counts as applied, since a branch is not the user's files."""
    return Result([record for record in map(TurnRecord.read, folders) if record])


def messages_of(turns: Sequence[JobRecord], folders: Sequence[Path], repository: Repository) -> list[str]:
    """What the agent said in its commits. A mended turn has the messages of the work that it mended."""
    messages: list[str] = []
    for turn, folder in zip(turns, folders, strict=True):
        own = [] if turn.keeps_messages else agents_messages(TurnRecord.read(folder), repository)
        messages += own or turn.earlier_messages
    return messages
