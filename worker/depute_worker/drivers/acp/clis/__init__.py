"""The built-in CLIs that depute talks to through the Agent Client Protocol."""
