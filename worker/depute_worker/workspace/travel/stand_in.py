"""A repository that stands in for a folder of another machine, so that checkouts can be made of it.

It keeps every object that it was ever sent, and holds one job's files at a time.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from depute.config.repository import read_git_file
from depute.formats.files import write_whole
from depute.formats.locks import locked_folder
from depute_worker.workspace.disk import explained, remove_tree
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.git.objects import Objects

#: The only git settings that travel. Many others name programs.
SETTINGS = ("user.name", "user.email", "core.autocrlf", "core.eol")


@dataclass(frozen=True)
class StandIn:
    folder: Path

    @property
    def top(self) -> Path:
        return self.folder / "files"

    @property
    def users(self) -> Path:
        """Has an empty file for each conversation that began from it."""
        return self.folder / "objects.git" / "jobs"

    @contextmanager
    def locked(self) -> Iterator[Objects]:
        with explained(f"unpack into {self.folder}"), locked_folder(self.folder) as lock:
            objects = Objects(self.users.parent, lock)
            objects.create(ignore_case=False)
            yield objects

    def hold(
        self, objects: Objects, commit: str | None, branch: str | None, tree: str, settings: Mapping[str, str]
    ) -> None:
        """Have the tree's files, byte for byte, as uncommitted work on the commit."""
        held, wanted = self.folder / "held", ascii([commit, branch, tree, settings])
        if read_git_file(held) == wanted:
            return
        held.unlink(missing_ok=True)
        remove_tree(self.top / ".git")
        self.top.mkdir(exist_ok=True)
        objects.index.with_suffix(".lock").unlink(missing_ok=True)
        # Git itself refuses a path that leads outside or into `.git`.
        raw = objects.git.within(self.top)
        raw.run("-c", "core.protectHFS=true", "read-tree", "--reset", "-u", tree)
        raw.run("clean", "--quiet", "-ffdx")

        git, own = Git(self.top), self.top / ".git"
        layout = ("--template=", "--object-format=sha1", f"--initial-branch={branch or 'main'}")
        git.run("init", "--quiet", *layout)
        write_whole(own / "objects/info/alternates", b"../../../objects.git/objects\n", durable=False)
        shutil.copy2(objects.index, own / "index")  # So all that was sent is tracked, whatever ignores it.
        for name in settings.keys() & SETTINGS:
            git.run("config", "--", name, settings[name])
        if commit:
            shallow = {commit, *read_git_file(objects.folder / "shallow").split()}
            for folder in (objects.folder, own):
                write_whole(folder / "shallow", "".join(f"{each}\n" for each in sorted(shallow)).encode())
            git.run("update-ref", *([] if branch else ["--no-deref"]), "HEAD", commit)
        write_whole(held, wanted.encode())


def has_all(objects: Objects, tips: Iterable[str]) -> bool:
    trees = [f"{tip}^{{tree}}" for tip in tips]
    return not objects.git.run(
        "rev-list", "--objects", "--quiet", *trees, "--", accept=ANY_EXIT_CODE
    ).returncode


def unpack(objects: Objects, pieces: Iterable[bytes]) -> None:
    objects.git.feed("-c", "core.fsync=pack,pack-metadata", "index-pack", "--stdin", chunks=pieces)
