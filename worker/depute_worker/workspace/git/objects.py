"""A shadow's git objects: writing, reading and comparing trees. Nothing here looks at the workspace."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from depute_worker.workspace.disk import write_synced
from depute_worker.workspace.git.command import Git, WorkspaceError

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
REGULAR, EXECUTABLE, SYMLINK, FOLDER = "100644", "100755", "120000", "040000"
UNBORN_HEAD = b"ref: refs/heads/none\n"

#: Each snapshot that found something new adds a pack, and every git command opens them all.
_MOST_PACKS = 40
_MOST_PATHS_AS_ARGUMENTS = 100

_CONFIG = """\
[core]
repositoryFormatVersion = 0
ignoreCase = {ignore_case}
protectNTFS = false
protectHFS = false
compression = 1
fsync = objects,pack-metadata
fsyncMethod = fsync
[fastimport]
unpackLimit = 0
[pack]
window = 0
[user]
name = depute
email = depute@localhost
"""
#: Outranks every `.gitattributes`, so bytes are compared as they are on disk.
_ATTRIBUTES = b"* -text -filter -ident !eol !working-tree-encoding !diff\n"


class Entry(NamedTuple):
    """What a tree holds at a path."""

    mode: str
    oid: str


class Difference(NamedTuple):
    old: Entry | None
    new: Entry | None


class Objects:
    """Valid for as long as its shadow is locked."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder = folder
        self.git = Git(folder, {"GIT_DIR": str(folder)}, (lock,))
        self.index = folder / "index"
        #: For comparing trees. Git would load the index first, which takes longer than a small comparison.
        self.git_without_index = self.git.having(GIT_INDEX_FILE=folder / "no-index")
        self._packs = folder / "objects" / "pack"
        self._last_write = folder / "last-write"

    def create(self, *, ignore_case: bool) -> None:
        """Lay the repository out, unless that is done. `git init` would bring templates and a process."""
        if (self.folder / "HEAD").exists():
            return
        for name in ("objects/pack", "refs", "info", "jobs"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        write_synced(self.folder / "config", _CONFIG.format(ignore_case=ignore_case).encode())
        write_synced(self.folder / "info" / "attributes", _ATTRIBUTES)
        self.set_head(UNBORN_HEAD)

    def set_head(self, content: bytes) -> None:
        write_synced(self.folder / "HEAD.draft", content)
        (self.folder / "HEAD.draft").replace(self.folder / "HEAD")

    def share(self, store: Path) -> None:
        """Take another repository's objects without copying them."""
        for index in link_objects(store, self.folder / "objects"):
            # The mark keeps git from repacking it, which would copy it.
            (self._packs / index.name).with_suffix(".keep").write_bytes(os.fsencode(index))

    def write_tree(self, base: str, edits: Iterable[bytes]) -> str:
        """Store `base` with edits made by `put`, `link` and `remove`. Takes no index and runs no filter."""
        opening = [b"commit refs/draft\ncommitter depute <> 0 +0000\ndata 0\n"]
        if base != EMPTY_TREE:
            opening.append(link("", Entry(FOLDER, base)))
        closing = [b'ls ""\n\nreset refs/draft\n\ndone\n']  # The reset leaves no ref, and so no ref lock.
        self._drop_import_marks()
        answer = self.git.feed(
            "fast-import", "--quiet", "--done", "--depth=0", chunks=chain(opening, edits, closing)
        )
        kinds = Counter(name.rpartition(".")[2] for name in os.listdir(self._packs))
        if kinds["pack"] - kinds["keep"] > _MOST_PACKS:
            self.git.run("repack", "-d", "-n", "--quiet", "--geometric=2")
        return EMPTY_TREE if answer.startswith("missing") else answer.split()[2]

    def _drop_import_marks(self) -> None:
        """An import marks its pack while it stores it, and refuses if one that died has left that mark."""
        for mark in self._packs.glob("*.keep"):
            if mark.read_bytes() in (b"", b"fast-import"):
                mark.unlink()

    def write_small_tree(self, base: str, edits: Iterable[bytes]) -> str:
        """The same for edits that fit in memory, but without a process when they are the last call's."""
        stream = b"".join(edits)
        if not stream:
            return base
        key = hashlib.sha256(base.encode() + stream).hexdigest().encode()
        with suppress(FileNotFoundError):
            known, _, tree = self._last_write.read_bytes().partition(b" ")
            if known == key and len(tree) == len(EMPTY_TREE):
                return tree.decode()
        written = self.write_tree(base, [stream])
        self._last_write.unlink(missing_ok=True)  # Truncating makes ext4 flush.
        self._last_write.write_bytes(key + b" " + written.encode())
        return written

    def entries(self, tree: str, wanted: Collection[str] = ()) -> dict[str, Entry]:
        """Every file and folder of a tree. Given a few paths, it may leave the others out."""
        paths = wanted if len(wanted) <= _MOST_PATHS_AS_ARGUMENTS else ()
        git = self.git.having(GIT_LITERAL_PATHSPECS="1")
        found = {}
        for record in git.fields("ls-tree", "-r", "-t", "-z", tree, "--", *paths):
            header, _, path = record.partition("\t")
            mode, _, oid = header.split()
            found[path] = Entry(mode, oid)
        return found

    def compare(self, old: str, new: str) -> dict[str, Difference]:
        if old == new:
            return {}
        fields = self.git_without_index.fields("diff-tree", "-r", "-z", "--no-renames", old, new)
        found = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, status = header.removeprefix(":").split()
            found[path] = Difference(
                None if status == "A" else Entry(old_mode, old_oid),
                None if status == "D" else Entry(new_mode, new_oid),
            )
        return found

    def each_content(self, oids: Collection[str]) -> Iterator[bytes]:
        return each_content(self.git, oids)

    def keep_only(self, roots: Collection[str]) -> None:
        """Drop every object that these do not lead to, and whatever killed commands left."""
        self._last_write.unlink(missing_ok=True)
        kept = set()
        for mark in self._packs.glob("*.keep"):
            if self._is_shared(mark):
                kept.add(mark.stem)
            else:
                mark.unlink()
        packing = ("pack-objects", "--quiet", "--revs", "--honor-pack-keep", self._packs / "pack")
        kept.add(f"pack-{self.git.line(*packing, stdin=_lines(roots))}")
        # Indexes go first: one without its pack would promise objects that are gone.
        for file in sorted(self._packs.iterdir(), key=lambda file: file.suffix != ".idx"):
            if file.stem not in kept:
                file.unlink()
        for loose in self.folder.glob("objects/??"):
            shutil.rmtree(loose)
        for report in self.folder.glob("fast_import_crash_*"):
            report.unlink()

    def _is_shared(self, mark: Path) -> bool:
        """Whether the repository that a pack came from still has it, so that it takes no space here."""
        origin = Path(os.fsdecode(mark.read_bytes()))
        return origin.is_file() and mark.with_suffix(".pack").exists()


def each_content(git: Git, oids: Collection[str]) -> Iterator[bytes]:
    """One at a time, so that all of them need not fit in memory."""
    commands = _lines([*(f"contents {oid}" for oid in oids), "flush"])
    with git.reading("cat-file", "--batch-command", "--buffer", stdin=commands) as output:
        for oid in oids:
            size = output.readline().rstrip().rpartition(b" ")[2]
            content = output.read(int(size)) if size.isdigit() else b""
            if not size.isdigit() or not output.readline():
                raise WorkspaceError(
                    f"The repository in {git.folder} has lost object {oid}.",
                    code="object_lost",
                    folder=git.folder,
                    oid=oid,
                )
            yield content


def link_objects(origin: Path, store: Path) -> list[Path]:
    """Hard-link a repository's objects, which git never edits, and return the indexes of its packs.

    Loose objects go first, because a `git gc` that runs meanwhile moves them into packs.
    """
    for folder in (name for name in os.listdir(origin) if len(name) == 2):
        with suppress(FileExistsError):
            os.mkdir(f"{store}/{folder}")
        for name in set(os.listdir(f"{origin}/{folder}")).difference(os.listdir(f"{store}/{folder}")):
            with suppress(FileNotFoundError):
                os.link(f"{origin}/{folder}/{name}", f"{store}/{folder}/{name}")
    indexes = list(origin.glob("pack/pack-*.idx"))
    for file in (file for index in indexes for file in (index.with_suffix(".pack"), index)):
        with suppress(FileExistsError):
            os.link(file, store / "pack" / file.name)
    return indexes


def put(path: str, mode: str, data: bytes) -> Iterator[bytes]:
    yield b"M %s inline %s\ndata %d\n" % (mode.encode(), _quoted(path), len(data))
    yield data


def link(path: str, entry: Entry) -> bytes:
    return b"M %s %s %s\n" % (entry.mode.encode(), entry.oid.encode(), _quoted(path))


def remove(path: str) -> bytes:
    return b"D %s\n" % _quoted(path)


def _quoted(path: str) -> bytes:
    return b'"%s"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()
