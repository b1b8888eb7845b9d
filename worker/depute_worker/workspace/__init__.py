"""Snapshots, results, private checkouts, apply and revert. Knows git and files, and nothing of the queue."""

from depute_worker.workspace.checkout.pool import Pool
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.measuring.evidence import record_turn
from depute_worker.workspace.result.actions import Destination, Written, lay_over
from depute_worker.workspace.result.transaction import recover
from depute_worker.workspace.result.turn import TurnRecord
from depute_worker.workspace.result.whole import Result
from depute_worker.workspace.snapshot.prune import prune_shadows
from depute_worker.workspace.snapshot.shadow import Shadow

__all__ = [
    "Destination",
    "Pool",
    "Result",
    "Shadow",
    "TurnRecord",
    "WorkspaceError",
    "Written",
    "lay_over",
    "prune_shadows",
    "record_turn",
    "recover",
]
