"""Snapshots, diffs, private checkouts, apply and revert. Knows git and files, and nothing of the queue."""

from depute_worker.workspace.evidence import Evidence
from depute_worker.workspace.git import WorkspaceError
from depute_worker.workspace.shadow import Shadow

__all__ = ["Evidence", "Shadow", "WorkspaceError"]
