"""A job's life on a worker. Start with `lifecycle.py`, which calls one file for each step."""
