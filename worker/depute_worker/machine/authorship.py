"""Telling the agent's changes from the user's, where both worked in one folder.

A change is surely the agent's when its edit tools, played again on the old file, give the new one.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from depute_worker.drivers.json_lines import JsonLinesDriver
from depute_worker.drivers.parsing.edits import FileEdit, Replacement
from depute_worker.job.launch import AttemptSpec
from depute_worker.process.replay import Replay
from depute_worker.process.run import Run
from depute_worker.workspace import TurnRecord
from depute_worker.workspace.files import Edit
from depute_worker.workspace.paths import locate


class _Call(NamedTuple):
    replacements: list[Replacement]
    #: The time of day by which it had ended.
    ended_at: float


def unexplained(turn: TurnRecord, workspace: Path) -> set[str]:
    """The files in which some change may be a command's or a person's."""
    calls: dict[str, list[_Call]] = defaultdict(list)
    attempts = sorted(int(name) for name in os.listdir(turn.folder) if name.isdecimal())
    for number in attempts:
        with suppress(FileNotFoundError):  # Raw output goes when the disk is full.
            for edit, ended_at in _edits_in(Run(turn.folder / str(number))):
                for path in locate(workspace, edit.paths):
                    calls[path].append(_Call(edit.replacements, ended_at))
    return {
        path
        for path in turn.files
        if path not in calls or not _explains(calls[path], turn.edit(path), workspace / path)
    }


def _edits_in(run: Run) -> Iterator[tuple[FileEdit, float]]:
    driver, replay = AttemptSpec.load(run).new_driver(), Replay(run.folder)
    if not isinstance(driver, JsonLinesDriver):
        return
    edits: list[FileEdit] = []
    driver.tools.edits = edits
    for step in replay.steps(None):
        replay.stderr.until(step.stderr)  # The steps go on until both have been read.
        for line in replay.stdout.until(step.stdout):
            list(driver.read_stdout(line, datetime.fromtimestamp(step.at, UTC)))
        yield from ((edit, step.at) for edit in edits)
        edits.clear()


def _explains(calls: list[_Call], edit: Edit, file: Path) -> bool:
    before, after = edit
    if not after:
        return True
    if not all(call.replacements for call in calls):  # Only a new file that nobody has saved since is sure.
        return not before and len(calls) == 1 and _saved_at(file) <= calls[0].ended_at
    data = before.data if before else None
    for old, new, everywhere in (replacement for call in calls for replacement in call.replacements):
        if old:
            data = data and data.replace(old.encode(), new.encode(), -1 if everywhere else 1)
        elif data is None:
            data = new.encode()
        else:  # An agent that writes a file anew copies into it whatever the user had saved there.
            return False
    return data == after.data


def _saved_at(file: Path) -> float:
    return os.lstat(file).st_mtime if os.path.lexists(file) else 0
