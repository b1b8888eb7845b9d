"""Backlogs: many tasks, in the forms in which people keep them. `reading.py` tells the forms apart."""
