"""The files of a job's repository that lie outside its folder. In place it may write them, for git's sake.

No snapshot holds them, so their times are compared, and the job's cautions name those that have changed.
"""

import json
from contextlib import suppress
from pathlib import Path

from depute.formats.files import write_whole
from depute_worker.job.assignment import Assignment
from depute_worker.job.sandbox.reach import Reach
from depute_worker.workspace import WorkspaceError
from depute_worker.workspace.disk import statuses


def note_neighbours(work: Assignment) -> None:
    with suppress(WorkspaceError):  # Where git cannot read the repository, it cannot change it either.
        if (times := _change_times(work)) is not None:
            write_whole(_record(work), json.dumps(times).encode(), durable=False)


def changed_neighbours(work: Assignment) -> list[str]:
    """Since they were noted, by their paths from the top of the repository."""
    try:
        before, now = json.loads(_record(work).read_bytes()), _change_times(work) or {}
    except (OSError, ValueError, WorkspaceError):
        return []
    return sorted({path for path, _ in before.items() ^ now.items()})


def _record(work: Assignment) -> Path:
    return work.home.job_folder(work.job.id) / "neighbours.json"


def _change_times(work: Assignment) -> dict[str, int] | None:
    """`git status` would be quicker, but it runs the filters that a job may have planted."""
    job = work.job
    repository = Reach.of(work, writes=True).project() if job.mode.writes and not job.checkout else None
    if not repository or repository.top == Path(job.workspace):
        return None
    inside = Path(job.workspace).relative_to(repository.top)
    listed = repository.git.as_user(work.submitted_env).fields(
        "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f":(exclude,literal){inside}"
    )
    files = [path for path in listed if not path.endswith("/")]  # Those are other repositories.
    return {path: status.st_ctime_ns for path, status in statuses(repository.top, files)}
