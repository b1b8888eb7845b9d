"""A workspace, a data folder and the few moves that every test makes."""

import os
import subprocess
import sys
import time
from pathlib import Path

from depute_worker.workspace import Destination, Pool, Result, Shadow, TurnRecord, record_turn
from depute_worker.workspace.checkout import build

IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
TEN_LINES = "".join(f"line {number}\n" for number in range(10))


def git(folder, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(["git", *IDENTITY, *map(str, arguments)], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def write(folder, files):
    """Text or bytes make a file, a `Path` a symlink, and `None` deletes."""
    for name, content in files.items():
        path = folder / name
        if content is None or isinstance(content, Path) or path.is_symlink():
            path.unlink(missing_ok=True)
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def state(folder):
    """Every file's bytes and executable bit, and every symlink's target, outside `.git`."""
    found = {}
    for above, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(above, name) for name in [*folders, *files] if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(folder))] = os.readlink(path)
            elif path.is_file():
                found[str(path.relative_to(folder))] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return found


def summary(evidence):
    return {change.path: change.operation for change in evidence.changes}


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def python(code, *arguments):
    prelude = "import os, sys\nfrom pathlib import Path\nfrom depute_worker.workspace import *\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code, *map(str, arguments)])


class Scene:
    def __init__(self, folder):
        self.folder = folder
        self.workspace = folder / "workspace"
        self.workspace.mkdir()
        self.root = folder / "data" / "shadows"
        self.runs = folder / "data" / "runs"
        self.backup = folder / "data" / "backup"
        self.destination = folder / "data" / "checkouts" / "one"

    def write(self, files):
        write(self.workspace, files)

    def git(self, *arguments):
        return git(self.workspace, *arguments)

    def commit(self, files):
        if not (self.workspace / ".git").exists():
            self.git("init", "--quiet", "--template=", "--initial-branch=main")
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--quiet", "-m", "work")

    def shadow(self, folder=None):
        return Shadow(self.root, folder or self.workspace)

    def begin(self, job="job", folder=None):
        self.shadow(folder).begin(job, print)

    def measure(self, job="job", folder=None, named=(), check=None):
        private = bool(folder) and self.destination in (folder, *folder.parents)
        return record_turn(self.shadow(folder), job, self.runs / job, named, private=private, check=check)

    def run(self, files, job="job", folder=None, named=()):
        """A whole job that writes these files."""
        self.begin(job, folder)
        write(folder or self.workspace, files)
        return self.measure(job, folder, named)

    @property
    def pool(self):
        return Pool(self.root.parent)

    def checkout(self, folder=None, name=None, free=False, **options):
        """At `destination`, unless it is named. With `free`, it may take over any other checkout."""
        checkout = self.pool.checkout(name or self.destination.name)
        spec = build.CheckoutSpec(workspace=folder or self.workspace, env=os.environ, **options)
        with checkout.locked():
            made = build.fill(checkout, spec, lambda name: time.time_ns() if free else None)
            if made.setup_due:
                subprocess.run(spec.setup, shell=True, cwd=checkout.folder / made.subfolder, check=True)
            build.finish(checkout, made, spec, runs_code=False)
        return checkout.folder / made.subfolder

    def next_checkout(self, folder=None, **options):
        """For another conversation, once the last has ended."""
        self.destination = self.destination.with_name(f"{self.destination.name}+")
        return self.checkout(folder, free=True, **options)

    def result(self, *jobs, applied=()):
        turns = (TurnRecord.read(self.runs / job) for job in jobs or ["job"])
        return Result([turn for turn in turns if turn], applied)

    @property
    def target(self):
        return Destination(self.workspace, root=self.root, shelves=[self.backup])

    def apply(self, *jobs, paths=(), applied=(), markers=False):
        return self.target.apply([self.result(*jobs, applied=applied)], paths, markers=markers)

    def revert(self, *jobs, paths=()):
        return self.target.revert([self.result(*jobs)], paths)

    def undo(self):
        return self.target.undo()
