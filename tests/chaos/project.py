"""The user's repository, and a folder beside it that no job has any business in."""

import io
import subprocess
import tarfile
from dataclasses import dataclass

from tests.chaos.cast.craft import LITTER, SHARED
from tests.chaos.mix import BRANCHES

NOTES = "notes.txt"
FIRST_FILES = {
    ".gitignore": f"{LITTER}/\n*.log\n",
    NOTES: "# Notes\n",
    # Agents write above the filler, and the user below it.
    SHARED: "# Shared\n" + "".join(f"Filler {number}.\n" for number in range(8)),
}
BYSTANDER_FILES = {"letter.txt": "Not for any job.\n"}


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    subject: str
    #: The job ids in its trailers.
    lands: list[str]
    reverts: list[str]


class Project:
    def __init__(self, folder, bystander, env):
        self.folder, self.bystander, self._env = folder, bystander, env
        for place, files in ((folder, FIRST_FILES), (bystander, BYSTANDER_FILES)):
            place.mkdir()
            for name, text in files.items():
                (place / name).write_text(text)
        self.git("init", "-q", "-b", BRANCHES[0])
        self.git("config", "user.name", "Owner")
        self.git("config", "user.email", "owner@example.invalid")
        self.git("config", "maintenance.auto", "false")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")

    def run_git(self, *args):
        return subprocess.run(["git", *args], cwd=self.folder, env=self._env, capture_output=True, text=True)

    def git(self, *args):
        done = self.run_git(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()

    def history(self, *which):
        """The commits that `git log` selects, or those of all branches. The first one comes last."""
        trailers = [f"%(trailers:key=Depute-{key},valueonly,separator= )" for key in ("Job", "Reverts")]
        form = f"--format=%H|%P|%s|{'|'.join(trailers)}"
        log = self.git("log", "--topo-order", form, *which or ["--branches"])
        rows = (line.split("|") for line in log.splitlines())
        return [Commit(*heading, lands.split(), reverts.split()) for *heading, lands, reverts in rows]

    def files_at(self, revision):
        with tarfile.open(fileobj=io.BytesIO(self.git("archive", revision).encode())) as tar:
            return {each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()}
