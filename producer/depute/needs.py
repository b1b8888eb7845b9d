"""What a job must have to itself while it runs.

A need is written as a path that ends in a slash, so that one rule finds every clash, nested folders too.
"""

from depute.job import Job
from depute.request import Mode


def job_needs(job: Job, mode: Mode) -> list[str]:
    # A folder is not tied to a machine: a container and its host see the same files at one path.
    needs = [f"workspace {job.workspace.rstrip('/')}/"] if mode.writes and not job.worktree else []
    if job.from_:
        needs.append(f"conversation {job.conversation}/")
    return needs


def backend_need(program: str, host: str) -> str:
    """By program, since backends that run the same CLI share its global state."""
    return f"backend {program} on {host}/"


def describe_need(need: str) -> str:
    return f"the {need.removesuffix('/')}"
