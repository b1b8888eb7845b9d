"""The jobs that are in the middle of editing the user's folder, whose work a new checkout must not copy."""

from pathlib import Path

from depute.causes import coded
from depute.store.needs import job_needs
from depute.store.record import JobRecord
from depute_worker.job.assignment import Assignment
from depute_worker.workspace.checkout.start import Editor, Original


class UnfinishedEdits:
    def __init__(self, work: Assignment) -> None:
        self._work = work
        #: What the job's report is to say of the editors that were found.
        self.notes: list[str] = []

    def editors(self, original: Original) -> list[Editor]:
        """A job that has delegated this one does not count, since it wants its work to be seen."""
        jobs = self._work.connection.jobs
        holders = [jobs.record(job.id) for job in jobs.read(jobs.holders(), brief=True) if not job.worktree]
        found = [
            job for job in holders if self._is_editing(job, original.source) and not self._delegated(job)
        ]
        self.notes += [
            coded(
                "Started from your files as they were before job {job}, which was still editing them.",
                code="before_editor",
                job=job.id,
            )
            for job in found
        ]
        return [Editor(job.id, Path(job.repository or job.workspace)) for job in found]

    def _is_editing(self, job: JobRecord, folder: Path) -> bool:
        overlaps = folder.is_relative_to(job.workspace) or Path(job.workspace).is_relative_to(folder)
        is_here = job.machine == self._work.home.machine
        return overlaps and is_here and bool(job_needs(job)) and job.baseline == "taken" and not job.checkout

    def _delegated(self, other: JobRecord) -> bool:
        jobs, submitter = self._work.connection.jobs, self._work.job.submitted_by
        while submitter and submitter != other.id and jobs.ended([submitter]):
            submitter = jobs.record(submitter).submitted_by
        return submitter == other.id
