"""The record of what a checkout held when it was made ready, and where each part came from."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import psutil

from depute_worker.workspace.checkout.inventory import Inventory, outwait_clock_tick
from depute_worker.workspace.disk import read_json, write_json
from depute_worker.workspace.git.command import WorkspaceError


@dataclass(kw_only=True)
class SetupRun:
    """What the set-up command did."""

    command: str
    #: A digest of it, with the variables that it may have read.
    settings: str = ""
    #: The paths that it added, changed or removed.
    made: list[str]
    #: Those of them that name the checkout, and must be rewritten when it is renamed.
    relocated: list[str]
    #: Whether it made more than installed packages, and so may depend on any file.
    builds: bool
    #: Of all that it depends on.
    digest: str = ""


@dataclass(kw_only=True)
class Contents:
    """A file that has been touched since no longer fits the inventory, so a crash cannot make this a lie."""

    #: Where the checkout was, and by which paths the user's folder was known.
    location: str
    spellings: list[str]
    inventory: Inventory = field(default_factory=dict)
    #: The snapshot, in the source's shadow. Empty where nothing has been written yet.
    tree: str = ""
    usual_permissions: dict[str, int] = field(default_factory=dict)
    permissions: dict[str, int] = field(default_factory=dict)
    #: Carried files and git data, each with a mark that changes when its original does.
    extras: Inventory = field(default_factory=dict)
    #: The files that name the checkout.
    relocated: list[str] = field(default_factory=list)
    #: What results or another commit changed, for one conversation only.
    laid: list[str] = field(default_factory=list)
    setup: SetupRun | None = None
    saved_at: float = 0

    @classmethod
    def read(cls, file: Path) -> Self | None:
        with suppress(WorkspaceError):
            stored = read_json(file)
            if stored:
                return cls(**stored | {"setup": stored["setup"] and SetupRun(**stored["setup"])})
        return None

    @property
    def is_of_this_boot(self) -> bool:
        """Nothing in a checkout is synced, so what was written before the machine started may be lost."""
        return self.saved_at > psutil.boot_time()

    def save(self, file: Path) -> None:
        self.saved_at = time.time()
        with suppress(FileNotFoundError):
            os.unlink(file)  # Replacing a file makes ext4 flush.
        write_json(file, vars(self) | {"setup": self.setup and vars(self.setup)}, durable=False)
        outwait_clock_tick(self.inventory, file)
