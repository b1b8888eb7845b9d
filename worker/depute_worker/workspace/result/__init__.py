"""Writing a job's changes into the user's files, and taking them out again."""
