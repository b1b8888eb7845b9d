"""The user's files as a conversation found them, pinned so that its checkout can be made again."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from depute_worker.workspace.git.objects import FOLDER, Entry, Objects
from depute_worker.workspace.git.repository import Repository, top_of
from depute_worker.workspace.paths import prefix_of
from depute_worker.workspace.snapshot.ignores import belongs_to
from depute_worker.workspace.snapshot.records import Baseline
from depute_worker.workspace.snapshot.rewind import rewound
from depute_worker.workspace.snapshot.shadow import Shadow


@dataclass(frozen=True)
class Original:
    """What a checkout is a copy of."""

    workspace: Path
    #: The checkout stands for this folder, so that a patch made in either fits the other.
    top: Path
    repository: Repository | None

    @classmethod
    def of(cls, workspace: Path) -> Self:
        workspace = workspace.resolve()
        repository = Repository.around(workspace)
        belongs = repository and belongs_to(repository, workspace)
        return cls(workspace, top_of(workspace), repository if belongs else None)

    @property
    def source(self) -> Path:
        """The part of the top that is copied."""
        return self.top if self.repository else self.workspace

    @cached_property
    def prefix(self) -> str:
        """What turns a path in the source into one in the checkout."""
        return prefix_of(self.source, self.top)

    @property
    def subfolder(self) -> str:
        return self.workspace.relative_to(self.top).as_posix()


class Editor(NamedTuple):
    """A job that is editing in place."""

    job: str
    workspace: Path


#: Finds those that are now at work in a checkout's original.
Editors = Callable[[Original], Sequence[Editor]]


@dataclass(frozen=True)
class Start:
    """Its paths count from the checkout's top."""

    original: Original
    shadow: Shadow
    baseline: Baseline
    #: The content of the repository's `HEAD` file, which names the branch.
    head_file: str

    @classmethod
    def now(
        cls, root: Path, original: Original, name: str, progress: Callable[[str], None], editors: Editors
    ) -> Self:
        """Take a snapshot, and keep it under `name` until the shadow is told to forget that."""
        shadow = Shadow(root, original.source)
        shadow.forget(name)
        at_work = list(editors(original))  # One may end during the snapshot, and another begin.
        shadow.begin(name, progress)
        head_file = original.repository.head_file() if original.repository else ""
        start = cls(original, shadow, shadow.baseline(name), head_file)
        at_work += editors(original)
        for editor in reversed(dict.fromkeys(at_work)):
            start = start._before(editor)
        if at_work:
            shadow.records.save(name, start.baseline)
        return start

    def _before(self, editor: Editor) -> Self:
        """With the editor's folder, and its branch, as that job found them."""
        theirs = Shadow(self.shadow.root, editor.workspace)
        earlier = theirs.records.baseline(editor.job)
        if not earlier:
            return self
        baseline, head_file = rewound(self.shadow, self.baseline, theirs, earlier), self.head_file
        if earlier.refs and self.original.repository == Repository.around(editor.workspace):
            baseline, head_file = replace(baseline, head=earlier.head), earlier.refs.head_file
        return replace(self, baseline=baseline, head_file=head_file)

    @classmethod
    def pinned(cls, root: Path, original: Original, name: str, head_file: str) -> Self | None:
        shadow = Shadow(root, original.source)
        baseline = shadow.records.baseline(name)
        return cls(original, shadow, baseline, head_file) if baseline else None

    @property
    def ignored(self) -> list[str]:
        return self._placed(set(self.baseline.ignored) - self.shadow.private)

    @property
    def unstored(self) -> list[str]:
        """Files that a snapshot cannot hold, such as large ones."""
        return self._placed(self.baseline.skipped)

    def permissions_of(self, path: str, mode: str) -> int | None:
        return self.baseline.permissions_of(path.removeprefix(self.original.prefix), mode)

    def folder_permissions(self, path: str) -> int | None:
        return self.permissions_of(path, FOLDER)

    def changed_since(self, objects: Objects, tree: str, permissions: dict[str, int]) -> list[str]:
        """The files in which it differs from an earlier start."""
        unlike = {path for path, _ in permissions.items() ^ self.baseline.permissions.items()}
        return self._placed(unlike.union(objects.compare(tree, self.baseline.tree)))

    def files(self, objects: Objects, wanted: Collection[str] | None) -> Iterator[tuple[str, Entry]]:
        """Those of the wanted paths that are its files, or with `None` all its files."""
        prefix = self.original.prefix
        if wanted is not None and not wanted:
            return
        names = [path.removeprefix(prefix) for path in wanted or ()]
        for path, entry in objects.entries(self.baseline.tree, names).items():
            if entry.mode != FOLDER and (wanted is None or prefix + path in wanted):
                yield prefix + path, entry

    def _placed(self, paths: Collection[str]) -> list[str]:
        prefix = self.original.prefix
        return sorted(prefix + path for path in paths)
