"""Run each commit of a real history as a job, and list those that raise `check_changed`.

    python -m tests.histories REPO --check "make test" --stub go

The workspace is a clone at the commit's parent, and a scripted agent makes the commit's edits there.
"""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from tests.stack import Stack

AGENT = """
import re
commit = re.search("Replay ([0-9a-f]{40})", prompt)[1]
subprocess.run(["git", "restore", "--source", commit, "--worktree", "."], check=True)
ok()
"""


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True, errors="replace")


def last_commits(repository, count):
    """Oldest first, each with its subject. Merges and the first commit are nobody's single change."""
    log = git(repository, "log", "--no-merges", "--min-parents=1", f"-{count}", "--reverse", "--format=%H %s")
    return re.findall(r"^(\w+) (.*)", log, re.M)


def install_stubs(stack, names):
    folder = stack.folder / "stubs"
    folder.mkdir()
    for name in names:
        (folder / name).write_text("#!/bin/sh\n")
        (folder / name).chmod(0o755)
    stack.env["PATH"] = f"{folder}:{stack.env['PATH']}"


def run_commit(stack, commit, check):
    git(stack.workspace, "checkout", "--quiet", "--force", "--detach", f"{commit}^")
    git(stack.workspace, "clean", "--quiet", "-ffdx")
    job = stack.cli_job(
        "run", f"Replay {commit}", "-m", "replayer", "--check", check, "--repairs", 0, code=None
    )
    assert job.attempts[-1].check, f"{commit} never reached its check: {job.failure}"
    return job


def replay(stack, repository, check, count):
    """Yield each commit, its subject and its finished job."""
    git(stack.workspace, "clone", "--quiet", Path(repository).resolve(), ".")
    stack.agent("replayer", AGENT)
    for commit, subject in last_commits(stack.workspace, count):
        yield commit, subject, run_commit(stack, commit, check)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.histories", description=__doc__.splitlines()[0])
    parser.add_argument("repository")
    parser.add_argument("--check", required=True, help="the jobs' check, which is really run")
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--stub", nargs="*", default=[], help="programs to replace with one that exits 0")
    options = parser.parse_args()

    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder)
        try:
            install_stubs(stack, options.stub)
            for commit, subject, job in replay(stack, options.repository, options.check, options.commits):
                counts.update(["jobs", job.state, *(caution.kind for caution in job.cautions)])
                for caution in job.cautions:
                    if caution.kind == "check_changed":
                        print(f"{commit[:8]} {subject}\n    {caution.text}", flush=True)
        finally:
            stack.close()
    print(f"{counts.pop('check_changed', 0)} of {counts.pop('jobs', 0)} jobs raised check_changed.")
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))


if __name__ == "__main__":
    main()
