"""Making a job's turn record from its snapshots, and from what no snapshot holds."""
