"""Making a checkout run its own code: copied packages, the set-up command, and the environment."""
