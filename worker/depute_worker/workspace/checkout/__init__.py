"""The private checkouts in which worktree jobs run."""
