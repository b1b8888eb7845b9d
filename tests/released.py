"""The released commit, taken from git's history, so that today's code can be tried on what it leaves."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "0d0c6bb"
TOP = Path(__file__).parents[1]


def unpack(folder):
    """Put the release's source and manual in `folder`. Returns the variables that make Python run it."""
    archive = subprocess.run(
        ["git", "archive", COMMIT, "producer", "worker", "docs", "README.md"],
        cwd=TOP,
        check=True,
        capture_output=True,
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": f"{folder}/producer:{folder}/worker"}
