"""Bringing in the changes of a job that ran on another machine, of which only a patch is at hand."""

from pathlib import Path

from depute.errors import Conflict
from depute_worker.workspace.git.command import ANY_EXIT_CODE
from depute_worker.workspace.git.repository import top_of
from depute_worker.workspace.snapshot.shadow import Shadow


def apply_patch(root: Path, patch: bytes, folder: Path) -> None:
    """`folder` is in a checkout, and `root` holds the shadows. A patch that is in already is skipped."""
    if not patch:
        return
    top = top_of(folder)
    with Shadow(root, top).opened() as objects:
        # The shadow's settings keep `.gitattributes` from converting line endings.
        git = objects.git.within(top)
        attempt = git.run("apply", "--whitespace=nowarn", stdin=patch, accept=ANY_EXIT_CODE)
        if (
            attempt.returncode
            and git.run("apply", "--reverse", "--check", stdin=patch, accept=ANY_EXIT_CODE).returncode
        ):
            cause = attempt.stderr.decode(errors="backslashreplace").strip()[-500:]
            raise Conflict(
                f"The changes of a job that this one depends on do not fit the current files:\n{cause}\n"
                "Apply or merge that job's changes, then submit this job without depending on it.",
                code="dependency_misfits",
                why=cause,
            )
