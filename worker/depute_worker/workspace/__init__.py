"""Snapshots, diffs, private checkouts, apply and revert. Knows git and files, and nothing of the queue."""

from depute_worker.workspace.checkout import create_checkout
from depute_worker.workspace.evidence import Evidence
from depute_worker.workspace.git import WorkspaceError
from depute_worker.workspace.journal import recover
from depute_worker.workspace.prune import prune_shadows
from depute_worker.workspace.salvage import save_checkout
from depute_worker.workspace.shadow import Shadow
from depute_worker.workspace.transfer import Result, apply, revert, undo

__all__ = [
    "Evidence",
    "Result",
    "Shadow",
    "WorkspaceError",
    "apply",
    "create_checkout",
    "prune_shadows",
    "recover",
    "revert",
    "save_checkout",
    "undo",
]
