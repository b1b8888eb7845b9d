"""What a landed commit says."""

import re
import tempfile
from collections.abc import Sequence

from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.result.turn import COMMITS, TurnRecord

TRAILER, REVERT_TRAILER = "Depute-Job", "Depute-Reverts"
_ENDS_IN_TRAILERS = re.compile(r"\n\n([\w-]+: .*\n)*[\w-]+: .*\Z")


def agents_messages(turn: TurnRecord | None, repository: Repository) -> list[str]:
    """Of the commits that a job made in its checkout, oldest first."""
    if not (turn and turn.private and turn.repository.commits):
        return []
    with tempfile.TemporaryDirectory() as objects:
        git = repository.git.having(GIT_OBJECT_DIRECTORY=objects)
        git.run("unpack-objects", "-q", stdin=turn.member(COMMITS))
        commits = [git.run("cat-file", "commit", commit.id).stdout for commit in turn.repository.commits]
    return [commit.partition(b"\n\n")[2].decode(errors="replace").strip() for commit in commits]


def compose(paragraphs: Sequence[str], job_ids: Sequence[str], trailer: str = TRAILER) -> str:
    text = "\n\n".join(dict.fromkeys(filter(None, paragraphs)))
    gap = "\n" if _ENDS_IN_TRAILERS.search(text) else "\n\n"
    return text + gap + "".join(f"{trailer}: {job_id}\n" for job_id in job_ids)
