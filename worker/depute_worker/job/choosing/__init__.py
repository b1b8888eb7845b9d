"""What `decide` goes by: whether a job may start, on which target, and where."""
