"""Whole jobs beside `git worktree add`: `python -m tests.benchmarks.worktrees [NAME...]`.

The agent appends one line to one file, so each job leaves a result to keep and an edit to clear away.
"""

import itertools
import os
import random
import string
import subprocess
import time

from tests.benchmarks.rig import RESULT, medians, run_group, timed
from tests.benchmarks.verdicts import judge, judge_ratio, note

FILES, MANY_FILES, INSTALLED_FILES = 20_000, 200_000, 30_000
FILES_PER_FOLDER = 50
ROUNDS, COLD_ROUNDS = 9, 5
PENDING_RESULTS = 30
PEER = "git worktree add"


def fill(folder, count):
    """Source files of 0.5 to 6 kB, in two levels of folders."""
    chance = random.Random(count)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 12))) for _ in range(3000)]
    lines = [f"    {' '.join(chance.choices(words, k=5))}\n" for _ in range(20_000)]
    an_hour_ago = time.time() - 3600  # Git reads files again that are as young as its index.
    for number in range(count):
        module = number // FILES_PER_FOLDER
        path = folder / f"package{module // 40}" / f"module{module}" / f"file{number}.py"
        if number % FILES_PER_FOLDER == 0:
            path.parent.mkdir(parents=True)
        path.write_text("".join(chance.choices(lines, k=chance.randint(10, 130))))
        os.utime(path, (an_hour_ago, an_hour_ago))


class Project:
    """A clean repository whose objects are in one pack, as after a clone.

    No round deletes the files of the last, because ext4 is slow to make files where many have just gone.
    """

    def __init__(self, rig, files):
        self._rig = rig
        self._numbers = itertools.count()
        self.folder = rig.workspace = rig.folder / f"project{files}"
        fill(self.folder, files)
        (self.folder / ".gitignore").write_text("node_modules\n")
        identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
        self.git("init")
        self.git("-c", "core.bigFileThreshold=1", "add", "--all")
        self.git(*identity, "-c", "gc.auto=0", "commit", "--quiet", "-m", "Start")
        rig.configure(trusted=[str(self.folder)])
        rig.script("claude", f"echo $RANDOM >> package0/module0/file0.py; echo '{RESULT}'")
        os.sync()

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.folder, check=True, capture_output=True)

    def job(self, *options):
        return timed(lambda: self._rig.cli("run", "Edit", *options, timeout=600))

    def worktree_job(self):
        return self.job("--worktree")

    def forget(self):
        """Leave nothing cached, and the last round's files on disk, so that no fsync waits for them."""
        for name in ("shadows", "checkouts"):
            self._rig.client.home.folder(name).rename(self._rig.folder / f"{name}{next(self._numbers)}")
        self.git("checkout", "--", ".")
        os.sync()

    def first_job(self, *options):
        self.forget()
        return self.job(*options)

    def status(self):
        return timed(self.git, "status", "--porcelain")

    def worktree_add(self):
        place = self._rig.folder / f"worktree{next(self._numbers)}"
        seconds = timed(self.git, "worktree", "add", "--detach", place)
        os.sync()
        return seconds


def disk_bytes(*folders):
    """As `du` counts, so that a file with several names counts once."""
    listed = subprocess.run(["du", "-skc", *folders], check=True, capture_output=True).stdout
    return int(listed.split()[-2]) * 1024


def later_jobs(rig):
    project = Project(rig, FILES)
    project.worktree_job()
    ours, theirs = medians(ROUNDS, project.worktree_job, project.worktree_add)
    judge_ratio("A worktree job after the first", ours, PEER, theirs, 0.5)

    fill(project.folder / "node_modules", INSTALLED_FILES)
    note(f"The first job to copy {INSTALLED_FILES:,} installed files", f"{project.worktree_job():.1f} s")
    os.sync()
    ours, theirs = medians(ROUNDS, project.worktree_job, project.worktree_add)
    judge_ratio(f"The same with {INSTALLED_FILES:,} files in node_modules", ours, PEER, theirs, 1)


def first_jobs(rig):
    project = Project(rig, FILES)
    in_place, in_worktree, theirs = medians(
        COLD_ROUNDS, project.first_job, lambda: project.first_job("--worktree"), project.worktree_add
    )
    judge_ratio("The first job in place", in_place, PEER, theirs, 1)
    judge_ratio("The first job in a worktree", in_worktree, PEER, theirs, 2.5)


def disk(rig):
    project = Project(rig, FILES)
    project.worktree_add()
    checkout = disk_bytes(rig.folder / "worktree0")
    for _ in range(PENDING_RESULTS):
        project.worktree_job()
    assert sum(job.review == "pending" for job in rig.client.list(limit=100)) == PENDING_RESULTS
    added = disk_bytes(project.folder, rig.home) - disk_bytes(project.folder)
    figure = f"{added / 1e6:.0f} MB, a checkout {checkout / 1e6:.0f} MB, ratio {added / checkout:.2f}"
    judge(f"Disk for {PENDING_RESULTS} pending results", figure, "at most 2", added <= 2 * checkout)


def growth(rig):
    """What ten times the files cost a job, beside what they cost `git status`."""
    taken = []
    for files in (FILES, MANY_FILES):
        project = Project(rig, files)
        note(f"The first worktree job on {files:,} files", f"{project.worktree_job():.1f} s")
        os.sync()
        taken.append(medians(ROUNDS, project.worktree_job, project.status))
        note(f"A later one on {files:,} files", "{:.2f} s, git status {:.3f} s".format(*taken[-1]))
    ours, theirs = (large / small for small, large in zip(*taken, strict=True))
    judge(
        "Growth with ten times the files",
        f"{ours:.1f} times, git status {theirs:.1f}",
        "no faster",
        ours <= theirs,
    )


if __name__ == "__main__":
    run_group(later_jobs, first_jobs, disk, growth)
