"""Planning the edits that connect a host, or undo that."""

import os
import shutil
import sys
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from depute.errors import BadInput
from depute_worker.machine.hosts.edits import HostEdit
from depute_worker.machine.hosts.known import HOSTS, Setup


def setup_of(host: str) -> Setup:
    places = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    program = shutil.which("depute", path=places)
    if not program:
        raise BadInput("The `depute` command is not on PATH, so a host could not start it. Add its folder.")
    return HOSTS[host](os.path.abspath(program))


def plan(host: str, *, undo: bool) -> list[HostEdit]:
    """Every file is read before any is written, so a broken one changes nothing."""
    steps = setup_of(host).steps
    if undo:
        shared = _in_use(but=host)
        steps = [step for step in steps if step.file.resolve() not in shared]
    return [HostEdit.of([*some], undo=undo) for _, some in groupby(steps, key=lambda step: step.file)]


def _in_use(but: str) -> set[Path]:
    """The files of the other hosts that are connected. People link one folder of skills to another."""
    files = set()
    for setup in map(setup_of, HOSTS.keys() - {but}):
        with suppress(BadInput):  # A host whose config is broken is using nothing.
            if HostEdit.of([setup.server], undo=True).changes:
                files |= {step.file.resolve() for step in setup.steps}
    return files
