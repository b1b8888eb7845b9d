"""Which workers the local stack is to run. It outlasts a crash and a reboot, but not `depute down`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from depute.config.home import Home
from depute.formats.files import write_whole


def _crew_file(home: Home) -> Path:
    return home.folder("stack") / "crew.json"


def set_crew(home: Home, workers: int, queues: Sequence[str]) -> None:
    write_whole(_crew_file(home), json.dumps([workers, list(queues)]).encode())


def get_crew(home: Home) -> tuple[int, list[str]]:
    """How many workers, on which queues."""
    with suppress(FileNotFoundError):
        workers, queues = json.loads(_crew_file(home).read_bytes())
        return workers, queues
    return 1, []


def crew_chosen_since(home: Home, moment: float) -> bool:
    """Whether `depute up` has been run since then."""
    return _crew_file(home).exists() and _crew_file(home).stat().st_mtime >= moment


def forget_crew(home: Home) -> None:
    _crew_file(home).unlink(missing_ok=True)


def working_marker(home: Home) -> Path:
    """There from the workers' start until the stack is stopped on purpose."""
    return home.folder("stack") / "working"
