"""Snapshots against `git status` on the same tree: `python -m tests.benchmarks.snapshots [FILES...]`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from depute_worker.workspace import Shadow, record_turn

SIZES = (20_000, 200_000)
FILES_PER_FOLDER = 50
EDITS = 3
ROUNDS = 9
TARGET_RATIO = 1.5


def git(workspace, *arguments):
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *identity, *arguments], cwd=workspace, env=env, check=True, capture_output=True)


def source_file(workspace, number):
    folder = number // FILES_PER_FOLDER
    return workspace / f"package{folder // 40}" / f"module{folder}" / f"file{number}.py"


def build(workspace, size):
    an_hour_ago = time.time() - 3600  # Git reads files again that are as young as its index.
    for number in range(size):
        path = source_file(workspace, number)
        if number % FILES_PER_FOLDER == 0:
            path.parent.mkdir(parents=True)
        path.write_text(f"value = {number}\n" * 20)
        os.utime(path, (an_hour_ago, an_hour_ago))
    (workspace / ".gitignore").write_text("*.pyc\n.env\nbuild/\n")
    git(workspace, "init")
    git(workspace, "-c", "core.bigFileThreshold=1", "add", "--all")  # One pack is quicker to set up.
    git(workspace, "-c", "gc.auto=0", "commit", "--quiet", "-m", "start")
    if sys.platform == "linux":  # Or the first fsync is charged with writing the whole tree.
        subprocess.run(["sync", "--file-system", workspace], check=True)


def timed(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def bench(folder, size):
    """Print the figures for one size, and return the worst ratio."""
    workspace, job_folder = folder / "workspace", folder / "job"
    build(workspace, size)
    shadow = Shadow(folder / "data" / "shadows", workspace)
    print(f"{size:,} files: cold snapshot {timed(shadow.begin, 'cold', lambda message: None):.2f} s")

    pairs = defaultdict(list)

    def compare(name, action, *arguments):
        # Back to back, so that a busy machine slows both alike.
        pairs[name].append((timed(action, *arguments), timed(git, workspace, "status", "--porcelain")))

    for round_ in range(ROUNDS):
        compare("begin, clean", shadow.begin, f"clean{round_}")
        compare("measure, clean", record_turn, shadow, f"clean{round_}", job_folder)
    for round_ in range(ROUNDS):
        edit(workspace, size, f"# by hand {round_}\n")
        compare(f"begin, {EDITS} edits", shadow.begin, f"edits{round_}")
        edit(workspace, size, f"# by the agent {round_}\n")
        compare(f"measure and diff, {EDITS} edits", record_turn, shadow, f"edits{round_}", job_folder)

    ratios = []
    for name, times in pairs.items():
        ours, status = (statistics.median(side) * 1000 for side in zip(*times, strict=True))
        ratios.append(statistics.median(mine / theirs for mine, theirs in times))
        print(f"  {name:<26} {ours:6.0f} ms   git status {status:6.0f} ms   ratio {ratios[-1]:.2f}")
    return max(ratios)


def edit(workspace, size, line):
    for number in range(EDITS):
        with source_file(workspace, number * size // EDITS).open("a") as file:
            file.write(line)


def main():
    worst = 0
    for size in map(int, sys.argv[1:] or SIZES):
        with tempfile.TemporaryDirectory() as folder:
            worst = max(worst, bench(Path(folder), size))
    print(f"Worst ratio {worst:.2f}; the target is at most {TARGET_RATIO}.")
    return int(worst > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
