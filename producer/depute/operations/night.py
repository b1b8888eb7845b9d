"""Summing up a folder's latest work. It reads a few fields of each job, since there may be thousands."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, zip_longest
from pathlib import Path

from depute.job import State
from depute.night import Night, Standing
from depute.operations.connection import Connection
from depute.operations.waiting import with_waiting
from depute.store.glances import Glance, Glances

#: From an evening to the next morning, but not back to the evening before.
NIGHT = timedelta(hours=18)
LONG_QUEUE = 1000
_BY_REVIEW = {
    "pending": Standing.PENDING,
    "landed": Standing.LANDED,
    "applied": Standing.DONE,
    "reverted": Standing.DROPPED,
    "discarded": Standing.DROPPED,
}


def sum_up(
    connection: Connection,
    folder: Path | None,
    since: datetime | None,
    examples: int,
    *,
    only: Standing | None,
    whole_queue: bool,
) -> Night:
    glances = Glances(connection.link, folder)
    latest = glances.latest()
    if latest is None:
        return Night()
    moment = since or latest.created_at - NIGHT
    skipped = set() if whole_queue or connection.jobs.counts()[State.QUEUED] <= LONG_QUEUE else {State.QUEUED}
    recent = glances.submitted_since(moment, skipped)
    older = glances.unsettled(recent[-1].number if recent else None, {State.QUEUED, State.RUNNING} - skipped)
    if skipped:  # A queued follow-up still stands for its conversation.
        older += glances.following_up([*recent, *older])
    return _night(connection, recent, older, examples, only)


def sum_up_batch(connection: Connection, ids: Sequence[str], examples: int, only: Standing | None) -> Night:
    """With the follow-ups of its jobs, whichever batch they are in."""
    jobs = Glances(connection.link, None).submitted_since(connection.jobs.get(ids[0]).created_at)
    members = set(ids)
    conversations = {job.conversation for job in jobs if job.id in members}
    return _night(connection, [job for job in jobs if job.conversation in conversations], [], examples, only)


def _night(
    connection: Connection,
    recent: Sequence[Glance],
    older: Sequence[Glance],
    examples: int,
    only: Standing | None,
) -> Night:
    standings: dict[Standing, list[str]] = {standing: [] for standing in Standing}
    branches: Counter[str] = Counter()
    chosen = list(_one_for_each_conversation([*recent, *older]))
    for job in chosen:
        standings[_standing(job)].append(job.id)
        if job.review == "landed" and job.landed_on and not job.pull_request:
            branches[job.landed_on] += 1
    groups = [standings[only]] if only else standings.values()
    shown = connection.jobs.read(_first_of_each(groups, examples), brief=True)
    costs = [job.usage.cost_usd for job in recent if job.usage.cost_usd is not None]
    return Night(
        since=recent[-1].created_at if recent else None,
        standings={standing: ids for standing, ids in standings.items() if ids},
        branches=branches,
        batches=_batches_followed_up(connection, chosen, [*recent, *older]),
        examples=with_waiting(connection, shown),
        cost_usd=round(sum(costs), 9) if costs else None,
    )


def _one_for_each_conversation(jobs: Iterable[Glance]) -> Iterator[Glance]:
    """Its last turn, unless that has ended with no result and left an earlier one's pending."""
    chosen: dict[str, Glance] = {}
    for job in sorted(jobs, key=lambda job: job.number):
        before = chosen.get(job.conversation)
        if not (before and before.review == "pending" and job.ended and job.review is None):
            chosen[job.conversation] = job
    return (job for job in chosen.values() if job.review or not job.retried_as)


def _batches_followed_up(
    connection: Connection, chosen: Sequence[Glance], known: Sequence[Glance]
) -> dict[str, str]:
    """That of the latest known turn which has one. A first turn is read, however old it is."""
    follow_ups = [job for job in chosen if job.id != job.conversation and not job.batch]
    unknown = {job.conversation for job in follow_ups}.difference(job.id for job in known)
    batches = {job.conversation: job.batch for job in connection.jobs.read(list(unknown), brief=True)}
    batches |= {job.conversation: job.batch for job in sorted(known, key=lambda job: job.number) if job.batch}
    return {job.id: batch for job in follow_ups if (batch := batches.get(job.conversation))}


def _standing(job: Glance) -> Standing:
    if job.state == State.RUNNING:
        return Standing.ASKING if job.questions else Standing.RUNNING
    if job.state == State.QUEUED:
        return Standing.PARKED if job.parked_until else Standing.QUEUED
    if job.review:
        return _BY_REVIEW[job.review]
    if job.state != State.SUCCEEDED:
        return Standing.FAILED if job.state == State.FAILED else Standing.DROPPED
    changed_nothing = job.size is not None and not job.size.files
    return Standing.ANSWERED if changed_nothing and not (job.flow or job.dismissed) else Standing.DONE


def _first_of_each(groups: Collection[Sequence[str]], count: int) -> list[str]:
    """One from each group in turn, so that a large one does not crowd out the others."""
    in_turn = (job_id for turn in zip_longest(*groups) for job_id in turn if job_id)
    return list(islice(in_turn, count))
