"""The folders in which a person has allowed agents to run. Trust covers everything below a folder."""

import hashlib
import os
import shlex
from pathlib import Path

from depute.config.caller import require_person
from depute.config.home import Home
from depute.config.settings import Settings
from depute.errors import BadInput, Untrusted
from depute.formats.files import write_whole


def existing_folder(folder: str | Path) -> Path:
    """The real path, so that neither `..` nor a symlink leads out of a trusted folder."""
    path = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise BadInput(
            f"The workspace {path} is not a folder. Create it, or name another.",
            code="no_folder",
            folder=path,
        )
    return Path(path)


class Trust:
    """One small file for each folder, so that grants never race."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._grants = home.config / "trusted"
        self._configured = [
            Path(os.path.realpath(home.config / os.path.expanduser(f))) for f in settings.trusted
        ]

    def _grant_file(self, folder: Path) -> Path:
        return self._grants / hashlib.sha256(os.fsencode(folder)).hexdigest()

    def grant(self, folder: str | Path) -> Path:
        require_person(self._home, "trust a folder")
        path = existing_folder(folder)
        write_whole(self._grant_file(path), os.fsencode(path))
        return path

    def revoke(self, folder: str | Path) -> Path:
        require_person(self._home, "take trust back")
        path = Path(os.path.realpath(os.path.expanduser(folder)))
        if path in self._configured:
            raise BadInput(f"{path} is trusted by the config. Remove it from `trusted` there.")
        if not self._grant_file(path).exists():
            raise BadInput(f"{path} has no trust of its own. See `depute trust --list`.")
        self._grant_file(path).unlink()
        return path

    def folders(self) -> list[Path]:
        granted = [Path(os.fsdecode(file.read_bytes())) for file in self._grants.glob("[!.]*")]
        return sorted({*granted, *self._configured})

    def covers(self, path: Path) -> bool:
        return any(f in self._configured or self._grant_file(f).exists() for f in (path, *path.parents))

    def require(self, workspace: str | Path) -> Path:
        path = existing_folder(workspace)
        if not self.covers(path):
            raise Untrusted(
                f"{path} is not trusted. Agents edit files and run commands there unattended."
                f" To allow that, run: depute trust {shlex.quote(str(path))}",
                str(path),
            )
        return path
