"""Which conversations may be removed. Its turns make one result, so a conversation goes whole or stays."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from depute.config.settings import Retention
from depute.errors import Conflict
from depute.job import Job
from depute.operations.connection import Connection
from depute_worker.job.evidence.result import backup_shelf
from depute_worker.process.run import runs_in

DAY_SECONDS = 86400
PAGE = 100


class Expiry:
    def __init__(self, connection: Connection, retention: Retention, older_than: float | None, now: float):
        self.now = now
        self._home, self._jobs, self._most_jobs = connection.home, connection.jobs, retention.jobs
        by_config = max(retention.age, DAY_SECONDS) if retention.age else float("inf")
        self._age = by_config if older_than is None else older_than

    def is_old(self, moment: float) -> bool:
        return self.now - moment >= self._age

    def is_needed(self, conversation: str) -> bool:
        """Whether it is pending or unfinished, or such a one builds on it."""
        return conversation in self._needed

    def conversations(self) -> list[list[Job]]:
        """Oldest first, each as its turns."""
        counts = self._jobs.counts()
        ended = counts["succeeded"] + counts["failed"] + counts["cancelled"]
        excess = ended - self._most_jobs if self._most_jobs else 0
        found, seen = [], set()
        for job in self._oldest_first():
            created = job.created_at.timestamp()
            if not self.is_old(created) and (excess <= 0 or self.now - created < DAY_SECONDS):
                break
            if job.conversation in seen or self.is_needed(job.conversation):
                continue
            seen.add(job.conversation)
            turns = self._turns(job.conversation)
            if not turns or self._obstacle(turns):
                continue
            used = max(map(self._last_used, turns))
            if self.is_old(used) or (excess > 0 and self.now - used >= DAY_SECONDS):
                excess -= len(turns)
                found.append(turns)
        return found

    def named(self, job_ids: Collection[str]) -> list[list[Job]]:
        """The conversations of these jobs, which may be pending; or `Conflict`."""
        ids = map(self._jobs.resolve, job_ids)
        conversations = {self._jobs.record(job_id, brief=True).conversation for job_id in ids}
        others = [job for job in self._wanted() if job.conversation not in conversations]
        needed, found = self._foundations(others), [self._turns(each) for each in sorted(conversations)]
        for turns in filter(None, found):
            builds_on = (
                "a pending or unfinished job builds on it" if turns[0].conversation in needed else None
            )
            if reason := self._obstacle(turns) or builds_on:
                raise Conflict(f"Job {turns[-1].id} cannot be removed, since {reason}. Nothing was removed.")
        return [turns for turns in found if turns]

    def _turns(self, conversation: str) -> list[Job]:
        """None at all if one of them cannot be read."""
        ids = self._jobs.thread(conversation)
        turns = self._jobs.read(ids, brief=True)
        return turns if len(turns) == len(ids) else []

    def _obstacle(self, turns: Sequence[Job]) -> str | None:
        for job in turns:
            if not job.ended or any(run.alive for run in runs_in(self._home.job_folder(job.id))):
                return f"job {job.id} is still running or queued"
            if job.started_at and job.machine != self._home.machine:
                return "its files are on another machine, which has to remove it"
            if job.id in self._unmigrated:
                return "its snapshots could not be converted. The worker's log says why"
        return None

    def _last_used(self, job: Job) -> float:
        """A backup may hold the only copy of a person's edit, so it counts from the day that it was made."""
        shelf = backup_shelf(self._home, job.id)
        return max(
            (job.finished_at or job.created_at).timestamp(), shelf.stat().st_mtime if shelf.exists() else 0
        )

    @cached_property
    def _unmigrated(self) -> set[str]:
        return set(self._home.unmigrated())

    @cached_property
    def _needed(self) -> set[str]:
        return self._foundations(self._wanted())

    def _wanted(self) -> list[Job]:
        return list(self._in_pages([*self._jobs.in_line(), *self._jobs.running(), *self._jobs.pending()]))

    def _foundations(self, jobs: Sequence[Job]) -> set[str]:
        """The conversations of these jobs, and of all that they build on."""
        found: set[str] = set()
        waiting = list(jobs)
        while waiting:
            job = waiting.pop()
            left_out = self._jobs.record(job.id, brief=True).without if job.checkout else []
            waiting += [
                other
                for other in self._jobs.read([*job.awaited, *left_out], brief=True)
                if other.id not in found
            ]
            found.update((job.id, job.conversation))
        return found

    def _in_pages(self, ids: Sequence[str]) -> Iterator[Job]:
        for start in range(0, len(ids), PAGE):
            yield from self._jobs.read(ids[start : start + PAGE], brief=True)

    def _oldest_first(self) -> Iterator[Job]:
        start = 0
        while ids := self._jobs.oldest(start, PAGE):
            yield from self._in_pages(ids)
            start += PAGE
