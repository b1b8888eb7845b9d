"""The long-lived processes of a machine: the supervisor, Redis and the workers."""
