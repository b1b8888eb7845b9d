"""A repository to land on, with an agent that does what its task's `$` lines say."""

import shlex
import subprocess

from tests.fakes.forge import REPOSITORY

AGENT = """
import pathlib
mend = pathlib.Path({mend!r}).read_text() if "could not be taken as it was" in prompt else None
for line in [mend] if mend is not None else [line[2:] for line in prompt.splitlines() if line[:2] == "$ "]:
    shell(line + " >&2")
ok()
"""
#: Keeps both sides of each conflict.
KEEP_BOTH = "git grep -l '^<<<<<<<' | xargs -r sed -i '/^<<<<<<<\\|^=======\\|^>>>>>>>/d'"
LINES = "".join(f"line {number}\n" for number in range(1, 21))


class Project:
    def __init__(self, stack):
        self.stack, self.client, self.folder = stack, stack.client, stack.workspace
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Owner")
        self.git("config", "user.email", "owner@example.invalid")
        self.commit({"CHANGELOG.md": "# Changes\n", "app.txt": LINES, ".gitignore": "*.log\n"}, "Start")
        self._mend = stack.scratch / "mend.sh"
        self.mends_by(KEEP_BOTH)
        stack.agent("agent", AGENT.format(mend=str(self._mend)))

    def git(self, *arguments, folder=None):
        done = subprocess.run(
            ["git", *arguments], cwd=folder or self.folder, env=self.stack.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def commit(self, files, message="By hand"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "--no-verify", "-m", message, "--", *files)
        return self.tip()

    def hook(self, name, script, folder=".git/hooks"):
        self.write({f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
        (self.folder / folder / name).chmod(0o755)

    def mends_by(self, command):
        self._mend.write_text(f"({command})")

    def submit(self, title, command, **options):
        place = {} if options.keys() & {"land", "pr", "from_"} else {"worktree": True}
        return self.stack.submit(f"{title}\n$ ({command})", **place | options)

    def run(self, title, command, **options):
        return self.stack.wait(self.submit(title, command, **options))

    def after_gate(self, command, gate):
        """The command, once the test has touched the gate."""
        return f"until [ -e {shlex.quote(str(gate))} ]; do sleep 0.02; done; {command}"

    def tip(self, branch="main"):
        return self.git("rev-parse", branch)

    def subjects(self, branch="main"):
        """Oldest first, without the first commit."""
        return self.git("log", "--reverse", "--format=%s", branch).split("\n")[1:]

    def show(self, name, branch="main"):
        return self.git("show", f"{branch}:{name}") + "\n"

    def status(self, folder=None):
        return self.git("status", "--porcelain", folder=folder).splitlines()

    def get(self, job):
        return self.client.get(job.id)

    def add_remote(self):
        """A local bare repository that `gh` takes for one on the mock forge."""
        remote = self.stack.scratch / "remote.git"
        self.git("init", "-q", "--bare", remote)
        self.git("remote", "add", "origin", f"{REPOSITORY}.git")
        self.git("remote", "set-url", "--push", "origin", remote)
        self.git("push", "-q", "origin", "main")
        return remote
