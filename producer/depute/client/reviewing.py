"""`Client`'s ways to decide on results. Each is whole or does nothing, for all of its jobs together."""

import os
from collections.abc import Sequence

from depute.client.connected import Connected
from depute.operations.authority import require_reviewer
from depute.operations.reviewing import engine
from depute.review import Reviewed


class Reviewing(Connected):
    def apply(self, *job_ids: str, paths: Sequence[str] = (), markers: bool = False) -> Reviewed:
        """Bring results into their workspace, after a backup. `paths` choose files or folders of them.

        With `markers`, text that conflicts gets git's conflict markers, and is listed in `conflicts`.
        """
        require_reviewer(self._connection, job_ids, "apply")
        return engine().apply(self._connection, job_ids, _listed(paths), markers=markers)

    def revert(
        self, *job_ids: str, paths: Sequence[str] = (), everything: bool = False, turn: bool = False
    ) -> Reviewed:
        """Take results, or only each job's own `turn`, out of their workspace, after a backup.

        Where a change may be a person's, this raises `NeedsConsent` unless it is to take `everything`.
        """
        require_reviewer(self._connection, job_ids, "revert")
        return engine().revert(self._connection, job_ids, _listed(paths), everything=everything, turn=turn)

    def undo(self, *job_ids: str) -> Reviewed:
        """Restore what the last apply or revert of these jobs replaced."""
        require_reviewer(self._connection, job_ids, "undo")
        return engine().undo(self._connection, job_ids)

    def discard(self, *job_ids: str) -> Reviewed:
        """Reject pending results. They can still be applied until they are collected."""
        require_reviewer(self._connection, job_ids, "discard")
        return engine().discard(self._connection, job_ids)


def _listed(paths: Sequence[str]) -> list[str]:
    """One path by itself is not a list of letters."""
    return [paths] if isinstance(paths, str) else list(map(os.fspath, paths))
