"""The packages that landed results need, for a checkout that starts from a commit with those results.

A result that adds a dependency lands as a line in a manifest, and the user has yet to install it. Until they
do, the packages that its conversation had installed stand in. A set-up command makes all this needless.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from depute_worker.workspace.checkout.dependencies.packages import PackageChanges
from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.checkout.pool import Checkout, Pool
from depute_worker.workspace.git.command import ANY_EXIT_CODE
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.landing.message import REVERT_TRAILER, TRAILER

_LANDED_JOB = re.compile(rf"^\s*{TRAILER}: (\w+)$", re.MULTILINE)
#: Git names the commit. The trailer names the job, which still holds after a rebase.
_REVERTED = re.compile(rf"^\s*(?:This reverts commit|{REVERT_TRAILER}:) (\w+)", re.MULTILINE)
#: How much older than its note a commit may be. Git need not search further back.
_SLACK_SECONDS = 86400


@dataclass(frozen=True)
class _Installer:
    """A landed job that installed or removed packages."""

    job_id: str
    checkout: Checkout
    landed_at: float

    def packages(self) -> PackageChanges:
        return PackageChanges.on_shelf(self.checkout.landed_shelf(self.job_id), self.checkout.folder)


class LandedPackages:
    """Of one project. Each note is a file that is named by a job, and holds its conversation."""

    def __init__(self, data: Path, repository: Repository) -> None:
        self._pool, self._repository = Pool(data), repository
        self._notes = self._pool.landing_checkout(repository.top).notes / "installers"

    def note(self, job_id: str, conversation: str) -> None:
        """For a job that is about to land. A note counts only where a commit names its job."""
        checkout = self._pool.checkout(conversation)
        with checkout.packages_locked():  # They are copied, since a follow-up may change them and never land.
            checkout.packages().put_away(checkout.landed_shelf(job_id))
        self._notes.mkdir(exist_ok=True)
        (self._notes / job_id).write_text(conversation)

    def bring_to(self, folder: Path, commit: str, *, reverts: Collection[str], but: Collection[str]) -> None:
        """As after the commits that it `reverts`, and for all `but` these conversations."""
        installers = self._installers()
        if not installers:
            return
        since = min(each.landed_at for each in installers.values()) - _SLACK_SECONDS
        users_own = self._jobs_in("HEAD", since)
        landed = [installers[job] for job in self._jobs_in(commit, since, reverts) if job in installers]
        # What a conversation lands with includes what it had before.
        latest = {each.checkout.conversation: each for each in landed}
        for installer in landed:
            checkout = installer.checkout
            if installer is latest[checkout.conversation] and checkout.conversation not in but:
                with checkout.packages_locked():
                    packages = installer.packages()
                    if not (installer.job_id in users_own and _user_has_installed(installer, packages.paths)):
                        packages.bring_to(folder)

    def _installers(self) -> dict[str, _Installer]:
        """By job, without those whose conversations have been removed."""
        found = {}
        for note in self._notes.glob("*"):
            conversation = note.read_text()
            checkout = self._pool.checkout(conversation)
            if conversation and checkout.notes.exists():
                found[note.name] = _Installer(note.name, checkout, note.stat().st_mtime)
        return found

    def _jobs_in(self, commit: str, since: float, reverts: Collection[str] = ()) -> list[str]:
        """Those that have landed in its history and have not been reverted, oldest first."""
        log = (
            "log",
            "-z",
            "--topo-order",
            "--no-show-signature",
            "--format=%H%n%B",
            f"--max-age={since:.0f}",
        )
        reverted, jobs = set(reverts), []
        for entry in self._repository.git.fields(*log, commit, "--", accept=ANY_EXIT_CODE):  # Newest first.
            if entry.split()[0] not in reverted:
                reverted.update(_REVERTED.findall(entry))
                jobs += [job for job in reversed(_LANDED_JOB.findall(entry)) if job not in reverted]
        return jobs[::-1]


def _user_has_installed(installer: _Installer, paths: Iterable[str]) -> bool:
    """Whether any of the same files has been written among the user's own packages since the landing."""
    checkout, state = installer.checkout, installer.checkout.state
    moves = state.moves if state else {}
    back = Relocation({new: old for old, new in moves.items() if old.startswith("/")})
    places = (Path(back.text(str(checkout.folder / path))) for path in paths)
    return any(place.exists() and place.stat().st_ctime > installer.landed_at for place in places)
