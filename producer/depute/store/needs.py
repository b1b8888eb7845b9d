"""What a job must have to itself while it runs.

A need is written as a path that ends in a slash, so that one rule finds every clash, nested folders too.
"""

from urllib.parse import quote, unquote

from depute.store.record import JobRecord
from depute.waits import Waiting, WaitReason

#: How the name of a holder starts if it is an apply or a revert, and no job.
ACTION = "action-"


def workspace_need(folder: str) -> str:
    """Not tied to a machine: a container and its host see the same files at one path."""
    return f"workspace {folder.rstrip('/')}/"


def job_needs(job: JobRecord) -> list[str]:
    """From a subfolder, a `git stash` or `git reset --hard` takes the edits in the whole repository."""
    return [workspace_need(job.repository or job.workspace)] if job.mode.writes and not job.worktree else []


def branch_need(branch: str, folder: str) -> str:
    """Held by the one job that watches for the branch's return, so that the rest wait in order behind it."""
    return f"branch {branch} of {folder.rstrip('/')}/"


def landing_need(folder: str) -> str:
    """Held while a job lands, and while it mends, so that no other job moves the branch under it."""
    return f"landing {folder.rstrip('/')}/"


def backend_need(program: str, host: str) -> str:
    """By program, since backends that run the same CLI share its global state."""
    return f"backend {program} on {host}/"


def probe_need(target: str, machine: str) -> str:
    """Held by the one job that tries a target again after its cool-down."""
    return f"probe {machine}/{quote(target, safe='')}/"


def waiting_on(need: str, *holders: str) -> Waiting:
    kind, _, subject = need.removesuffix("/").partition(" ")
    if any(holder.startswith(ACTION) for holder in holders):
        return Waiting(reason=WaitReason.REVIEW, subject=subject)
    if kind == WaitReason.PROBE:
        subject = unquote(subject.rpartition("/")[2])
    return Waiting(reason=WaitReason(kind), subject=subject, jobs=holders)
