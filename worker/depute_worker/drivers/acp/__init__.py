"""The Agent Client Protocol, which one driver speaks to many agents."""
