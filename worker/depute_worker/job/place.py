"""Where a job can run without meeting work that it should not see, or missing work that it should.

It runs where it was submitted to, unless:

- it builds on a result that is in none of the user's files, and so needs a checkout that has it;
- a job that was queued before it has failed and left edits behind, and so it needs a checkout without them,
  from which its work is applied if it succeeds;
- the user has switched branches since. In place it then waits, and a worktree starts from the branch.
"""

from contextlib import suppress
from pathlib import Path

from depute.config.repository import current_branch
from depute.errors import Conflict, DeputeError
from depute.formats.files import write_whole
from depute.job import Job, State
from depute.store.transitions import Noted, Placed
from depute_worker.job.assignment import Assignment
from depute_worker.job.layers import unapplied_foundations
from depute_worker.job.measure import apply_own
from depute_worker.workspace import Turn

_UNFINISHED = (State.QUEUED, State.RUNNING)


def place(work: Assignment) -> None:
    job = work.job
    if job.checkout or job.baseline != "due":
        return
    worktree, base, notes = job.worktree, job.base, []
    if not worktree and (pending := _pending_foundations(work)):
        worktree = True
        notes.append(f"Ran in a worktree, to see the changes of job {', '.join(pending)}.")
    if worktree and not (base or job.from_) and missing_branch(work):
        base = f"refs/heads/{job.branch}"
        notes.append(f"Started from the last commit of {job.branch}, since your folder has left that branch.")
    # A follow-up in a worktree goes on from its conversation's files, and a base has only what is committed.
    without = [] if base or (worktree and job.from_) else _leftovers(work)
    if without:
        notes.append(
            f"Ran in a checkout, without the edits that job {', '.join(without)} left in your folder."
        )
    if notes:
        work.lease.stage(Placed(worktree=worktree, base=base, without=without, notes=work.noting(*notes)))


def missing_branch(work: Assignment) -> str | None:
    """The branch on which the job was submitted, if the workspace has left it."""
    job = work.job
    if not job.branch or (branch := current_branch(Path(job.workspace))) == job.branch:
        return None
    # Where this job, or one that it builds on, made the switch, the work goes on there.
    own = [job.id, *job.after, *(turn.id for turn in work.earlier)]
    turns = filter(None, (Turn.read(work.home.job_folder(job_id)) for job_id in own))
    switched = any(
        not turn.private and turn.repository and turn.repository.new_branch == branch for turn in turns
    )
    return None if switched else job.branch


def _pending_foundations(work: Assignment) -> list[str]:
    in_checkouts = [
        turn for turn in work.earlier[-1:] if turn.worktree or (turn.checkout and turn.review == "pending")
    ]
    return [other.id for other in in_checkouts or unapplied_foundations(work.client, work.job)]


def leave(work: Assignment, state: State) -> None:
    """Called as a job ends, for what that means to the user's folder."""
    job = work.job
    if state != State.SUCCEEDED:
        _note_leftovers(work)
    elif job.without and not job.worktree and job.review_due == "pending":
        _bring_home(work)


def _bring_home(work: Assignment) -> None:
    """The job was meant to run in place, and has held the workspace all along."""
    try:
        if branch := missing_branch(work):
            raise Conflict(f"Your folder has left the branch {branch}.")
        apply_own(work)
    except DeputeError as error:
        work.outwait_full_disk(error)
        work.lease.stage(Noted(notes=work.noting(f"Not applied. {error}")))


def _note_leftovers(work: Assignment) -> None:
    """The note holds the number of the last job that is queued behind it."""
    job, jobs = work.job, work.connection.jobs
    if job.own_changes and not job.checkout and any(attempt.mode.writes for attempt in job.attempts):
        for newest in jobs.read(jobs.find(state=State.QUEUED, limit=1), brief=True):
            write_whole(work.home.folder("leftovers") / job.id, str(newest.number).encode())


def _leftovers(work: Assignment) -> list[str]:
    """The failed jobs whose edits this one must not see, oldest first."""
    folder, jobs, found = work.home.folder("leftovers"), work.connection.jobs, []
    for note in folder.glob("[!.]*"):
        with suppress(FileNotFoundError):  # Another worker may have removed it.
            last_behind = int(note.read_bytes())
            if work.job.number <= last_behind:
                found.append(note.name)
            elif not any(jobs.find(state=state, before=last_behind + 1, limit=1) for state in _UNFINISHED):
                note.unlink()
    failed = sorted(jobs.read(found, brief=True), key=lambda other: other.number)
    return [other.id for other in failed if _is_in_the_way(work, other)]


def _is_in_the_way(work: Assignment, failed: Job) -> bool:
    job, jobs = work.job, work.connection.jobs
    ours, theirs = Path(job.workspace), Path(failed.workspace)
    if (
        not (ours.is_relative_to(theirs) or theirs.is_relative_to(ours))
        or failed.conversation == job.conversation
    ):
        return False
    # A follow-up or a retry that succeeded in place has made good work of them.
    heirs = jobs.read([*jobs.thread(failed.conversation), *filter(None, [failed.retried_as])], brief=True)
    mended = any(
        heir.number > failed.number
        and heir.state == State.SUCCEEDED
        and heir.mode.writes
        and not heir.checkout
        for heir in heirs
    )
    return failed.state in (State.FAILED, State.CANCELLED) and failed.review != "reverted" and not mended
