"""What a conversation has installed or removed by hand.

Packages are in no result, yet a later check must meet the same ones. So they are put away when the checkout's
folder passes on, and go to each checkout that is made for the conversation, or on top of its result.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.checkout.inventory import Inventory, differences, is_folder, take_inventory
from depute_worker.workspace.checkout.placing import Placer
from depute_worker.workspace.disk import read_json, remove_tree, write_json
from depute_worker.workspace.paths import covers, folders_above, parents

_INDEX, _FILES = "changed.json", "files"
#: What merely running the packages writes among them.
_CACHES = ("/__pycache__/", "/node_modules/.cache/", "/node_modules/.vite/", "/node_modules/.vite-temp/")


@dataclass(frozen=True)
class PackageChanges:
    #: Holds the new files. They may name `location`, which is the checkout in which they were installed.
    folder: Path
    location: Path
    #: The files and whole folders that were added, replaced or removed.
    paths: list[str]

    @classmethod
    def in_checkout(cls, folder: Path, ready: Inventory, now: Inventory | None) -> "PackageChanges":
        """`now` is what the folder holds, if the caller has looked."""
        if now is None:
            now = take_inventory(folder, known=ready)
            for place in _outermost(_package_folders(now)):  # There, edits in place count too.
                now |= take_inventory(folder / place, f"{place}/")
        return cls(folder, folder, _among_packages(folder, differences(ready, now)))

    @classmethod
    def on_shelf(cls, shelf: Path, location: Path) -> "PackageChanges":
        return cls(shelf / _FILES, location, read_json(shelf / _INDEX) or [])

    def put_away(self, shelf: Path) -> None:
        """The index is written last, so a crash leaves nothing that passes for whole."""
        clear_shelf(shelf)
        if self.paths:
            (shelf / _FILES).mkdir(parents=True)
            self._copy_to(shelf / _FILES, Relocation({}))
            write_json(shelf / _INDEX, self.paths)

    def bring_to(self, checkout: Path) -> None:
        for place in (checkout / path for path in self.paths):
            if place.parent.resolve() != place.parent:  # No job's link may lead a removal elsewhere.
                continue
            if place.is_dir():
                remove_tree(place)
            elif os.path.lexists(place):
                place.unlink()
        self._copy_to(checkout, Relocation({str(self.location): str(checkout)}))

    def _copy_to(self, target: Path, relocation: Relocation) -> None:
        placer = Placer(self.folder, target, relocation)
        for path in self.paths:
            place = self.folder / path
            below = {} if place.is_symlink() else take_inventory(place, f"{path}/")
            for each in [path, *sorted(below)]:
                placer.copy(f"{self.folder}/{each}", each)


def clear_shelf(shelf: Path) -> None:
    (shelf / _INDEX).unlink(missing_ok=True)
    remove_tree(shelf)


def _among_packages(folder: Path, changed: set[str]) -> list[str]:
    """A folder stands for all that is in it."""
    venvs = {place for place in folders_above(changed) if (folder / place / "pyvenv.cfg").is_file()}
    packages = {
        path
        for path in changed
        if ("/node_modules/" in f"/{path}/" or covers(venvs, path))
        and not any(cache in f"/{path}/" for cache in _CACHES)
    }
    return _outermost(packages)


def _package_folders(inventory: Inventory) -> set[str]:
    venvs = {os.path.dirname(path) for path in inventory if path.endswith("/pyvenv.cfg")}
    modules = {path for path in inventory if path.endswith("node_modules") and is_folder(inventory[path])}
    return venvs | modules


def _outermost(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if paths.isdisjoint(parents(path)))
