"""A Dramatiq worker: its process, its broker, and how a job's message reaches `run_job`."""
