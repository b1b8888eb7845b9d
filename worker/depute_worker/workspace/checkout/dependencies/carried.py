"""The ignored files that a checkout gets a private copy of."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from depute.errors import BadInput
from depute_worker.workspace.checkout.inventory import Inventory, marks_of, take_inventory
from depute_worker.workspace.checkout.start import Start
from depute_worker.workspace.paths import covers, inside, is_git_data, parents

#: The agent CLIs' project settings and instructions.
AGENT_FILES = frozenset(
    {
        *(".claude", ".codebuddy", ".codex", ".cursor", ".gemini", ".opencode", ".pi", ".qoder", ".qwen"),
        *(".kimi-code", ".qwenignore"),
        *("AGENTS.md", "AGENTS.local.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"),
        *("CODEBUDDY.md", "CODEBUDDY.local.md", "GEMINI.md", "QWEN.md", ".agents", ".mcp.json"),
        *(".cursorignore", ".cursorrules", ".geminiignore", "opencode.json", "opencode.jsonc"),
    }
)
#: What installers leave besides virtual environments, the last three of them beside a package's source.
_INSTALLED = re.compile(r"node_modules|\.yarn|\.pnp\..*|vendor|\.bundle|.*\.egg-info|.*\.so|_version\.py")
#: Other checkouts, and caches that remember the folder in which they were made.
_NOT_CARRIED = (".claude/worktrees", "node_modules/.cache", "node_modules/.vite")
INCLUDE_FILE = ".worktreeinclude"


class Carried:
    """Files and whole folders, each by its path in the checkout and with its place on the user's side."""

    def __init__(self, roots: Mapping[str, Path]) -> None:
        self.roots = {path: place for path, place in roots.items() if not any(map(roots.get, parents(path)))}

    def source_of(self, path: str) -> str:
        root = path if path in self.roots else next(above for above in parents(path) if above in self.roots)
        return f"{self.roots[root]}{path.removeprefix(root)}"

    def inventory(self) -> Inventory:
        found: Inventory = {}
        for path, place in self.roots.items():
            for mark in marks_of(place.parent, [place.name]).values():
                found[path] = mark
            if not place.is_symlink():
                found |= take_inventory(place, f"{path}/", _NOT_CARRIED)
        return found


def dependencies(start: Start) -> dict[str, Path]:
    """What the user has installed in the project. A symlink to such a folder is copied as the folder."""
    top = start.original.top
    found = []
    for path in start.ignored:
        above, _, name = path.rpartition("/")
        if name == "pyvenv.cfg" and above:  # It has a `.gitignore` of its own, so its parts are listed.
            found.append(above)
        elif _INSTALLED.fullmatch(name) or os.path.isfile(f"{top}/{path}/pyvenv.cfg"):
            found.append(path)
    return {path: (top / path).resolve() for path in found}


def settings_and_named(start: Start, globs: Sequence[str], env: Mapping[str, str]) -> dict[str, Path]:
    """The agents' files, what the user has named, and the files that are too large for a snapshot."""
    top, ignored = start.original.top, set(start.ignored)
    agents = [path for path in ignored if not AGENT_FILES.isdisjoint(path.split("/"))]
    named = {*_included(start), *_matching(start, globs)}
    # A variable that names a file, such as a key, will name the checkout's.
    named |= inside(top, (Path(value) for value in env.values() if os.path.isfile(value)))
    # A named folder may hold both files of the snapshot and ignored ones.
    wanted = [path for path in named if covers(ignored, path)] + [
        path for path in ignored if covers(named, path)
    ]
    private = {start.original.prefix + path for path in start.shadow.private}
    return {
        path: top / path
        for path in [*agents, *wanted, *start.unstored]
        if not (is_git_data(path) or path.endswith(_NOT_CARRIED))
        and not any(covers({path}, ours) or covers({ours}, path) for ours in private)
    }


def _included(start: Start) -> list[str]:
    patterns = start.original.source / INCLUDE_FILE
    if not patterns.is_file():
        return []
    with start.shadow.opened() as objects:
        git = objects.git.within(start.original.source)
        found = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}")
    return [start.original.prefix + path.removesuffix("/") for path in found]


def _matching(start: Start, globs: Iterable[str]) -> Iterator[str]:
    for glob in globs:
        pattern = PurePosixPath(glob)
        try:
            if pattern.is_absolute() or ".." in pattern.parts or not pattern.parts:
                raise ValueError("it must name files inside the workspace")
            matches = list(start.original.workspace.glob(glob))
        except ValueError as error:
            raise BadInput(
                f"Cannot copy {glob!r} into a worktree: {error}. Correct the pattern.",
                code="cannot_copy",
                pattern=glob,
                error=error,
            ) from error
        for match in matches:
            if match.parent.resolve() == match.parent:  # What lies behind a symlink is not in the workspace.
                yield match.relative_to(start.original.top).as_posix()
