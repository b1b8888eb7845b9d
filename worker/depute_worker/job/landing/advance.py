"""One commit onto a branch: write it on the tip, commit, check, and move the branch by compare-and-swap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from depute.causes import coded
from depute.outcome import NotLandedReason
from depute.store.record import JobRecord
from depute_worker.job.landing.checkout import CommitLost, Draft, Edits, LandingCheckout, Lay
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.landing import working_copy
from depute_worker.workspace.landing.branch import Branch, BranchMoved, CannotLand
from depute_worker.workspace.snapshot.shadow import key_of

#: How often to start again because somebody else has moved the branch, or the commit was cut off.
MAX_TRIES = 5


@dataclass(frozen=True, kw_only=True)
class Proposal:
    #: Whose check, set-up and sandbox hold.
    job: JobRecord
    branch: Branch
    #: What the branch is made from if it is missing: the first of these revisions that exists.
    origins: tuple[str, ...] = ("HEAD",)
    lay: Lay
    message: str
    #: The commits that `lay` takes back.
    reverts: Sequence[str] = ()
    #: The conversations whose hand-installed packages the check needs.
    packages_of: Sequence[str] = ()
    #: What `lay` makes of the files on which the job began, if it needs a look at no others.
    plain_edits: Edits | None = None
    #: Whether the check has passed already on the files that `lay` makes of this tip.
    has_passed_on: Callable[[str], bool] = lambda tip: False
    #: Stores the commit just before the move, so that after a crash the branch can say if it happened.
    offer: Callable[[str], None] = lambda commit: None


def start_of(branch: Branch, origins: tuple[str, ...]) -> str:
    """The commit on which the branch's next one goes."""
    return _parent(branch, branch.tip(), origins)


def _parent(branch: Branch, tip: str | None, origins: tuple[str, ...]) -> str:
    if not tip:
        return _origin(branch, origins)[1]
    # A branch that was merged catches up, or every later job would start from the same old files.
    newer = branch.merged_into()
    return newer if newer and not branch.is_in_use() else tip


def _origin(branch: Branch, origins: tuple[str, ...]) -> tuple[str, str]:
    """The revision from which a missing branch is made, and its commit."""
    for revision in origins:
        if commit := branch.repository.resolve(revision):
            return revision, commit
    raise WorkspaceError(
        f"There is no commit to make {branch.name} from. Make a first commit.",
        code="no_commit_for_branch",
        branch=branch.name,
    )


def advance(checkout: LandingCheckout, proposal: Proposal) -> str | None:
    """The new commit, or `None` if the branch has the change already. Raises `CannotLand`."""
    branch = proposal.branch
    for _ in range(MAX_TRIES):
        old = branch.tip()
        try:
            draft = _checked_draft(checkout, proposal, _parent(branch, old, proposal.origins))
        except CommitLost:
            continue
        if not draft:
            return None
        try:
            _move(checkout, proposal, old, draft)
        except BranchMoved:
            continue
        return draft.commit
    raise CannotLand(
        NotLandedReason.BUSY,
        coded(
            "{branch} moved during each of {count} checks.",
            code="branch_kept_moving",
            branch=branch.name,
            count=MAX_TRIES,
        ),
    )


def _checked_draft(checkout: LandingCheckout, proposal: Proposal, tip: str) -> Draft | None:
    job, branch, message = proposal.job, proposal.branch, proposal.message
    edits = proposal.plain_edits if proposal.has_passed_on(tip) else None
    if edits and (draft := checkout.commit_unwritten(job, branch, tip, edits, message)):
        return draft
    written = checkout.write(job, branch, tip, proposal.lay, proposal.reverts, proposal.packages_of)
    draft = checkout.commit(tip, written, message) if written else None
    if draft and job.check and not (draft.is_as_written and proposal.has_passed_on(tip)):
        checkout.check(draft, job.check)
    return draft


def _move(checkout: LandingCheckout, proposal: Proposal, old: str | None, draft: Draft) -> None:
    branch, home = proposal.branch, checkout.requester.home
    where = branch.checked_out_in() if old else None
    if where and old != draft.parent:  # The branch was to catch up, but somebody has checked it out since.
        raise BranchMoved
    new_files = [edit.after.data for edit in draft.edits.values() if edit.after]
    branch.fetch(draft.folder, draft.commit, draft.parent, new_files)
    with checkout.requester.moving(where.top if where else None):
        proposal.offer(draft.commit)
        if not old:
            branch.note_origin(_origin(branch, proposal.origins)[0])
        note = home.folder("stack") / f"move-{key_of(branch.repository.common_dir.resolve())}"
        with branch.moving(old, draft.commit, f"job {proposal.job.id}", where, note):
            if where:
                shelf = home.job_folder(proposal.job.id) / "landing-backup"
                git, root = branch.git_in(where), home.folder("shadows")
                working_copy.follow(git, draft.parent, draft.commit, draft.edits, root=root, shelf=shelf)
