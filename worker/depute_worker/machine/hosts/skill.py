"""Installing the bundled skill."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Literal

from depute.outcome import Record
from depute_worker.machine.hosts.edits import HostEdit
from depute_worker.machine.hosts.steps import OwnFile


class Installed(Record):
    path: Path
    outcome: Literal["installed", "upgraded", "current", "kept"]

    def text(self) -> str:
        if self.outcome == "kept":
            return f"! Kept {self.path}, which has your changes. To take the bundled one, remove it first."
        return f"✓ {'Up to date:' if self.outcome == 'current' else self.outcome.capitalize()} {self.path}"


def bundled() -> str:
    return files(__package__).joinpath("SKILL.md").read_text("utf-8")


def skill_in(skills: Path) -> OwnFile:
    return OwnFile(
        skills.absolute() / "depute/SKILL.md", bundled(), "the skill, which `depute skill show` prints"
    )


def usual_folders(*, project: bool) -> list[Path]:
    """Claude Code reads only its own. The other hosts share `.agents`."""
    root = Path.cwd() if project else Path.home()
    moved = None if project else os.environ.get("CLAUDE_CONFIG_DIR")
    return [Path(moved or root / ".claude") / "skills", root / ".agents" / "skills"]


def install(skills: Path) -> Installed:
    skill = skill_in(skills)
    edit = HostEdit.of([skill])
    if edit.changes:
        edit.write()
        return Installed(path=skill.file, outcome="upgraded" if edit.old else "installed")
    return Installed(path=skill.file, outcome="kept" if edit.kept else "current")
