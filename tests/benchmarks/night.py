"""A whole night beside the shell loop that people write: `python -m tests.benchmarks.night`.

Both take 30 instant tasks on 20,000 files to 30 checked commits on a branch. depute has one worker and starts
with nothing cached. The loop runs one task at a time too, and is not charged for removing its worktrees.
"""

import itertools

from tests.benchmarks.rig import RESULT, medians, rig, timed
from tests.benchmarks.verdicts import conclude, judge_ratio
from tests.benchmarks.worktrees import FILES, Project
from tests.stack import folder_outside_tmp

TASKS, ROUNDS = 30, 3
LOOP = """
set -e
git switch --quiet --create $BRANCH
while read -r task; do
    place=$PLACES/$((++number))
    git worktree add --quiet -b $BRANCH-$number $place
    (cd $place && echo "$task" | editor && sh -c "$CHECK" && git commit --quiet --all --message "$task")
    git merge --quiet --ff-only $BRANCH-$number
done < $BACKLOG
git switch --quiet -
"""


def backlog_to_commits(stack):
    project, numbers = Project(stack, FILES), itertools.count()
    checks, backlog = stack.log("checks"), stack.folder / "backlog.txt"
    backlog.write_text("".join(f"package0/module0/file{number}.py\n" for number in range(TASKS)))
    check = f"echo >> {checks}"
    stack.configure(sandbox={"writable": [str(checks), str(stack.stamps)]})
    stack.script("editor", f"read -r name; echo 'more = 1' >> $name; echo '{RESULT}'")
    stack.call("git", "config", "--global", "user.name", "Bench")
    stack.call("git", "config", "--global", "user.email", "bench@example.invalid")

    def night(work):
        branch = f"night{next(numbers)}"
        checks.write_text("")
        project.forget()
        seconds = timed(work, branch)
        commits = int(stack.call("git", "rev-list", "--count", f"HEAD..{branch}").stdout)
        assert commits == len(checks.read_text()) == TASKS
        return seconds

    def with_depute(branch):
        options = ("--again", "--model", "editor", "--check", check, "--land", branch)
        ids = stack.cli("submit", "--batch", backlog, *options).stdout.split()
        stack.cli("wait", *ids, timeout=600)

    def with_loop(branch):
        given = {"BRANCH": branch, "BACKLOG": backlog, "CHECK": check, "PLACES": stack.folder / branch}
        stack.call("env", *(f"{name}={value}" for name, value in given.items()), "bash", "-c", LOOP)

    ours, theirs = medians(ROUNDS, lambda: night(with_depute), lambda: night(with_loop))
    judge_ratio(f"{TASKS} tasks, from a backlog to checked commits", ours, "a shell loop", theirs, 1 / 3)


if __name__ == "__main__":
    with rig(folder_outside_tmp) as stack:
        stack.warm_up()
        backlog_to_commits(stack)
    conclude()
