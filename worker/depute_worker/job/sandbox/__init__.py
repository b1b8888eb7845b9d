"""What a job's processes may write. `process/` has the system's side of enforcing it."""
