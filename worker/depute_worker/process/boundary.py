"""Where a job's processes may write, and where they may not."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Boundary:
    """Each path stands for all that is below it. The nearest decides, and at a tie the protected one."""

    writable: tuple[Path, ...] = ()
    protected: tuple[Path, ...] = ()

    def granting(self, paths: Iterable[Path]) -> Self:
        return replace(self, writable=tuple(dict.fromkeys([*self.writable, *paths])))

    def protecting(self, paths: Iterable[Path]) -> Self:
        return replace(self, protected=(*self.protected, *paths))

    @property
    def rules(self) -> list[tuple[Path, bool]]:
        """Each path and whether it is writable, with those that decide last."""
        rules = [(path, True) for path in self.writable] + [(path, False) for path in self.protected]
        return sorted(rules, key=lambda rule: len(rule[0].parts))

    def allows(self, path: Path) -> bool:
        return next((writable for place, writable in reversed(self.rules) if _within(path, place)), False)

    def protects(self, path: Path) -> bool:
        return any(_within(path, place) for place in self.protected)

    def protected_in(self, folder: Path) -> list[Path]:
        return [path for path in self.protected if _within(path, folder)]

    @property
    def split(self) -> list[Path]:
        """The writable folders that hold something protected. On Linux, their own entries are fixed."""
        above = {folder for path in self.protected for folder in path.parents}
        return sorted(filter(self.allows, above))


def _within(path: Path, folder: Path) -> bool:
    """`is_relative_to` is too slow to ask some hundred times at each launch."""
    return path.parts[: len(folder.parts)] == folder.parts
