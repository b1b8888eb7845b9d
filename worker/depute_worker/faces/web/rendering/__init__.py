"""Markdown, code and terminal output, as data from which the dashboard builds its elements."""
