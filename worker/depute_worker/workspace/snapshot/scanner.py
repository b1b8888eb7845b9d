"""Finding which files differ from a stored tree, in one `git status`.

The shadow's index is only a cache of file times for that tree, the *base*. Writing a large index costs
as much as a scan, so it is left to lag, and the few files that have drifted from it are read each time.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from depute.config.repository import read_git_file
from depute_worker.workspace.disk import read_json, write_json
from depute_worker.workspace.git.command import Git, WorkspaceError, join_fields, split_fields
from depute_worker.workspace.git.objects import EMPTY_TREE, REGULAR, UNBORN_HEAD, Objects
from depute_worker.workspace.paths import is_git_data, is_ignore_file

_STATUS = ("status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames")
_UNREADABLE_FOLDER = re.compile(r"^warning: could not open directory '(.*?)/?': [^'\n]*$", re.MULTILINE)

#: Git walks into a nested repository only if the index has an entry inside it. No such file exists.
_DOOR = ".depute-door"
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

#: Drift may grow to a few files, or to about one in 250, before catching up is the cheaper course.
_LEAST_DRIFT_FILES = 32
_INDEX_BYTES_PER_DRIFTED_FILE = 20_000


@dataclass
class Scan:
    #: Paths that are, or may be, not as in the base.
    drifted: set[str] = field(default_factory=set)
    #: Files and whole folders that are not in the base and match an ignore pattern.
    ignored: set[str] = field(default_factory=set)
    unreadable_folders: set[str] = field(default_factory=set)
    #: Folders that git has taken for repositories, now or earlier. Some hold no file that would show them.
    entered: set[str] = field(default_factory=set)

    @property
    def rules_drifted(self) -> bool:
        return any(map(is_ignore_file, self.drifted))


class Scanner:
    def __init__(self, objects: Objects, workspace: Path, patterns: str) -> None:
        self._objects = objects
        self._workspace = workspace
        self._git = objects.git.within(workspace)
        self._index = objects.index
        self._state = objects.folder / "base.json"
        self.base = EMPTY_TREE
        #: Names the ignore rules by which the base was chosen.
        self.rules = ""

        # The shadow's lock shows that no git is running, so this is a killed one's.
        self._index.with_suffix(".lock").unlink(missing_ok=True)
        if (state := read_json(self._state)) and self._index.exists():
            self.base, self.rules = state
        else:
            self._reset()
        exclude = objects.folder / "info" / "exclude"
        if read_git_file(exclude) != patterns:
            exclude.write_bytes(os.fsencode(patterns))

    @property
    def drift_allowance(self) -> int:
        size = self._index.stat().st_size if self._index.exists() else 0
        return max(_LEAST_DRIFT_FILES, size // _INDEX_BYTES_PER_DRIFTED_FILE)

    def scan(self) -> Scan:
        opened: set[str] = set()
        while True:
            scan, repositories = self._status()
            if repositories <= opened:
                return scan
            doors = (f"{REGULAR} {_EMPTY_BLOB}\t{folder}/{_DOOR}" for folder in repositories)
            self._git.run("update-index", "--replace", "-z", "--index-info", stdin=join_fields(doors))
            opened |= repositories

    def rebase(self, tree: str, rules: str = "") -> None:
        """Make this tree the base. Files that it shares with the last keep their cached times."""
        self._state.unlink(missing_ok=True)  # A crash before it is back costs the cache and no more.
        try:
            self._git.run("read-tree", "--reset", "-i", tree)
        except WorkspaceError:
            self._reset()
            self._git.run("read-tree", tree)
        self._objects.set_head(self._git.run("commit-tree", "-m", "base", tree).stdout)
        self.base = tree
        self.confirm(rules)

    def confirm(self, rules: str) -> None:
        """Note that the base is right for these ignore rules."""
        write_json(self._state, [self.base, rules])
        self.rules = rules

    def newly_ignored(self) -> set[str]:
        """Files of the base that an ignore pattern now matches."""
        return set(self._git.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))

    @contextmanager
    def under_base_rules(self, ignored: Collection[str]) -> Iterator[Git]:
        """Git in a folder that has nothing but the base's `.gitignore` files."""
        folder = self._objects.folder / "rules"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            # An ignore file that ignores itself is how caches and virtual environments ask to be left out.
            for path in filter(is_ignore_file, ignored):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(os.fsencode(read_git_file(self._workspace / path)))
            git = self._git.within(folder)
            files = git.run("ls-files", "-z", ":(glob)**/.gitignore").stdout
            git.run("checkout-index", "--force", "-z", "--stdin", stdin=files)
            yield git
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _status(self) -> tuple[Scan, set[str]]:
        """A scan, and the nested repositories that it stopped at."""
        try:
            status = self._git.run(*_STATUS)
        except WorkspaceError:
            self._index.unlink(missing_ok=True)  # It is not synced, so a power cut can damage it.
            self.rebase(self.base, self.rules)
            status = self._git.run(*_STATUS)
        scan = Scan(unreadable_folders=set(_UNREADABLE_FOLDER.findall(os.fsdecode(status.stderr))))
        if "." in scan.unreadable_folders:
            raise WorkspaceError(
                f"{self._workspace} cannot be read. Check its permissions.",
                code="workspace_unreadable",
                workspace=self._workspace,
            )
        repositories = set()
        for record in split_fields(status.stdout):
            code, path = record[:2], record[3:].removesuffix("/")
            if code == "!!":
                scan.ignored.add(path)
            elif path.endswith(_DOOR):
                scan.entered.add(os.path.dirname(path))
            else:
                scan.drifted.add(path)
                replaced_a_file = code[1] in "DT" and os.path.lexists(self._workspace / path / ".git")
                if (record.endswith("/") or replaced_a_file) and not is_git_data(path):
                    repositories.add(path)
        return scan, repositories

    def _reset(self) -> None:
        self._index.unlink(missing_ok=True)
        self._objects.set_head(UNBORN_HEAD)


def base_objects(objects: Objects) -> list[str]:
    """What the index needs to be kept."""
    head = (objects.folder / "HEAD").read_bytes()
    return [] if head == UNBORN_HEAD else [head.decode().strip()]
