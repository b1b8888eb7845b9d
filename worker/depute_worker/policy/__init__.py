"""Every decision about a job, as pure functions that are handed the record and the time."""
