"""The packages that landed results need, for a checkout that starts from a commit with those results.

A result that adds a dependency lands as a line in a manifest, and the user has yet to install it. Until they
do, the packages that its conversation installed stand in. A set-up command makes all this needless.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.checkout.pool import Checkout, Pool
from depute_worker.workspace.git.command import ANY_EXIT_CODE
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.landing.message import REVERT_TRAILER, TRAILER

_TRAILER_LINE = re.compile(rf"^\s*({TRAILER}|{REVERT_TRAILER}): (\w+)$", re.MULTILINE)
#: How much older than its note a commit may be. Git need not search further back.
_SLACK_SECONDS = 86400


@dataclass(frozen=True)
class _Installer:
    """A landed job that installed or removed packages."""

    checkout: Checkout
    landed_at: float


class LandedPackages:
    """Of one project. Each note is a file that is named by a job, and holds its conversation."""

    def __init__(self, data: Path, repository: Repository) -> None:
        self._pool, self._repository = Pool(data), repository
        self._notes = self._pool.landing_checkout(repository.top).notes / "installers"

    def note(self, job_ids: Iterable[str], conversation: str) -> None:
        """For jobs that are about to land. A note counts only where a commit names its job."""
        self._notes.mkdir(exist_ok=True)
        for job_id in job_ids:
            (self._notes / job_id).write_text(conversation)

    def bring_to(self, folder: Path, commit: str) -> None:
        installers = self._installers()
        if not installers:
            return
        since = min(each.landed_at for each in installers.values()) - _SLACK_SECONDS
        users_own = self._jobs_in("HEAD", since)
        for job_id in self._jobs_in(commit, since):
            if installer := installers.get(job_id):
                with installer.checkout.packages_locked():
                    packages = installer.checkout.packages()
                    if not (job_id in users_own and _user_has_installed(installer, packages.paths)):
                        packages.bring_to(folder)

    def _installers(self) -> dict[str, _Installer]:
        """By job, without those whose conversations have been removed."""
        found = {}
        for note in self._notes.glob("*"):
            conversation = note.read_text()
            if conversation and self._pool.checkout(conversation).notes.exists():
                found[note.name] = _Installer(self._pool.checkout(conversation), note.stat().st_mtime)
        return found

    def _jobs_in(self, commit: str, since: float) -> list[str]:
        """Those that have landed in its history and have not been reverted, oldest first."""
        question = ("rev-list", "--reverse", "--topo-order", "--format=%B", f"--max-age={since:.0f}")
        messages = self._repository.git.line(*question, commit, "--", accept=ANY_EXIT_CODE)
        landed: dict[str, bool] = {}
        for trailer, job_id in _TRAILER_LINE.findall(messages):
            landed[job_id] = trailer == TRAILER
        return [job_id for job_id, is_there in landed.items() if is_there]


def _user_has_installed(installer: _Installer, paths: Iterable[str]) -> bool:
    """Whether any of the same files has been written among the user's own packages since the landing."""
    checkout, state = installer.checkout, installer.checkout.state
    moves = state.moves if state else {}
    back = Relocation({new: old for old, new in moves.items() if old.startswith("/")})
    places = (Path(back.text(str(checkout.folder / path))) for path in paths)
    return any(place.exists() and place.stat().st_ctime > installer.landed_at for place in places)
