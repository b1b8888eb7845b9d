"""What only a person may do, and how far a job's say goes. It guards against mistakes, and no more."""

import os
from collections.abc import Iterable
from pathlib import Path

from depute.config.caller import (
    calling_job,
    can_write,
    is_job,
    is_sandboxed,
    require_person,
    require_unconfined,
)
from depute.config.home import Home
from depute.config.repository import git_folder, up_to_top
from depute.errors import BadInput, Forbidden
from depute.job import Job, Source
from depute.operations.connection import Connection
from depute.request import JobOptions, JobRequest, Mode
from depute.store.transitions import Scoped

_ASK_A_PERSON = "Only a person can widen the sandbox, on the command line or in Python"


def require_own(connection: Connection, job_ids: Iterable[str], action: str) -> None:
    """A job has a say only over the jobs that it has submitted."""
    if not is_job(connection.home):
        return
    for job in map(connection.jobs.record, map(connection.jobs.resolve, job_ids)):
        if not job.submitted_by or job.submitted_by != calling_job():
            require_person(connection.home, f"{action} job {job.id}, which it did not submit")


def require_reviewer(connection: Connection, job_ids: Iterable[str], action: str) -> None:
    require_unconfined(connection.home, f"{action} results")
    require_own(connection, job_ids, action)


def is_widened(job: JobOptions) -> bool:
    return job.sandbox is False or bool(job.add_dir)


def _can_write_repository(workspace: Path) -> bool:
    top = up_to_top(workspace)[-1]
    return can_write(top) and can_write(git_folder(top) or top)


class Submitter:
    """Decides how wide the sandbox of a submitter's jobs may be."""

    def __init__(self, home: Home, source: Source) -> None:
        self._home = home
        self._sandboxed = is_sandboxed(home)
        self.is_person = source in ("cli", "python") and not (self._sandboxed or is_job(home))

    def kept_from(self, job: JobOptions) -> tuple[bool | None, list[str]]:
        """The `sandbox` and `add_dir` of its follow-up or retry: as wide only if a person makes that."""
        return (job.sandbox, job.add_dir) if self.is_person else (job.sandbox or None, [])

    def scope(self, request: JobRequest, workspace: str, parent: Job | None, *, local: bool) -> Scoped:
        if is_widened(request) and not self.is_person:
            raise Forbidden(f"{_ASK_A_PERSON}. Drop sandbox and add_dir.")
        sandbox, folders = self.kept_from(parent) if parent else (None, [])
        if request.sandbox is not None:
            sandbox = request.sandbox
        if "add_dir" in request.model_fields_set:
            folders = [self._folder(name, local) for name in request.add_dir]
        return Scoped(
            sandbox=self._sandboxed or sandbox,
            add_dir=folders,
            submitted_by=calling_job(),
            keeps_to_folder=self._sandboxed and not _can_write_repository(Path(workspace)),
        )

    def check_reach(self, job: Job, mode: Mode) -> None:
        """A job cannot have another do what it may not do itself."""
        if is_widened(job) and not self.is_person:
            raise Forbidden(
                f"Job {job.id} may write outside the sandbox. {_ASK_A_PERSON}, so ask one to steer it.",
                code="steer_needs_person",
                job=job.id,
            )
        in_place = mode.writes and not job.worktree and os.path.isdir(job.workspace)
        if self._sandboxed and in_place and not can_write(job.workspace):
            raise Forbidden(
                f"This job may not write in {job.workspace}, so neither may one that it submits."
                " Use a worktree, or mode ask."
            )

    def _folder(self, name: str, local: bool) -> str:
        if not local and os.path.isabs(name):
            return name
        path = os.path.realpath(os.path.expanduser(name))
        if not os.path.exists(path):
            raise BadInput(f"add_dir: there is no {path}. Create it first.")
        for own in map(os.path.realpath, (self._home.data, self._home.config)):
            if os.path.commonpath([path, own]) == own:
                raise BadInput(f"add_dir: {path} is depute's own, which no job may write. Name another.")
        return path
