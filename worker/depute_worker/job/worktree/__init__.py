"""Giving a job a checkout that holds the right files."""
