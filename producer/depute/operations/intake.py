"""Holding a backlog against what has been queued from it before."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from depute.backlog.items import Backlog, Item
from depute.config.repository import up_to_top
from depute.errors import BadInput
from depute.job import Job, State
from depute.operations.submission import Submission, title_of
from depute.request import MAX_BATCH, MAX_BATCH_BYTES, JobRequest, Mode, parse_request
from depute.store.jobs import Jobs
from depute.store.search import Criteria


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """An error in one of many requests starts with where that one is."""
    try:
        yield
    except BadInput as error:
        error.args = (f"{place}: {error}",)
        raise


@dataclass(slots=True)
class Candidate:
    """An item, with the options that the whole backlog was given."""

    item: Item
    request: JobRequest
    #: These are set for an item that is known by its text. `key` is unique within the workspace.
    workspace: str = ""
    key: str = ""
    #: The last job that was made from it, and that job or its stand-in, unless it has been removed.
    last_id: str = ""
    last: Job | None = None

    @property
    def writes(self) -> bool:
        return (self.request.mode or Mode.AGENT).writes

    @property
    def title(self) -> str:
        return title_of(self.request.task)

    def is_due(self, again: bool) -> bool:
        """A cancelled job was never tried to its end. A failed one was, and is for `retry`."""
        if self.item.done:
            return False
        if self.last:
            cancelled = self.last.state == State.CANCELLED and self.last.given_up
            return cancelled or (again and self.last.ended)
        return again or not self.last_id


def candidates_of(
    backlog: Backlog, options: Mapping[str, object], submission: Submission, jobs: Jobs
) -> list[Candidate]:
    # Parsed once, so that a time of day is the same moment for every item.
    shared = parse_request({**options, "task": "-"}).model_dump(exclude_unset=True, exclude={"task"})
    _check_size(backlog, shared)
    candidates: list[Candidate] = []
    twins = Counter[tuple[str, str]]()
    for item in backlog.items:
        with blaming(item.place):
            candidate = Candidate(item, parse_request(shared | item.request))
            if item.by_text:
                candidate.workspace = submission.workspace_of(candidate.request)
                # Planning an item is not doing it; and a task that is written twice is wanted twice.
                text = item.digest if candidate.writes else f"{item.digest} read"
                twins[candidate.workspace, text] += 1
                candidate.key = f"{text} {twins[candidate.workspace, text]}"
        candidates.append(candidate)
    _look_up([candidate for candidate in candidates if candidate.key], jobs)
    return candidates


def _check_size(backlog: Backlog, shared: dict[str, Any]) -> None:
    """Each job has its own copy of every option but its files."""
    size = len(to_json(shared)) * len(backlog.items)
    for item in backlog.items:
        size += len(to_json(item.request["schema"])) if "schema" in item.request else 0
        if size > MAX_BATCH_BYTES:
            raise BadInput("With each job's options, the batch is over 256 MiB. Put the bulk in --context.")


def _look_up(candidates: list[Candidate], jobs: Jobs) -> None:
    ids = jobs.made_from([(candidate.workspace, candidate.key) for candidate in candidates])
    found = {job.id: jobs.standing_in(job) for job in jobs.read(list(filter(None, ids)), brief=True)}
    for candidate, job_id in zip(candidates, ids, strict=True):
        candidate.last_id, candidate.last = job_id, found.get(job_id)


def refuse_another_folder(backlog: Backlog, candidates: list[Candidate], batch: str, jobs: Jobs) -> None:
    """After a `cd` within the project, every item would be new, and all that is done would be done again."""
    if backlog.piped or any(
        each.last_id or "workspace" in each.request.model_fields_set for each in candidates
    ):
        return
    here = next((Path(each.workspace) for each in candidates if each.key), None)
    for earlier in map(jobs.record, jobs.in_batch(batch, count=1)):
        there = Path(earlier.workspace)
        if not here or here == there or earlier.backlog != backlog.path:
            return
        if there in up_to_top(here) or here in up_to_top(there):
            raise BadInput(
                f"This backlog was submitted for {there}, and here every item would be new."
                " Submit it from there or, to have all of it done here too, add -C ."
            )


@dataclass
class Outdated:
    """A backlog's jobs that no open item stands for any more."""

    #: They have not started, and their items are done or have a new text under the same first line.
    to_withdraw: list[Job] = field(default_factory=list)
    #: They have not started, and their items are gone.
    orphans: list[Job] = field(default_factory=list)
    #: They have failed or been cancelled, and nobody would want them retried.
    moot: list[Job] = field(default_factory=list)


def outdated_jobs(backlog: Backlog, candidates: list[Candidate], jobs: Jobs) -> Outdated:
    known, outdated = [candidate for candidate in candidates if candidate.key], Outdated()
    scopes = {(each.workspace, each.writes) for each in known}
    wanted = {each.last_id for each in known if not each.item.done}
    done = {each.last_id for each in known if each.item.done}
    edited = {(each.workspace, each.title) for each in known if not each.last_id or each.is_due(False)}
    ids = [job_id for job_id in _unsuccessful(backlog, jobs) if job_id not in wanted] if known else []
    for job in jobs.read(ids, brief=True):
        settled = job.id in done or (job.workspace, job.title) in edited
        # What is piped in today need not be all that was piped in yesterday.
        if (job.workspace, job.mode.writes) not in scopes or (backlog.piped and not settled):
            continue
        if job.ended:
            outdated.moot.append(job)
        elif not job.started_at:
            (outdated.to_withdraw if settled else outdated.orphans).append(job)
    return outdated


def _unsuccessful(backlog: Backlog, jobs: Jobs) -> Iterator[str]:
    for state in (State.QUEUED, State.FAILED, State.CANCELLED):
        yield from reversed(
            jobs.find(Criteria(state=state, equal={"backlog": backlog.path}), limit=MAX_BATCH)
        )
