"""Write `depute/options.py` from the `JobOptions` model: `make generate`.

A type checker can follow keyword arguments only through a `TypedDict` that is written out, and a caller may
give more than the model keeps, such as a path for text.
"""

import keyword
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import AliasChoices

import depute.request as request
from depute.formats.moments import Moment
from depute.formats.units import Seconds

FILE = Path(request.__file__).with_name("options.py")
HEAD = '''"""The job options as keywords. `make generate` makes this from `request.JobOptions`: edit that."""

from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from depute.request import Mode


class Options(TypedDict, total=False):
'''
#: What a caller may give for each kind of field that converts its input.
GIVEN = [
    (request.FilePath, "str | PathLike[str]"),
    (request.BatchName, "str | PathLike[str]"),
    (request.FilePaths, "PathLike[str] | Sequence[str | PathLike[str]]"),
    (request.Globs, "Sequence[str]"),
    (request.Texts, "Sequence[str]"),
    (request.Mode, "Mode | Literal[" + ", ".join(f'"{mode}"' for mode in request.Mode) + "]"),
    (Moment, "datetime | str"),
    (Seconds, "float | str"),
    (dict[str, Any], "dict[str, Any] | type[BaseModel]"),
    (NoneType, "None"),
]


def spelt(hint):
    for known, text in GIVEN:
        if hint == known:
            return text
    if get_origin(hint) is Annotated:
        return spelt(get_args(hint)[0])
    return " | ".join(map(spelt, get_args(hint))) or hint.__name__


def source():
    hints, lines = get_type_hints(request.JobOptions, include_extras=True), []
    for name, field in request.JobOptions.model_fields.items():
        alias = field.validation_alias
        for key in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            lines.append(f"    #: {field.description}\n")
            lines.append(f"    {name if keyword.iskeyword(key) else key}: {spelt(hints[name])}\n")
    return HEAD + "".join(lines)


if __name__ == "__main__":
    FILE.write_text(source())
