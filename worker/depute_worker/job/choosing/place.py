"""Where a job can run without meeting work that it should not see, or missing work that it should.

It runs where it was submitted to, unless:

- it builds on a result that is in none of the user's files, and so needs a checkout that has it;
- a job that was queued before it has failed and left edits behind, and so it needs a checkout without them,
  from which its work is applied if it succeeds. It is then *displaced*;
- it follows up a displaced job, and is displaced too, since many CLIs find a conversation by its folder;
- the user has switched branches since. In place it then waits, and a worktree starts from the branch.
"""

from pathlib import Path

from depute.causes import coded
from depute.config.repository import current_branch
from depute.errors import Conflict, DeputeError
from depute.request import Mode
from depute.store.transitions import Closing, Noted, Placed, Spans
from depute_worker.job.assignment import Assignment
from depute_worker.job.choosing.leftovers import failures_in_the_way
from depute_worker.job.evidence.measure import apply_own
from depute_worker.job.evidence.result import turns_in, turns_to_go_on_from
from depute_worker.job.sandbox.reach import Reach
from depute_worker.job.worktree.layers import unapplied_foundations
from depute_worker.workspace import TurnRecord
from depute_worker.workspace.git.repository import top_of


def place(work: Assignment) -> None:
    job = work.job
    if job.checkout or job.baseline != "due" or job.lands or job.parcel:
        return
    worktree, base, notes = job.worktree, job.base, []
    if not worktree and (pending := _pending_foundations(work)):
        worktree = True
        notes.append(
            coded(
                "Ran in a worktree, to see the changes of job {jobs}.",
                code="sees_pending",
                jobs=", ".join(pending),
            )
        )
    if worktree and not (base or job.from_) and missing_branch(work):
        base = f"refs/heads/{job.branch}"
        notes.append(
            coded(
                "Started from the last commit of {branch}, since your folder has left that branch.",
                code="from_last_commit",
                branch=job.branch,
            )
        )
    # A follow-up in a worktree goes on from its conversation's files, and a base has only what is committed.
    without = [] if base or (worktree and job.from_) else failures_in_the_way(work)
    if without:
        notes.append(
            coded(
                "Ran in a checkout, without the edits that job {jobs} left in your folder.",
                code="without_edits",
                jobs=", ".join(without),
            )
        )
    displaced = not worktree and bool(without or turns_in(work.earlier))
    if displaced and not without:
        notes.append(
            coded("Ran in a checkout of your files, where its conversation began.", code="in_first_checkout")
        )
    if notes:
        work.lease.stage(
            Placed(
                worktree=worktree, displaced=displaced, base=base, without=without, notes=work.noting(*notes)
            )
        )


def span_repository(work: Assignment, mode: Mode) -> None:
    """Note it if an attempt in this mode may write the whole repository around the job's folder."""
    job, workspace = work.job, Path(work.job.workspace)
    top = top_of(workspace)
    if job.repository or job.worktree or job.displaced or not mode.writes or top == workspace:
        return
    reach = Reach.of(work, writes=True)
    if top in reach.added or reach.project():
        work.lease.stage(Spans(repository=str(top)))


def missing_branch(work: Assignment) -> str | None:
    """The branch on which the job was submitted, if the workspace has left it."""
    job = work.job
    if not job.branch or (branch := current_branch(Path(job.workspace))) == job.branch:
        return None
    # Where this job, or one that it builds on, made the switch, the work goes on there.
    own = [job.id, *job.after, *(turn.id for turn in work.earlier)]
    turns = filter(None, (TurnRecord.read(work.home.job_folder(job_id)) for job_id in own))
    switched = any(
        not turn.private and turn.repository and turn.repository.new_branch == branch for turn in turns
    )
    return None if switched else job.branch


def _pending_foundations(work: Assignment) -> list[str]:
    own = turns_to_go_on_from(work.earlier)[-1:]
    others = unapplied_foundations(work.client, work.job, {turn.id for turn in work.earlier})
    return [other.id for other in own or others]


def apply_if_displaced(work: Assignment) -> None:
    """For a job that has succeeded in a checkout, though it was meant to run in place."""
    job = work.job
    if not job.displaced or job.review_due != "pending":
        return
    # The job takes no more messages, since another turn would clash with what is applied now.
    work.lease.save_unless_told(Closing())
    if not work.job.closing:
        return
    try:
        if branch := missing_branch(work):
            raise Conflict(f"Your folder has left the branch {branch}.", code="left_branch", branch=branch)
        apply_own(work)
    except DeputeError as error:
        work.outwait_full_disk(error)
        work.lease.stage(
            Noted(notes=work.noting(coded("Not applied. {why}", code="left_unapplied", why=error)))
        )
