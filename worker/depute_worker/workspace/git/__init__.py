"""Running git, reading the user's repository, and depute's own store of objects."""
