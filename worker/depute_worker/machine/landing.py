"""`land` for jobs that have ended, and taking a landed result back. Both run in the caller's process."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path

from depute.causes import coded
from depute.client.connected import Connected
from depute.config.repository import current_branch
from depute.config.settings import load_settings
from depute.config.trust import Trust
from depute.errors import Conflict, DeputeError, Unreachable
from depute.job import Job
from depute.operations.connection import Connection, connection_of
from depute.operations.landing import require_landable
from depute.outcome import NotLanded, NotLandedReason
from depute.review import Reviewed
from depute.store.holds import holding
from depute.store.record import JobRecord
from depute.store.transitions import Decided, HeldBack, Landed, Offered, Withdrawn
from depute_worker.job.assignment import Follower
from depute_worker.job.environment import unattended, without_parent_markers
from depute_worker.job.landing.advance import Proposal, advance
from depute_worker.job.landing.checkout import LandingCheckout
from depute_worker.job.landing.goal import Goal, repository_of
from depute_worker.job.landing.laying import reversal
from depute_worker.job.landing.requester import Requester
from depute_worker.job.landing.result import land_result
from depute_worker.job.landing.turns import pass_on_reason, result_in, result_turns, thread_of, yet_to_land
from depute_worker.job.masking import Mask
from depute_worker.machine.authorship import unexplained
from depute_worker.process.spawner import Spawner
from depute_worker.workspace.landing.branch import Branch, CannotLand
from depute_worker.workspace.landing.message import REVERT_TRAILER, compose
from depute_worker.workspace.paths import as_unicode, listing
from depute_worker.workspace.space import is_of_full_disk

Progress = Callable[[str], None]


def land(
    client: Connected, jobs: Sequence[Job], onto: str | None, *, pr: bool, by_person: bool, progress: Progress
) -> list[tuple[JobRecord, str]]:
    """Try each, and record what came of it. Returns those that a follow-up could mend, with the branch."""
    connection, mendable = connection_of(client), []
    targets = {place: require_landable(Path(place), onto, pr=pr) for place in {job.workspace for job in jobs}}
    with _requester(client, list(targets), by_person=by_person, progress=progress) as requester:
        for repository, group in groupby(jobs, key=repository_of):
            with LandingCheckout.of(requester, repository) as checkout:
                for job in (connection.jobs.record(each.id) for each in group):
                    checkout.has_more = job.id != jobs[-1].id
                    progress(f"Landing {job.id}: {job.title}")
                    goal = Goal.of(job, targets[job.workspace], pr=pr, env=requester.env)
                    why = _try(checkout, job, goal, by_person=by_person)
                    if why and why.is_mendable and can_be_mended(connection, job, goal):
                        mendable.append((connection.jobs.record(job.id), targets[job.workspace]))
    return mendable


def _try(checkout: LandingCheckout, job: JobRecord, goal: Goal, *, by_person: bool) -> NotLanded | None:
    requester = checkout.requester
    thread = thread_of(requester.connection, job)
    try:
        _require_agents_own(requester, thread, job, goal)
        land_result(checkout, thread, job, goal, by_person=by_person)
    except Unreachable:
        raise
    except DeputeError as error:
        why = Mask(requester.env, project=job.workspace).screen(_why_of(error, requester.home.data))
        pass_on_reason(requester.connection, thread, job, why)
        requester.connection.jobs.annotate(job.id, HeldBack(not_landed=why))
        return why
    return None


def _why_of(error: DeputeError, data: Path) -> NotLanded:
    """A full disk says nothing of the work, so no agent is asked to mend what it has caused."""
    why = CannotLand.why_of(error)
    if not is_of_full_disk(error, data):
        return why
    text = coded(
        "No space left on device. Free some, and land it again. {why}", code="no_space", why=str(error)
    )
    return CannotLand(NotLandedReason.ERROR, text, why.paths, why.output).why


def _require_agents_own(
    requester: Requester, thread: Sequence[JobRecord], job: JobRecord, goal: Goal
) -> None:
    """A job that ran in place shared its folder with a person."""
    in_place = [turn for turn in yet_to_land(thread, job, goal) if not turn.checkout]
    result = result_in(requester.home.job_folder(turn.id) for turn in in_place)
    doubtful = set(filter(result.is_entangled, result.paths))
    doubtful.update(*(unexplained(turn, Path(job.workspace)) for turn in result.turns))
    if doubtful:
        text = coded(
            "It ran in place, and the changes in {paths} may be yours. Commit them with git.",
            code="may_be_yours",
            paths=listing(doubtful),
        )
        raise CannotLand(NotLandedReason.UNCOMMITTED_WORK, text, doubtful)


def can_be_mended(connection: Connection, job: JobRecord, goal: Goal | None = None) -> bool:
    """A follow-up needs a worktree, would bring all later turns along, and keeps only the result's files."""
    is_away = job.is_away_from(connection.home.machine)
    if goal and is_away and goal.branch.name != current_branch(Path(job.workspace)):
        return False  # Another machine can start again only from the folder's files.
    thread = thread_of(connection, job)
    result = result_in(connection.home.job_folder(turn.id) for turn in result_turns(thread, job))
    later = [turn for turn in thread if turn.number > job.number and (not turn.ended or turn.own_changes)]
    return job.worktree and job.review == "pending" and not (later or result.side_work or result.partial)


def revert_landed(
    client: Connected, jobs: Sequence[Job], *, by_person: bool, checked: bool, dry_run: bool
) -> Reviewed:
    """One commit that reverts all that these jobs' results have landed."""
    connection = connection_of(client)
    records = [connection.jobs.record(job.id) for job in jobs]
    turns = [turn for job in records for turn in _landed_with(thread_of(connection, job), job)]
    with _requester(client, [jobs[0].workspace], by_person=by_person) as requester:
        branch = _branch_with(records, requester)
        commits = _in_order(
            branch, {turn.commit for turn in turns if turn.commit and branch.has(turn.commit)}
        )
        ids = [job.id for job in jobs]
        done = Reviewed(job=ids[-1], jobs=ids, action="revert", branch=branch.name)
        if dry_run:
            paths = {as_unicode(path) for commit in commits for path in branch.paths_in(commit)}
            return done.model_copy(update={"changed": sorted(paths)})

        def offer(commit: str) -> None:
            for turn in turns:
                connection.jobs.annotate(turn.id, Withdrawn(withdrawn=commit))

        with LandingCheckout.of(requester, branch.repository) as checkout:
            proposal = Proposal(
                job=records[-1] if checked else records[-1].model_copy(update={"check": None}),
                branch=branch,
                lay=reversal(checkout, branch, commits),
                message=_revert_message(branch, commits, jobs),
                reverts=commits,
                offer=offer,
            )
            try:
                commit = _reverted_by(branch, turns) or advance(checkout, proposal)
            except CannotLand as error:
                said = _cannot_revert(error, commits)
                raise Conflict(Mask(requester.env, project=jobs[0].workspace).screen(said)) from None
    gone = (Landed(landed_on=None, commit=None, pull_request=None), Offered(offered=None))
    for turn in turns:
        connection.jobs.annotate(turn.id, *gone, Withdrawn(withdrawn=None), Decided(review="reverted"))
    changed = sorted(map(as_unicode, branch.paths_in(commit))) if commit else []
    return done.model_copy(update={"changed": changed, "commit": commit})


def _cannot_revert(error: CannotLand, commits: Sequence[str]) -> str:
    way_on = coded(
        "Nothing was changed. To do it by hand: git revert {commits}",
        code="revert_by_hand",
        commits=" ".join(reversed(commits)),
    )
    if error.why.reason == NotLandedReason.CHECK_FAILED:
        way_on = coded(
            "Nothing was changed. If the check tests just what is taken back, add --all.",
            code="revert_unchecked",
        )
    output = error.why.output and f"\n{error.why.output}"
    return coded(
        "Cannot revert. {why}{output}\n{advice}",
        code="cannot_revert",
        why=error,
        output=output,
        advice=way_on,
    )


def _reverted_by(branch: Branch, turns: Sequence[JobRecord]) -> str | None:
    """The commit of a revert that moved the branch, and died before it could say so."""
    commit, *others = {turn.withdrawn for turn in turns}
    return commit if not others and branch.has(commit) else None


def _landed_with(thread: Sequence[JobRecord], job: JobRecord) -> list[JobRecord]:
    """The turns whose changes are in the commits of the job's result, later turns too."""
    commits = {turn.commit for turn in thread if turn.commit and turn.number <= job.number}
    return [turn for turn in thread if turn.commit in commits]


def _branch_with(jobs: Sequence[JobRecord], requester: Requester) -> Branch:
    """The current one if it has their commits, as after a merge; or else the one on which they landed."""
    job = jobs[-1]
    if missing := [each.id for each in jobs if not each.commit]:
        raise Conflict(
            f"Job {missing[0]} has no commit of its own to revert. Revert it apart, or with git.",
            code="no_commit",
            job=missing[0],
        )
    names = [current_branch(Path(job.workspace)), None if job.pull_request else job.landed_on]
    for name in filter(None, names):
        branch = Branch(repository_of(job), name, requester.env)
        if all(branch.has(each.commit) for each in jobs):
            return branch
    if job.pull_request:
        raise Conflict(
            f"Job {job.id} is in {job.pull_request}, and not on your branch. Close that instead.",
            code="in_pull_request",
            address=job.pull_request,
        )
    raise Conflict(
        f"Neither your branch nor {job.landed_on} has commit {job.commit}. Switch to one that has.",
        code="commit_elsewhere",
        commit=job.commit,
    )


def _in_order(branch: Branch, commits: set[str]) -> list[str]:
    """Oldest first. Their times may be the same, so it goes by how much history each has."""
    return sorted(commits, key=lambda commit: int(branch.git.line("rev-list", "--count", commit)))


def _revert_message(branch: Branch, commits: Sequence[str], jobs: Sequence[Job]) -> str:
    subject = f'Revert "{branch.subject_of(commits[0])}"' + (" and more" if len(commits) > 1 else "")
    body = "\n".join(f"This reverts commit {commit}." for commit in reversed(commits))
    return compose([subject, body], [job.id for job in jobs], trailer=REVERT_TRAILER)


@contextmanager
def _requester(
    client: Connected, workspaces: Sequence[str], *, by_person: bool, progress: Progress = lambda text: None
) -> Iterator[Requester]:
    connection, settings = connection_of(client), load_settings(client.home)
    for workspace in workspaces:
        Trust(client.home, settings).require(workspace)

    @contextmanager
    def moving(folder: Path | None) -> Iterator[None]:
        with ExitStack() as held:
            try:
                if folder:
                    held.enter_context(holding(connection.link, str(folder)))
            except Conflict as error:
                raise CannotLand(NotLandedReason.BUSY, str(error)) from None
            yield

    with closing(Spawner()) as spawner:
        yield Requester(
            client=client,
            settings=settings,
            env=unattended(without_parent_markers(os.environ)),
            may_widen=by_person,
            follower=Follower(spawner),
            runs=None,
            waiting=lambda waiting: progress(f"  Waiting for {waiting.text}"),
            moving=moving,
        )
