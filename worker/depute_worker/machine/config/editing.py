"""Changing `config.toml`, with its comments left in place."""

import shlex
import stat
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from depute.config.caller import require_person
from depute.config.home import Home
from depute.config.settings import load_settings, parse_settings, read_config
from depute.errors import BadInput
from depute.formats.files import tidy_key, write_whole
from depute.formats.locks import wait_for_lock
from depute_worker.machine.config.comments import (
    is_commented_list,
    keeping_introductions,
    with_comments_left,
    with_comments_of,
)


def parse_value(text: str) -> Any:
    """TOML if it is TOML, so that `30m` and `claude:sonnet` need no quotes."""
    try:
        return tomlkit.value(text).unwrap()
    except TOMLKitError:
        return text


def spelling(table: Mapping[str, Any], key: str) -> str:
    return key if key in table else next((known for known in table if tidy_key(known) == tidy_key(key)), key)


def update(home: Home, changes: Mapping[str, Any]) -> None:
    """Set each dotted key, or remove it for `None`. Nothing is written unless the whole result is valid."""
    require_person(home, "change the config")
    with wait_for_lock(home.folder("stack") / "editing-config"):
        try:
            text = keeping_introductions(read_config(home), lambda text: _edited(text, changes))
        except (TOMLKitError, ValueError) as error:
            load_settings(home)  # If the file was broken already, this says so more clearly.
            raise BadInput(
                f"{home.config_file} cannot be changed: {error}. Edit it by hand.",
                code="config_unwritable",
                file=home.config_file,
                error=error,
            ) from None
        parse_settings(text, "The config was not changed")
        path = home.config_file.resolve()  # It may be a link into the user's dotfiles.
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
        write_whole(path, text.encode())
        path.chmod(mode)


def _edited(text: str, changes: Mapping[str, Any]) -> str:
    for dotted, value in changes.items():
        text = _without(text, dotted) if value is None else _with(text, dotted, value)
    return text


def _with(text: str, dotted: str, value: Any) -> str:
    document = tomlkit.parse(text)
    table, key = _place(document, dotted)
    if is_commented_list(table.get(key)) and isinstance(value, str | list):
        value = with_comments_of(table[key], _entries(key, value))
    table[key] = value
    return tomlkit.dumps(document)


def _without(text: str, dotted: str) -> str:
    """A key leaves its comments behind, and a section takes its own along."""
    document = tomlkit.parse(text)
    table, key = _place(document, dotted)
    if key not in table:
        return text
    removed = table.pop(key)
    rest = tomlkit.dumps(document)
    return rest if isinstance(removed, Mapping) else with_comments_left(text, rest)


def _place(table: Any, dotted: str) -> tuple[Any, str]:
    """A key's table, which is made if it is missing, and the key as it is spelt there."""
    *sections, last = dotted.split(".")
    for depth, section in enumerate(sections, 1):
        key = spelling(table, section)
        if key not in table:
            table[key] = tomlkit.table(is_super_table=depth < len(sections))
        table = table[key]
        if not isinstance(table, Mapping):
            raise BadInput(
                f"{section} is a value, so it has no key {last}. See `depute config show`.",
                code="not_a_section",
                section=section,
                key=last,
            )
    return table, spelling(table, last)


def _entries(key: str, value: str | list[Any]) -> list[Any]:
    """One text may stand for a list: of a command's words, or else of that text alone."""
    if isinstance(value, list):
        return value
    return shlex.split(value) if tidy_key(key) in ("command", "extra_args") else [value]
