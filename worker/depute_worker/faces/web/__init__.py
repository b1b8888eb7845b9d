"""The HTTP API, and the dashboard that uses it."""
