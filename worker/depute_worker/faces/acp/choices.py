"""What a person can choose for a session: its mode, its chain and approvals."""

import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from acp import schema

from depute.config.home import Home
from depute.config.project import JobDefaults, Project
from depute.config.settings import Settings, load_settings
from depute.errors import BadInput
from depute.formats.files import write_whole
from depute.job import Job
from depute.options import Options
from depute.request import Mode

#: The chain of the command's flags, the project or the config.
DEFAULT = "default"
_THEN = " → "
MODES = {
    Mode.AGENT: "Edit files and run commands",
    Mode.EDIT: "Edit files only",
    Mode.PLAN: "Read, and make a plan",
    Mode.ASK: "Read, and answer",
}


class Choices:
    def __init__(self, home: Home, label: str, workspace: str, given: Options, last: Job | None) -> None:
        """`given` are the command's own flags, and `last` is the session's latest job."""
        self.options = given.copy()
        settings = load_settings(home)
        project = Project.around(Path(workspace), home, settings)
        #: What holds where nothing is chosen.
        self._defaults = project.settings.job if project else JobDefaults()
        self._chains = {DEFAULT: given.get("chain") or self._defaults.chain or _usual_chain(settings)}
        self._chains |= {name: [name] for name in (*settings.tiers, *settings.installed(os.environ))}
        self._chain = DEFAULT
        if last:
            self.options.update({"mode": last.mode, "approvals": last.approvals})
            self.options.pop("chain", None)
            self._chain = _THEN.join(last.chain) or DEFAULT
            self._chains.setdefault(self._chain, last.chain)
        self._file = home.data / "editors" / f"{quote(label, safe='')}.json"
        self._chosen: dict[str, str | bool] = {}
        with suppress(OSError):
            self._chosen = json.loads(self._file.read_bytes())
        for name, value in self._chosen.items():
            self._take(name, value)

    def choose(self, name: str, value: str | bool) -> None:
        """It is stored, since a client may send its next prompt to another process."""
        self._take(name, value)
        self._chosen[name] = value
        write_whole(self._file, json.dumps(self._chosen).encode())

    def _take(self, name: str, value: str | bool) -> None:
        if name == "mode" and value in list(Mode):
            self.options["mode"] = Mode(str(value))
        elif name == "model" and isinstance(value, str):  # Any target will do, listed or not.
            self._chain, self.options["chain"] = value, self._chains.setdefault(value, value.split(_THEN))
            if not self.options["chain"]:
                del self.options["chain"]
        elif name == "approvals" and value in ("on", "off"):
            self.options["approvals"] = value == "on"
        else:
            raise BadInput(f"{name} cannot be set to {value}. Choose one of the session's options.")

    def modes(self) -> schema.SessionModeState:
        return schema.SessionModeState(
            current_mode_id=self.options.get("mode") or self._defaults.mode or Mode.AGENT,
            available_modes=[
                schema.SessionMode(id=mode, name=mode.capitalize(), description=about)
                for mode, about in MODES.items()
            ],
        )

    def menus(self) -> list[schema.SessionConfigOptionSelect]:
        approvals = {"off": "Act unattended", "on": "Ask me (ACP backends only)"}
        asks = self.options.get("approvals", self._defaults.approvals)
        return [
            _menu("mode", "Mode", self.modes().current_mode_id, {str(m): m.capitalize() for m in MODES}),
            _menu("model", "Chain", self._chain, {name: name for name in self._chains}),
            _menu("approvals", "Approvals", "on" if asks else "off", approvals),
        ]


def _usual_chain(settings: Settings) -> list[str]:
    with suppress(BadInput):  # The CLIs may all be on another machine.
        return settings.default_chain(os.environ)
    return []


def _menu(key: str, name: str, current: str, entries: dict[str, str]) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(
        id=key,
        name=name,
        category=key if key in ("mode", "model") else None,
        current_value=current,
        options=[schema.SessionConfigSelectOption(value=value, name=text) for value, text in entries.items()],
    )
