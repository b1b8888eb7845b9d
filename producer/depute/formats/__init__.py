"""How files, text, durations and schemas are read and written. Knows nothing of jobs."""
