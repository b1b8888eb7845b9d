"""Refusing a workflow that a job may have written. It would run with a person's rights, in no sandbox."""

from datetime import UTC, datetime
from pathlib import Path

from depute.client import Client
from depute.config.repository import up_to_top
from depute.errors import Forbidden
from depute.flow.source import BUNDLED, Workflow
from depute.job import Job

#: How many jobs are searched for one that may have written a workflow.
RECENT_JOBS = 1000


def require_no_jobs_work(client: Client, workflow: Workflow) -> None:
    """Call it once the text is read. No program can set back the time at which a file last changed."""
    named = Path(workflow.path)
    if named.parent == BUNDLED:
        return
    jobs = client.list(limit=RECENT_JOBS)
    # A job may have made the link, or the file that it leads to.
    for file in (named.parent.resolve() / named.name, named.resolve()):
        changed = datetime.fromtimestamp(file.lstat().st_ctime, UTC)
        for job in jobs:
            was_running = job.started_at and job.started_at <= changed <= (job.finished_at or changed)
            if was_running and _could_write(job, file):
                raise Forbidden(
                    f"{file} changed while job {job.id} could write it, and a workflow runs in no sandbox."
                    " A person must read it, and then save it again or `touch` it.",
                    code="job_wrote_workflow",
                    file=file,
                    job=job.id,
                )


def _could_write(job: Job, file: Path) -> bool:
    """A job has all of its folder's repository, and the user's too if its result goes there by itself."""
    folders = [job.folder, job.workspace] if job.land or job.review == "applied" else [job.folder]
    places = [*map(Path, job.add_dir), *(up_to_top(Path(folder))[-1] for folder in folders)]
    return job.mode.writes and any(file.is_relative_to(place) for place in places)
