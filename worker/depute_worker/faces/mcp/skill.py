"""Installing the bundled skill. A copy ends with a digest of itself, which shows whether it was edited."""

import hashlib
import os
from importlib.resources import files
from pathlib import Path
from typing import Literal

from depute.formats.files import write_whole
from depute.outcome import Record

_SEAL = b"\n<!-- depute upgrades this file until you edit it. "


class Installed(Record):
    path: Path
    outcome: Literal["installed", "upgraded", "current", "kept"]

    def text(self) -> str:
        if self.outcome == "kept":
            return f"! Kept {self.path}, which has your changes. To take the bundled one, remove it first."
        return f"✓ {'Up to date:' if self.outcome == 'current' else self.outcome.capitalize()} {self.path}"


def bundled() -> bytes:
    return files(__package__).joinpath("SKILL.md").read_bytes()


def sealed(body: bytes) -> bytes:
    return body + _SEAL + hashlib.sha256(body).hexdigest()[:16].encode() + b" -->\n"


def usual_folders(*, project: bool) -> list[Path]:
    """Claude Code reads only its own. The other hosts share `.agents`."""
    root = Path.cwd() if project else Path.home()
    moved = None if project else os.environ.get("CLAUDE_CONFIG_DIR")
    return [Path(moved or root / ".claude") / "skills", root / ".agents" / "skills"]


def install(skills: Path) -> Installed:
    path, new = skills.absolute() / "depute" / "SKILL.md", sealed(bundled())
    old = path.read_bytes() if path.exists() else None
    if old == new:
        return Installed(path=path, outcome="current")
    if old is not None and old != sealed(old.rpartition(_SEAL)[0]):
        return Installed(path=path, outcome="kept")
    write_whole(path.resolve(), new)  # Through a symlink, as a dotfiles manager makes, and not over it.
    return Installed(path=path, outcome="installed" if old is None else "upgraded")
