"""Landing 20 clean results beside mergetrain: `python -m tests.benchmarks.landing`.

Each result is one new line in a file of its own, and the check is instant. depute checks each of its 20
commits, in the sandbox, and brings the checked-out folder along. mergetrain is timed for its 20 `enqueue` and
its `deploy`, in which it checks only the combined tree and pushes that to a local bare remote.
"""

import itertools
import os
import statistics
import subprocess

from tests.benchmarks.rig import RESULT, TOOLS, rig, timed
from tests.benchmarks.verdicts import conclude, judge_ratio, note
from tests.stack import folder_outside_tmp

RESULTS, ROUNDS = 20, 5
MERGETRAIN = TOOLS / "peers/bin/mergetrain"
PEER_CONFIG = "version: 2\nproject:\n  name: bench\ngates:\n  - name: check\n    run: '{check}'\n"


def twenty_results(stack):
    checks, numbers = stack.log("checks"), itertools.count()
    check = f"echo >> {checks}"
    stack.configure(sandbox={"writable": [str(checks), str(stack.stamps)]})
    stack.script("editor", f"read -r name; echo 'more = 1' >> $name; echo '{RESULT}'")
    stack.call("git", "config", "--global", "user.name", "Bench")
    stack.call("git", "config", "--global", "user.email", "bench@example.invalid")
    stack.call("git", "branch", "-M", "main")
    peer = _peer_repository(stack, check)

    def count_commits(*place):
        return int(stack.call("git", *place, "rev-list", "--count", "--no-merges", "main").stdout)

    def ours():
        jobs = [
            stack.submit(f"file{n}.py", chain=["editor"], worktree=True, check=check) for n in range(RESULTS)
        ]
        stack.client.wait_many([job.id for job in jobs])
        before = count_commits()
        checks.write_text("")
        seconds = timed(stack.cli, "land", *(job.id for job in jobs))
        assert count_commits() - before == len(checks.read_text()) == RESULTS
        return seconds

    def theirs():
        stack.call("git", "-C", peer, "pull", "-q", "--ff-only", "origin", "main")
        folders = [_branch(stack, peer, f"task{next(numbers)}", f"file{n}.py") for n in range(RESULTS)]
        before = count_commits("-C", stack.folder / "remote.git")

        def land():
            peers = (MERGETRAIN, "--repo", peer)
            for folder in folders:
                stack.call(
                    *peers, "enqueue", "--task", folder.name, "--branch", folder.name, "--worktree", folder
                )
            keyboard, terminal = os.openpty()  # It asks before it pushes, and only on a terminal.
            os.write(keyboard, b"y\n")
            subprocess.run([*peers, "deploy"], env=stack.env, stdin=terminal, capture_output=True, check=True)
            os.close(keyboard)
            os.close(terminal)

        seconds = timed(land)
        assert count_commits("-C", stack.folder / "remote.git") - before == RESULTS
        return seconds

    times = [(ours(), theirs()) for _ in range(ROUNDS)]
    own, peers = (statistics.median(each) for each in zip(*times, strict=True))
    judge_ratio(f"{RESULTS} clean results landed, each checked", own, "mergetrain", peers, 0.5)
    note("the first round, which makes the landing checkout", f"{times[0][0] * 1000:.0f} ms")


def _peer_repository(stack, check):
    remote, peer = stack.folder / "remote.git", stack.folder / "peer"
    stack.call("git", "clone", "-q", "--bare", ".", remote)
    stack.call("git", "clone", "-q", remote, peer)
    (peer / ".mergetrain.yaml").write_text(PEER_CONFIG.format(check=check))
    (peer / ".gitignore").write_text(".mergetrain/\n")
    for step in (["add", "."], ["commit", "-m", "Configure"], ["push", "origin", "main"]):
        stack.call("git", "-C", peer, *step)
    return peer


def _branch(stack, peer, name, file):
    folder = stack.folder / name
    stack.call("git", "-C", peer, "worktree", "add", "-q", "-b", name, folder)
    with (folder / file).open("a") as edited:
        edited.write("more = 1\n")
    stack.call("git", "-C", folder, "commit", "-am", name)
    return folder


if __name__ == "__main__":
    with rig(folder_outside_tmp) as stack:  # As a user's data is, so the sandbox need not split /tmp.
        stack.warm_up()
        twenty_results(stack)
    conclude()
