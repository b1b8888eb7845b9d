"""The part of the config that HTTP callers may see and change.

It is an allow-list, so a key that is added to the config stays closed. The rest names what to run or whom to
trust, and a command or its arguments can hold a secret.
"""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from depute.config.home import Home
from depute.config.settings import Limits, load_settings
from depute.errors import Forbidden
from depute.outcome import Record
from depute_worker.job.choosing.targets import Target
from depute_worker.machine.config import editing

BACKEND_KEYS = {"model", "effort", "context_window", *Limits.model_fields}
#: As in `backends.NAME.effort`.
MAX_DEPTH = 3


class InForce(Record):
    value: float
    #: depute's `default`, the `driver`'s, the config's `limits`, the `backend`'s own entry there, or, for a
    #: chain's wait that would be shorter than it, `first_output`.
    source: str


class OpenSettings(Record):
    chain: list[str]
    daily_cost: float
    #: Only those that are set. For the others, a driver may have a default of its own.
    limits: dict[str, float]
    backends: dict[str, dict[str, str | int | float]]
    # These can only be read.
    default_limits: dict[str, float]
    tiers: dict[str, list[str]]
    #: What a job gets that names no target. It is empty if no CLI is installed.
    chain_in_force: list[str]
    #: Each limit of each installed backend, for a job that sets none of its own.
    limits_in_force: dict[str, dict[str, InForce]]


def _in_force(target: Target) -> dict[str, InForce]:
    sources = {name: source for source, layer in target.limit_layers().items() for name in layer}
    defaults = dict(Limits())
    return {
        name: InForce(
            value=value, source=sources.get(name, "default" if value == defaults[name] else "first_output")
        )
        for name, value in target.limits(None)
    }


def open_settings(home: Home) -> OpenSettings:
    settings = load_settings(home)
    installed = settings.installed(os.environ)
    return OpenSettings(
        chain=settings.chain,
        daily_cost=settings.daily_cost,
        limits=settings.limits.chosen(),
        backends={
            name: backend.model_dump(include=BACKEND_KEYS, exclude_unset=True)
            for name, backend in settings.backends.items()
        },
        default_limits=dict(Limits()),
        tiers=settings.tiers,
        chain_in_force=settings.default_chain(os.environ) if settings.chain or installed else [],
        limits_in_force={name: _in_force(Target.named(name, settings)) for name in installed},
    )


def change_settings(home: Home, changes: Mapping[str, Any]) -> None:
    # Spelt with dots, a key of a backend named "work.env" would be a variable of the backend "work".
    names = [name for name in load_settings(home).backend_names if "." not in name]
    allowed = {
        *("chain", "daily_cost"),
        *(f"limits.{key}" for key in Limits.model_fields),
        *(f"backends.{name}.{key}" for name in names for key in BACKEND_KEYS),
    }
    dotted = dict(_flattened(changes))
    if closed := sorted(dotted.keys() - allowed):
        raise Forbidden(
            f"{closed[0][:100]!r} is not a setting that HTTP callers may change. Use `depute config set`.",
            code="setting_closed",
            key=closed[0][:100],
        )
    editing.update(home, dotted)


def _flattened(table: Mapping[str, Any], *within: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and len(within) + 1 < MAX_DEPTH:
            yield from _flattened(value, *within, key)
        else:
            yield ".".join([*within, key]), value
