"""Random histories of jobs, edits, actions, kills and `gc`, in which three things always hold.

1. The files that an action writes are the ones that `diff` shows.
2. An action that is refused, or killed, changes nothing.
3. No content that existed is beyond reach because of something that depute did.

Every line of every file is a word used nowhere else, so content can be followed wherever it goes. All goes
through the `depute` command, so the released code can be put to the same test. For a longer search:

    HISTORIES=200 pytest tests/integration/results/test_histories.py
    HISTORIES=40 RELEASED=1 pytest tests/integration/results/test_histories.py
"""

import itertools
import json
import os
import random
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from tests import released
from tests.stack import Stack, until
from tests.unit.workspace.scene import git, write

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("HISTORIES", 3)))
RELEASED = bool(os.environ.get("RELEASED"))
SMALL_BYTES = 2**20
WORD = re.compile(r"(?:user|agent)_\w+_")

#: The command, killed just after it has put its Nth file in place.
DOOMED = """
import os, sys
from depute_worker.workspace import files
left, swap = int(sys.argv.pop(1)), files.swap
def swap_and_die(*names):
    global left
    swap(*names)
    if not (left := left - 1):
        os.kill(os.getpid(), 9)
files.swap = swap_and_die
from depute_worker.faces.entry import main
main()
"""


def files_in(folder):
    """Large files stand as their size."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        with suppress(FileNotFoundError):  # A rollback may be under way.
            if path.name == ".git":
                found[name] = "repository"
            elif path.is_file() and ".git" not in path.parts:
                size = path.stat().st_size
                found[name] = path.read_text() if size < SMALL_BYTES else str(size)
    return found


def words(texts):
    return set(WORD.findall("".join(texts)))


def words_kept_in(folder):
    found = set()
    for above, _, names in os.walk(folder):
        for path in (os.path.join(above, name) for name in names):
            # An agent's raw output and Redis's log mention words, but nobody could restore a file from them.
            if "/redis/" in path or path.endswith("stdout") or not os.path.isfile(path):
                continue
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    found |= words(archive.read(name).decode("latin-1") for name in archive.namelist())
            elif os.path.getsize(path) < SMALL_BYTES:
                with open(path, encoding="latin-1") as file:
                    found |= words(file)
    return found


@dataclass
class Conversation:
    worktree: bool
    jobs: list[str] = field(default_factory=list)
    pending: bool = False
    applied: bool = False
    #: What its jobs wrote to ignored files.
    outputs: set[str] = field(default_factory=set)


@dataclass
class Outcome:
    """Of an action that went through: the files around it, and what it printed."""

    before: dict
    after: dict
    told: dict
    #: Whether the user chose the files.
    on_purpose: bool

    @property
    def written(self):
        return {path for path in self.before | self.after if self.before.get(path) != self.after.get(path)}


def listed_in(shown):
    return {c[key] for c in shown["changes"] for key in ("path", "old_path") if c["in_patch"] and c[key]}


def chosen_by(path, diffs):
    """The files at or below it, and the other ends of their renames."""
    pairs = [{c["path"], c["old_path"] or c["path"]} for shown in diffs for c in shown["changes"]]
    chosen = {name for pair in pairs for name in pair if f"{name}/".startswith(f"{path}/")}
    for pair in pairs * 2:
        chosen |= pair if pair & chosen else set()
    return chosen


def coming_and_going(command, shown):
    lines = shown["patch"].splitlines(keepends=True)
    plus, minus = (words(line for line in lines if line[0] == sign) for sign in "+-")
    return (plus - minus, minus - plus) if command[0] == "apply" else (minus - plus, plus - minus)


class History:
    def __init__(self, stack, seed, env):
        self.stack, self.env, self.folder = stack, env, stack.workspace
        self.chance, self.numbers = random.Random(seed), itertools.count()
        self.conversations = []
        #: Words that an action took out of the workspace.
        self.displaced = set()
        #: Who overwrote each word in the workspace: the user, or a conversation.
        self.overwritten = {}
        start = {name: self.lines(9) for name in ("a.txt", "b.txt", "src/c.txt", "src/d.txt")}
        write(self.folder, {".gitignore": "out/\n", **start})
        git(self.folder, "init"), git(self.folder, "add", "."), git(self.folder, "commit", "-m", "Start")
        write(
            self.folder,
            {"draft.txt": self.lines(9), "out/mine.txt": self.lines(1), "lib/README": self.lines(2)},
        )
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            git(self.folder / "lib", *arguments)
        stack.configure(retention={"disk": 1, "jobs": 1})

    def play(self):
        steps = {self.job: 4, self.act: 4, self.user_edits: 2, self.user_uses_git: 1, self.gc: 1}
        if not RELEASED:  # It had none of these.
            steps |= {self.discard: 1, self.act_on_a_choice: 3}
        # Each kind of step comes as often as its weight says, so that every history has them all.
        order = [step for step, times in steps.items() for _ in range(times)]
        self.chance.shuffle(order)
        for step in order:
            if not self.conversations:
                self.job()
            step()
        self.gc()

    def cli(self, *arguments, code=0):
        return self.stack.cli(*arguments, env=self.env, code=code)

    def lines(self, count):
        return "".join(f"user_{next(self.numbers)}_\n" for _ in range(count))

    def overwriting(self, who, change):
        before = words(files_in(self.folder).values())
        value = change()
        self.overwritten |= dict.fromkeys(before - words(files_in(self.folder).values()), who)
        return value

    # What agents and the user do.

    def job(self):
        follows = self.conversations and self.chance.random() < 0.5
        talk = self.chance.choice(self.conversations) if follows else Conversation(self.chance.random() < 0.5)
        arguments = (self.chance.random(), f"j{next(self.numbers)}", not talk.worktree)
        self.stack.agent("a", f"from meddler import meddle; meddle{arguments}")
        options = ["--from", talk.jobs[-1]] if follows else ["--worktree"] * talk.worktree
        done = self.overwriting(
            talk, lambda: self.cli("run", "Meddle", "-m", "a", "--json", *options, code=None)
        )
        job = json.loads(done.stdout)
        print("job", job["id"], *options, "-", job["answer"] or job["failure"])
        if job["changes"] is None and follows:  # Its earlier turns no longer fit the user's files.
            return
        assert job["state"] == "succeeded"
        talk.jobs.append(job["id"])
        talk.outputs |= words([job["answer"]])
        own = self.cli("diff", job["id"], "--stat", "--json", *["--turn"] * (not RELEASED)).stdout
        talk.pending |= talk.worktree and bool(json.loads(own)["changes"] or words([job["answer"]]))
        self.conversations += [] if follows else [talk]

    def user_edits(self):
        names = [name for name in sorted(files_in(self.folder)) if name.endswith(".txt")]
        path = self.folder / self.chance.choice(names)
        text = path.read_text()
        old = self.chance.choice(text.splitlines(keepends=True))
        print("the user replaces", old.strip(), "in", path.name)
        self.overwriting("user", lambda: path.write_text(text.replace(old, self.lines(1))))

    def user_uses_git(self):
        arguments = self.chance.choice(
            [["checkout", "."], ["commit", "--all", "--allow-empty", "-m", "Mine"]]
        )
        print("the user runs git", *arguments)
        git(self.folder, *arguments)

    # What depute does.

    def act(self):
        talk = self.chance.choice([*self.conversations, *self.conversations[-1:] * 2])
        job = self.chance.choice([*talk.jobs, talk.jobs[-1]])
        command = self.chance.choice([["apply"], ["apply"], ["revert"], ["revert", "--all"]])
        shown = self.diff(talk, job)
        outcome = self.attempt(*command, job)
        if not outcome:
            return
        self.check_files(outcome, listed_in(shown))
        self.check_lines(outcome, talk, command, shown)
        self.check_losses(outcome, command, [shown])
        if outcome.written and self.chance.random() < 0.25:
            self.undo(outcome, command[0], job)
        elif command == ["apply"]:
            talk.applied = True
            self.note_review(talk)

    def act_on_a_choice(self):
        """On several jobs at once, or some of their files, or with markers. It is then undone."""
        talks = self.chance.sample(
            self.conversations, min(self.chance.randint(1, 2), len(self.conversations))
        )
        jobs, diffs = [talk.jobs[-1] for talk in talks], [self.diff(talk, talk.jobs[-1]) for talk in talks]
        listed = set().union(*map(listed_in, diffs))
        path = self.chance.choice([None, None, ".", "src", *sorted(listed)])
        command = self.chance.choice([["apply"], ["apply", "--markers"], ["revert", "--all"]])
        outcome = self.attempt(*command, *jobs, *["--path", path] * bool(path))
        if not outcome:
            return
        chosen = chosen_by(path, diffs) if path not in (None, ".") else listed
        self.check_files(outcome, chosen)
        if not outcome.told["conflicts"]:
            self.check_losses(outcome, command, diffs)
            # Where two results meet in one file, the later may replace the lines of the earlier.
            for talk, shown in zip(talks, diffs, strict=True):
                others = set().union(*(listed_in(other) for other in diffs if other is not shown))
                if chosen >= listed_in(shown) and not others & listed_in(shown):
                    self.check_lines(outcome, talk, command, shown)
        if outcome.written:
            self.undo(outcome, command[0], *jobs)
        elif command[0] == "apply":
            for talk in talks:
                self.note_review(talk)

    def discard(self):
        pending = [talk for talk in self.conversations if talk.pending]
        talk = self.chance.choice(pending or self.conversations)
        before, shown = files_in(self.folder), self.diff(talk, talk.jobs[-1])
        done = self.cli("discard", talk.jobs[-1], code=None)
        print("discard", talk.jobs[-1], "- exit", done.returncode)
        assert files_in(self.folder) == before, "1: discard wrote files"
        assert self.diff(talk, talk.jobs[-1]) == shown, "3: a discarded result is beyond reach at once"
        if not done.returncode:
            talk.pending, talk.outputs = False, set()
            assert talk.jobs[-1] not in self.cli("list", "--pending").stdout

    def diff(self, talk, job):
        shown = json.loads(self.cli("diff", job, "--json").stdout)
        return shown | {"was_applied": not talk.worktree or talk.applied}

    def attempt(self, *arguments):
        """Run an action, which may be killed half way. `None` if it was killed or refused."""
        before, repository = files_in(self.folder), files_in(self.folder / ".git")
        kill_at = self.chance.choice([0, 0, 0, 1, 2])
        done = subprocess.run(
            [sys.executable, "-c", DOOMED, str(kill_at), *arguments, "--json"],
            env=self.stack.env | self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        print(*arguments, "- exit", done.returncode, done.stdout.strip(), done.stderr.strip()[-300:])
        assert "Traceback" not in done.stderr
        if done.returncode < 0:
            until(lambda: not (self.stack.home / "shadows/journal/pending").exists())
        after = files_in(self.folder)
        assert files_in(self.folder / ".git") == repository
        if done.returncode and not ("--markers" in arguments and done.stdout):
            assert after == before, "2: a refused action changed files"
            return None
        return Outcome(before, after, json.loads(done.stdout), on_purpose="--path" in arguments)

    def undo(self, outcome, verb, *jobs):
        print("undo")
        self.cli(verb, *jobs, "--undo")
        assert files_in(self.folder) == outcome.before, "3: undo did not bring everything back"

    def note_review(self, talk):
        if json.loads(self.cli("status", talk.jobs[-1], "--json").stdout)["review"] == "applied":
            talk.pending, talk.applied = False, True

    def check_files(self, outcome, allowed):
        assert outcome.written <= allowed, "1: files were written that the diff does not show"
        assert outcome.written == set(outcome.told["changed"]), "1: the report names other files"

    def check_lines(self, outcome, talk, command, shown):
        come, go = coming_and_going(command, shown)
        applies = command[0] == "apply"
        excused = {word for word, who in self.overwritten.items() if who is not talk or applies}
        # Only a file that the user has reworked since it was applied may stay as it is, and that is said.
        parts, kept = shown["patch"].split("diff --git "), outcome.told["kept"]
        spared = words(part for part in parts if any(f" b/{path}\n" in part for path in kept))
        spared = spared if applies and shown["was_applied"] else set()
        now = words(outcome.after.values())
        assert come - excused - spared <= now, "1: lines that the diff shows were not written"
        staying = words(outcome.after.get(path, "") for path in listed_in(shown))
        assert not (go - spared) & staying, "1: lines that the diff removes stay"

    def check_losses(self, outcome, command, diffs):
        lost = words(outcome.before.values()) - words(outcome.after.values())
        unasked = {word for word in lost if word.startswith("user")}
        if command[0] == "apply":
            unasked.difference_update(*(coming_and_going(command, shown)[1] for shown in diffs))
        assert not unasked or "--all" in command, "3: the user's lines were removed unasked"
        if not outcome.on_purpose:
            assert parted(outcome.after) <= parted(outcome.before), "3: files were parted from their history"
        self.displaced |= lost

    def gc(self):
        everything = self.chance.random() < 0.3
        kept = [talk for talk in self.conversations if talk.pending or not everything]
        before = [self.cli("diff", talk.jobs[-1]).stdout for talk in kept]
        print(
            "gc",
            "of everything" * everything,
            self.cli("gc", *["--older-than", "0"] * everything).stdout.strip(),
        )
        after = [self.cli("diff", talk.jobs[-1], code=None).stdout for talk in kept]
        assert after == before, "3: gc removed a result that is pending, or under a day old"
        if everything:  # The user has asked for the backups to go.
            self.conversations, self.displaced = kept, set()
        wanted = self.displaced.union(*(talk.outputs for talk in kept if talk.pending))
        within_reach = words_kept_in(self.stack.home) | words(files_in(self.folder).values())
        assert wanted <= within_reach, "3: gc removed the only copy of some lines"


def parted(files):
    return {
        path for path in files if path.endswith("README") and f"{os.path.dirname(path)}/.git" not in files
    }


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("release"))


def play(stack, seed, env):
    History(stack, seed, env).play()


def play_on_the_release(folder, seed, env):
    stack = Stack(folder)
    try:
        play(stack, seed, env)
    finally:
        stack.cli("down", env=env, code=None)
        stack.close()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_history(request, tmp_path, seed):
    if RELEASED:
        play_on_the_release(tmp_path, seed, request.getfixturevalue("release"))
    else:
        play(request.getfixturevalue("stack"), seed, {})
