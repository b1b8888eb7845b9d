"""`Client`'s way to queue what is new in a backlog."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Unpack

from depute.backlog.items import Backlog, Intake, IntakeEntry
from depute.backlog.reading import read_backlog
from depute.client.acting import Acting
from depute.client.submitting import Submitting
from depute.job import Job
from depute.operations.authority import require_own
from depute.operations.intake import Candidate, blaming, candidates_of, outdated_jobs, refuse_another_folder
from depute.operations.submission import Submission
from depute.options import Options
from depute.store.jobs import Raced
from depute.store.record import JobRecord
from depute.store.transitions import FromBacklog


class Backlogs(Submitting, Acting):
    def submit_backlog(
        self,
        backlog: Backlog | str | os.PathLike[str],
        *,
        again: bool = False,
        dry_run: bool = False,
        **options: Unpack[Options],
    ) -> Intake:
        """Queue all the items that are new, or none. With `again`, also those whose jobs have ended.

        The options are every item's defaults. The batch's name is the backlog's path, unless one is given.
        """
        backlog = backlog if isinstance(backlog, Backlog) else read_backlog(backlog)
        options["batch"] = options.get("batch") or backlog.path
        while True:
            try:
                return self._take_in(backlog, options, again=again, dry_run=dry_run)
            except Raced:
                again = False  # The other submission has just queued them again.

    def _take_in(self, backlog: Backlog, options: Options, *, again: bool, dry_run: bool) -> Intake:
        submission = self._submission()
        candidates = candidates_of(backlog, options, submission, self._jobs)
        name = os.fspath(options["batch"] or "")
        refuse_another_folder(backlog, candidates, name, self._jobs)
        outdated = outdated_jobs(backlog, candidates, self._jobs)
        withdrawn = outdated.to_withdraw
        require_own(self._connection, [job.id for job in withdrawn], "cancel")
        drafts = {
            index: _draft(candidate, backlog, submission)
            for index, candidate in enumerate(candidates)
            if candidate.is_due(again)
        }
        unkeyed = sum(not (draft.key or draft.item) for draft in drafts.values())
        repeats = unkeyed if unkeyed and self._jobs.in_batch(name, count=1) else 0
        if dry_run:
            jobs = {index: self._job_with_key_of(draft) for index, draft in drafts.items()}
        else:
            stored = self._store(submission, list(drafts.values()))
            jobs = dict(zip(drafts, stored, strict=True))
            withdrawn = [self.cancel(job.id) for job in withdrawn]
            # Left in the batch, they would fail every wait for it, and a retry of it would run them again.
            self._jobs.leave_batch(name, [job.id for job in (*withdrawn, *outdated.moot)])
        entries = [_entry(each, drafts.get(index), jobs.get(index)) for index, each in enumerate(candidates)]
        return Intake(name, entries, withdrawn, outdated.orphans, repeats, _start(drafts.values()))

    def _job_with_key_of(self, draft: JobRecord) -> Job | None:
        job_id = draft.key and self._jobs.keyed(draft.workspace, draft.key)
        return self._jobs.get(job_id) if job_id else None


def _draft(candidate: Candidate, backlog: Backlog, submission: Submission) -> JobRecord:
    listed = FromBacklog(backlog=backlog.path, item=candidate.key, replaces=candidate.last_id)
    with blaming(candidate.item.place):
        return submission.draft(candidate.request, listed if candidate.key else None)


def _start(drafts: Iterable[JobRecord]) -> datetime | None:
    now = datetime.now(UTC)
    first = min((draft.at or now for draft in drafts), default=now)
    return first if first > now else None


def _entry(candidate: Candidate, draft: JobRecord | None, job: Job | None) -> IntakeEntry:
    """A draft whose `key` was taken has led to an earlier job."""
    place = candidate.item.place
    if draft:
        return IntakeEntry(place, draft.title, "known" if job and job.id != draft.id else "new", job)
    if candidate.item.done:
        return IntakeEntry(place, candidate.title, "done")
    return IntakeEntry(place, candidate.title, "known", candidate.last)
