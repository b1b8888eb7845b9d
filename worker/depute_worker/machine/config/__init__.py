"""Showing the config, and changing its file."""
