"""Turning a result into a checked commit. `job/land.py` and `machine/landing.py` both come here."""
