"""Running a command so that it outlives its worker, and reading what it printed."""
