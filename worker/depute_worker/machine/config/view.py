"""The settings that are in force in a folder, and where each comes from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import tomlkit
from pydantic import BaseModel, ByteSize

from depute.config.home import Home
from depute.config.project import Project
from depute.config.settings import Limits, Retention, Settings, load_settings
from depute.errors import BadInput
from depute.formats.units import written
from depute_worker.machine.config.editing import spelling

HIDDEN = "(hidden)"

#: The types of the settings that may have a unit. A backend's and a job's limits have the same names.
_TYPES = {name: field.annotation for name, field in (Limits.model_fields | Retention.model_fields).items()}
_BYTE_UNITS = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3}

Layer = Literal["default", "user", "project"]


@dataclass(frozen=True)
class ConfigView:
    #: With their defaults filled in, and without what may be secret.
    values: dict[str, Any]
    #: By dotted key.
    sources: dict[str, Layer]
    files: dict[Layer, Path]

    @classmethod
    def of(cls, home: Home, folder: Path) -> Self:
        settings = load_settings(home)
        values = _shown(settings)
        files: dict[Layer, Path] = {"user": home.config_file}
        sources: dict[str, Layer] = dict.fromkeys(_keys(values), "default")
        sources |= dict.fromkeys(_keys(_given(settings)), "user")
        if project := Project.around(folder, home, settings):
            files["project"], given = project.file, _given(project.settings)
            values |= {name: values.get(name, {}) | table for name, table in given.items()}
            sources |= dict.fromkeys(_keys(given), "project")
        return cls(values, sources, files)

    def lookup(self, dotted: str) -> Any:
        value: Any = self.values
        for part in dotted.split("."):
            if not isinstance(value, dict) or spelling(value, part) not in value:
                raise BadInput(f"{dotted} is not set. See `depute config show`.")
            value = value[spelling(value, part)]
        return value

    def text(self) -> str:
        document = tomlkit.parse(tomlkit.dumps(_with_units(self.values)))
        self._annotate(document, "")
        heading = "".join(f"# {layer}: {file}\n" for layer, file in self.files.items())
        return heading + tomlkit.dumps(document).rstrip()

    def _annotate(self, table: Any, above: str) -> None:
        for key in table:
            if isinstance(table[key], Mapping):
                self._annotate(table[key], f"{above}{key}.")
            else:
                table.item(key).comment(self.sources[above + key])


def _shown(settings: Settings) -> dict[str, Any]:
    shown = settings.model_dump(mode="json", by_alias=True, exclude_none=True)
    shown["backends"] = _given(settings).get("backends", {})
    for entry in shown["backends"].values():
        if "env" in entry:
            entry["env"] = dict.fromkeys(entry["env"], HIDDEN)
    if settings.notify.url:
        shown["notify"]["url"] = HIDDEN
    shown["notify"]["to"] = [re.sub("://.*", f"://{HIDDEN}", address) for address in settings.notify.to]
    return shown


def _given(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)


def _with_units(value: Any, key: str = "") -> Any:
    """Durations and sizes as a person would write them."""
    if isinstance(value, dict):
        return {name: _with_units(inner, name) for name, inner in value.items()}
    if key not in _TYPES or not (value and isinstance(value, int | float)):
        return value
    if _TYPES[key] is ByteSize:
        sizes = (f"{value // worth}{unit}" for unit, worth in _BYTE_UNITS.items() if not value % worth)
        return next(sizes, value)
    return written(value) if _TYPES[key] is float else value


def _keys(table: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key, value in table.items():
        yield from _keys(value, f"{above}{key}.") if isinstance(value, dict) else [above + key]
