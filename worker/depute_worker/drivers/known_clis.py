"""The state of a CLI that depute knows, when a backend runs it through `acp` or `command`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from depute.config.backends import BUILT_IN
from depute_worker.drivers import load_driver
from depute_worker.drivers.driver import Turn
from depute_worker.drivers.state import CliState, usual_state

_DRIVERS = {name: cli.driver for backend, cli in BUILT_IN.items() for name in (backend, cli.program)}
#: What the names of packages and ACP adapters add: `gemini-cli@latest`, `claude-agent-acp`.
_SUFFIXES = re.compile(r"(-(code|agent|coding|cli|ai|acp|server))*(@.*)?$")


def state_of_command(turn: Turn, command: Sequence[str], env: Mapping[str, str]) -> CliState:
    """Any word may name the CLI, since a launcher such as `npx` can come first."""
    for word in command:
        name = _SUFFIXES.sub("", Path(word).name)
        if name in _DRIVERS:
            return load_driver(_DRIVERS[name])(turn).cli_state([name], env)
    return usual_state(env, Path(command[0]).name)
