"""Recognising a CLI that depute knows, when a backend runs it through `acp` or `command`."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from depute.config.backends import BUILT_IN
from depute_worker.drivers import load_driver
from depute_worker.drivers.driver import Driver, Turn
from depute_worker.drivers.state import CliState, usual_state

_DRIVERS = {name: cli.driver for backend, cli in BUILT_IN.items() for name in (backend, cli.program)}
#: What the names of packages and ACP adapters add: `gemini-cli@latest`, `claude-agent-acp`.
_SUFFIXES = re.compile(r"(-(code|agent|coding|cli|ai|acp|server))*(@.*)?$")
_TAKES_A_VALUE = re.compile(r"-m|--(model|provider|profile|agent)")


def _known_name(command: Sequence[str]) -> str | None:
    """A launcher such as `npx` can come first. But an option's value, as in `--model qwen`, names no CLI."""
    words = (word for before, word in pairwise(("", *command)) if not _TAKES_A_VALUE.fullmatch(before))
    names = (_SUFFIXES.sub("", Path(word).name) for word in words)
    return next((name for name in names if name in _DRIVERS), None)


def known_driver(command: Sequence[str]) -> type[Driver] | None:
    """The driver that the command's CLI has when it is run directly."""
    name = _known_name(command)
    return load_driver(_DRIVERS[name]) if name else None


def state_of_command(turn: Turn, command: Sequence[str], env: Mapping[str, str]) -> CliState:
    if name := _known_name(command):
        return load_driver(_DRIVERS[name])(turn).cli_state([name], env)
    return usual_state(env, Path(command[0]).name)
