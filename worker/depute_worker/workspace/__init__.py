"""Snapshots, diffs, private checkouts, apply and revert. Knows git and files, and nothing of the queue."""

from depute_worker.workspace.checkout.build import create_checkout
from depute_worker.workspace.checkout.salvage import save_checkout
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.result.transaction import recover
from depute_worker.workspace.result.transfer import Result, apply, revert, undo
from depute_worker.workspace.snapshot.evidence import Evidence
from depute_worker.workspace.snapshot.prune import prune_shadows
from depute_worker.workspace.snapshot.shadow import Shadow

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
