"""Deciding whether an attempt's agent may stand by afterwards, and whether a standby may serve it."""

import glob
import hashlib
import json
import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from depute.config.caller import JOB_VARIABLE
from depute.config.repository import up_to_top
from depute.config.settings import Backend, Limits
from depute.formats.files import file_version
from depute_worker.drivers.driver import Driver, Turn
from depute_worker.drivers.known_clis import known_driver
from depute_worker.drivers.state import usual_state
from depute_worker.job.assignment import Assignment
from depute_worker.job.choosing.targets import Target
from depute_worker.process import landlock, monitor
from depute_worker.process.run import Command, Run
from depute_worker.process.standby.pool import Standby, StandbyPool, StandbyTerms
from depute_worker.workspace import Pool
from depute_worker.workspace.checkout.dependencies.carried import AGENT_FILES

#: What a turn asks of an agent, as against how the agent is set up.
_ASKED = {"prompt", "images", "resume", "spent", "max_cost", "last_target", "run_folder"}
#: A shell changes these from one command to the next.
_SHELL_NOISE = {"_", "OLDPWD"}

#: CLIs read their settings, rules and sign-ins once, from such files in their folders and these subfolders.
_SETTINGS_ENDINGS = (".json", ".jsonc", ".toml", ".yaml", ".yml", ".md", ".env", ".js", ".ts")
_SETTINGS_SUBFOLDERS = (
    *("agent", "agents", "mode", "modes", "plugin", "plugins", "tool", "tools"),
    *("copilot", "credentials", "hooks", "instructions", "policies", "rules", "skills"),
)
_PROJECT_SETTINGS = sorted({*AGENT_FILES, ".github", ".env"})
#: A larger file is known by its time instead of its content.
MAX_READ_BYTES = 2**18


def standby_seconds(target: Target, turn: Turn, limits: Limits) -> float:
    """A standby is killed at last, so an agent that saves only when it exits would forget its turn."""
    if not (target.driver.two_way and turn.prompt and sys.platform == "linux"):
        return 0
    is_vouched_for = "standby" in target.backend.chosen()
    is_safe = (known_driver(turn.command) or target.driver).can_stand_by
    return limits.standby if is_safe or is_vouched_for else 0


def with_standby(
    work: Assignment, command: Command, turn: Turn, backend: Backend, seconds: float, state: list[Path]
) -> Command:
    """The command, given to its conversation's standby if that fits. Any that is in its way is ended."""
    pool, program = StandbyPool(work.home), os.path.basename(backend.command[0])
    fingerprint = _fingerprint(work, command, turn, state) if seconds else ""
    cli, fitting = known_driver(turn.command) or Driver, None
    for standby in pool.standbys():
        is_its_own = standby.entry.conversation_id == turn.resume
        if is_its_own and standby.entry.fingerprint == fingerprint and _has_missed_nothing(standby, cli):
            fitting = standby
        elif is_its_own or (backend.exclusive and standby.entry.program == program):
            standby.dismiss()
    if not seconds:
        return command
    port = fitting.entry.port if fitting else None
    if cli.port_flag and not any(word.startswith(cli.port_flag) for word in command.argv):
        port = port or _free_port()
        command = replace(command, argv=[*command.argv, f"{cli.port_flag}={port}"])
    terms = StandbyTerms(
        path=pool.new_place(),
        seconds=seconds,
        fingerprint=fingerprint,
        program=program,
        state=list(map(str, state)),
        port=port,
    )
    return replace(command, standby_terms=terms, standby=fitting)


def let_stand_by(work: Assignment, run: Run, driver: Driver) -> None:
    """Tell the monitor that the agent, which has ended its turn well, is fit for another."""
    memo = driver.memo()
    if memo and not run.is_fit_to_stand_by:
        StandbyPool(work.home).make_room()
        run.declare_fit(driver.conversation_id, memo)


def _has_missed_nothing(standby: Standby, cli: type[Driver]) -> bool:
    """A person can add turns by hand. If the conversation's files are not to be found, nobody can tell."""
    if cli.conversation_files is None:
        return True
    pattern = cli.conversation_files.format(id=glob.escape(standby.entry.conversation_id))
    saved = [file for folder in standby.entry.state for file in Path(folder).glob(pattern)]
    return bool(saved) and standby.is_up_to_date(saved)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _fingerprint(work: Assignment, command: Command, turn: Turn, state: Iterable[Path]) -> str:
    """A digest of all that a process is given once, at its start."""
    # A job may act on the jobs that it has submitted, and is known by this variable.
    ignored = _SHELL_NOISE if work.settings.allow_nested else {*_SHELL_NOISE, JOB_VARIABLE}
    program = Path(command.argv[0])
    folders = [*state, *usual_state(command.env, program.name).existing]
    folders += [folder / name for folder in up_to_top(turn.workspace) for name in _PROJECT_SETTINGS]
    if known := known_driver(turn.command):
        folders += known.settings_files(turn.workspace, command.env)
    contents = Pool(work.home.data).checkout(work.job.conversation).contents_file
    facts = {
        "conversation": work.job.conversation,
        "turn": turn.model_dump(mode="json", exclude=_ASKED),
        "argv": [_meaning(word, turn) for word in command.argv],
        "env": {name: _meaning(value, turn) for name, value in command.env.items() if name not in ignored},
        "programs": [file_version(program), file_version(monitor.__file__)],
        "settings": [_file_meaning(file, turn) for file in sorted({*_settings_files(folders)})],
        # A process holds on to a folder itself, whatever now lies at its path.
        "places": {path: _inode(path) for path in [command.cwd, *_granted(command)]},
        "sandboxed": command.boundary is not None,
        "checkout": file_version(contents),  # It is written whenever the folder is filled anew.
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _granted(command: Command) -> Iterator[str]:
    if command.boundary:
        protected = list(map(str, command.boundary.protected))
        for place in command.boundary.writable:
            yield from landlock.around(str(place), protected)


def _meaning(word: str, turn: Turn) -> object:
    """An argument or a variable's value, with what it says if it names a file of settings."""
    if not word.endswith(_SETTINGS_ENDINGS):
        return word
    option, _, name = word.rpartition("=")
    return option, _file_meaning(turn.workspace / name, turn)


def _file_meaning(file: Path, turn: Turn) -> object:
    """A file that depute writes for each attempt is the same one if it says the same."""
    return str(file).removeprefix(str(turn.run_folder)), _content(file)


def _settings_files(places: Iterable[Path]) -> Iterator[Path]:
    for place in places:
        if not os.path.isdir(place):
            yield place
            continue
        patterns = ("*", *(f"{name}/{below}" for name in _SETTINGS_SUBFOLDERS for below in ("*", "*/*")))
        for file in (file for pattern in patterns for file in place.glob(pattern)):
            if file.name.endswith(_SETTINGS_ENDINGS):
                yield file


def _content(file: Path) -> object:
    """Not its time, since some CLIs write their settings again at each start."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_READ_BYTES:
            return hashlib.sha256(file.read_bytes()).hexdigest()
    return file_version(file)


def _inode(path: str) -> object:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None
