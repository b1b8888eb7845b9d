"""Where a result is to land."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute.errors import BadInput
from depute.job import Job
from depute.operations.landing import published
from depute_worker.job.landing.advance import start_of
from depute_worker.workspace.checkout.start import Original
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.landing.branch import Branch
from depute_worker.workspace.landing.message import TRAILER


@dataclass(frozen=True)
class Goal:
    """Where a result is to go."""

    branch: Branch
    #: What the branch is made from if it is missing: the first of these revisions that exists.
    origins: tuple[str, ...]
    #: The branch that its pull request is to be merged into, if it is to have one.
    pr_base: str | None = None

    @classmethod
    def of(cls, job: Job, onto: str, *, pr: bool, env: Mapping[str, str], head: str | None = None) -> Self:
        """`head` is the branch that was checked out when this was asked for, if that was a while ago."""
        repository = repository_of(job)
        if pr:  # From the local branch, it would publish commits that the user has not pushed.
            origins = (published(repository.top, onto),)
            return cls(Branch(repository, f"depute/{job.conversation}", env), origins, onto)
        return cls(Branch(repository, onto, env), (f"refs/heads/{head}", "HEAD") if head else ("HEAD",))

    def follows(self, turn: Job) -> bool:
        """Whether the next commit comes after a turn's, or after one that a rebase or squash made of it."""
        if not turn.commit:
            return False
        repository, start = self.branch.repository, start_of(self.branch, self.origins)
        search = ("rev-list", "-1", "--fixed-strings", f"--grep={TRAILER}: {turn.id}", start, "--")
        return repository.leads_to(start, turn.commit) or bool(repository.git.line(*search))


def repository_of(job: Job) -> Repository:
    repository = Original.of(Path(job.workspace)).repository
    if not repository:
        raise BadInput(
            f"{job.workspace} is in no git repository, so nothing can land. Use `depute apply`.",
            code="nothing_can_land",
            workspace=job.workspace,
        )
    return repository
