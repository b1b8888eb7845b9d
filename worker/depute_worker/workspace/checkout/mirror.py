"""Making a checkout hold what it should and nothing else, by rewriting only what differs."""

import os
import time
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from depute_worker.workspace.checkout.contents import Contents
from depute_worker.workspace.checkout.dependencies.carried import Carried
from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.checkout.git_data import GitData
from depute_worker.workspace.checkout.inventory import Inventory, differences, is_folder, note
from depute_worker.workspace.checkout.placing import Placer
from depute_worker.workspace.checkout.start import Start
from depute_worker.workspace.disk import remove_tree
from depute_worker.workspace.git.command import WorkspaceError
from depute_worker.workspace.git.objects import EXECUTABLE, SYMLINK, Entry
from depute_worker.workspace.paths import among, folders_above, parents

#: Git reads a file again on every scan while it is as young as the index.
_SETTLED_NS = 3 * 10**9


class Mirror:
    """What one checkout should hold."""

    def __init__(self, folder: Path, start: Start, carried: Carried, git: GitData, moves: Relocation) -> None:
        self._folder = folder
        self._start = start
        self._carried = carried
        self.git = git
        self._relocation = moves
        self._all_files: dict[str, Entry] | None = None
        self._originals = carried.inventory()
        generated = git.files | {path: ascii(listed).encode() for path, listed in git.indexes.items()}
        self._extras = self._originals | {
            path: zlib.crc32(data) << 32 | zlib.adler32(data) for path, data in generated.items()
        }

    def bring(self, contents: Contents, now: Inventory, unwanted: Iterable[str] = ()) -> set[str]:
        """`now` is what the folder holds. Updates `contents`, and returns the paths that it touched."""
        outdated = self._outdated(contents)
        stale = {*differences(contents.inventory, now), *contents.laid, *contents.relocated, *unwanted}
        stale = self._clear(now.keys() if outdated is None else stale | outdated, now) | stale
        stale |= self._extras.keys() if outdated is None else outdated
        self._prune(outdated or (), contents)

        placer = Placer(
            self._start.original.top, self._folder, self._relocation, self._start.folder_permissions
        )
        stale.update(self._write_snapshot(placer, None if outdated is None else stale))
        for path in sorted(stale.intersection(self.git.files)):
            placer.write(path, self.git.files[path], 0o644)
        for path in sorted(stale.intersection(self._originals)):
            placer.copy(self._carried.source_of(path), path)
        folders = [*self.git.folders, self._start.original.subfolder]
        for path in folders:
            with suppress(NotADirectoryError):
                placer.folder(path.removesuffix("."))

        baseline = self._start.baseline
        contents.tree, contents.extras, contents.laid = baseline.tree, self._extras, []
        contents.usual_permissions, contents.permissions = baseline.usual_permissions, baseline.permissions
        contents.relocated = sorted(placer.relocated)
        contents.inventory = now
        note(now, self._folder, [*stale, *(path for path in folders if path != ".")])
        return stale

    def unaltered_files(self, contents: Contents) -> dict[str, Entry]:
        """The files that `bring` has left exactly as the snapshot has them."""
        altered = {*contents.relocated, *(contents.setup.made if contents.setup else ())}
        if self._all_files is None:
            with self._start.shadow.opened() as objects:
                self._all_files = dict(self._start.files(objects, None))
        return {path: entry for path, entry in self._all_files.items() if path not in altered}

    def _outdated(self, contents: Contents) -> set[str] | None:
        """The paths whose originals have changed, or `None` where all must be written."""
        baseline, before = self._start.baseline, contents.usual_permissions
        if not contents.tree or any(
            before.get(m, bits) != bits for m, bits in baseline.usual_permissions.items()
        ):
            return None
        with self._start.shadow.opened() as objects:
            try:
                changed = self._start.changed_since(objects, contents.tree, contents.permissions)
            except WorkspaceError:  # The old snapshot has been pruned.
                return None
        return differences(contents.extras, self._extras).union(changed)

    def _clear(self, paths: Collection[str], now: Inventory) -> set[str]:
        """Remove those that are there. Only the inventory can say, as a path may lead through a symlink."""
        present = {path for path in paths if path in now}
        folders = {path for path in present if is_folder(now[path])}
        for path in present:
            if folders.isdisjoint(parents(path)):
                place = self._folder / path
                if not os.access(place.parent, os.W_OK):  # The set-up command may have made it read-only.
                    place.parent.chmod(0o755)
                (remove_tree if path in folders else os.unlink)(place)
        return present | among(now, folders) if folders else present

    def _prune(self, paths: Iterable[str], contents: Contents) -> None:
        """As in git, a folder goes with its last file."""
        wanted = self._extras.keys() | (contents.setup.made if contents.setup else ())
        for folder in sorted(folders_above(paths) - wanted, reverse=True):
            place = self._folder / folder
            with suppress(OSError):
                if place.resolve() == place:
                    place.rmdir()

    def _write_snapshot(self, placer: Placer, wanted: set[str] | None) -> list[str]:
        # Only a new folder gets old times: a tool may know a file of the last job by its time and size.
        modified_ns = time.time_ns() - _SETTLED_NS if wanted is None else None
        candidates = wanted and {path for path in wanted if path not in self.git.files}
        with self._start.shadow.opened() as objects:
            files = dict(self._start.files(objects, candidates))
            stored = objects.each_content([entry.oid for entry in files.values()]) if files else ()
            for (path, entry), data in zip(files.items(), stored, strict=True):
                if entry.mode == SYMLINK:
                    placer.link(path, os.fsdecode(data), f"{self._start.original.top}/{path}")
                else:
                    usual = 0o755 if entry.mode == EXECUTABLE else 0o644
                    placer.write_measured(
                        path, data, self._start.permissions_of(path, entry.mode) or usual, modified_ns
                    )
        if wanted is None:
            self._all_files = files
        return list(files)
