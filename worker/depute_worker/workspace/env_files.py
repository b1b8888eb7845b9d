"""A project's `.env` files, where people keep the keys that their environment lacks."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values

from depute.config.repository import up_to_top

MAX_BYTES = 2**20
#: Not the examples that a project gives others.
_NAME = re.compile(r"(.*/)?\.env(?!.*\.(example|sample|template)$)(\.[^/]+)?")


def is_env_file(path: str) -> bool:
    return bool(_NAME.fullmatch(path))


def variables_in_files(workspace: Path) -> list[tuple[str, str]]:
    """From those in the workspace, and in the folders above it in its repository."""
    found = []
    for folder in up_to_top(workspace):
        with suppress(OSError):
            for name in sorted(filter(is_env_file, os.listdir(folder))):
                found += _variables_in(folder / name)
    return found


def _variables_in(file: Path) -> list[tuple[str, str]]:
    """A password manager may put a pipe there, which would ask its owner if it were read."""
    with suppress(OSError):
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as text:
                values = dotenv_values(stream=io.StringIO(text.read(MAX_BYTES)), interpolate=False)
            return [(name, value) for name, value in values.items() if value]
    return []
