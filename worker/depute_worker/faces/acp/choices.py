"""What a person can choose for a session: its mode, its chain and approvals."""

import os

from acp import schema

from depute.client import Client
from depute.config.settings import load_settings
from depute.errors import BadInput
from depute.job import Job
from depute.options import Options
from depute.request import Mode

#: Leaves the choice to the config, the project or the conversation so far.
DEFAULT = "default"
MODES = {
    Mode.AGENT: "Edit files and run commands",
    Mode.EDIT: "Edit files only",
    Mode.PLAN: "Read, and make a plan",
    Mode.ASK: "Read, and answer",
}


class Choices:
    def __init__(self, client: Client, given: Options, last: Job | None) -> None:
        """`given` are the command's own flags, and `last` is the session's latest job."""
        self.options = given.copy()
        self._chains = {DEFAULT: given.get("chain") or []}
        settings = load_settings(client.home)
        installed = [name for name in settings.backend_names if settings.program(name, os.environ)]
        self._chains |= {name: [name] for name in (*settings.tiers, *installed)}
        self._chain = DEFAULT
        if last:
            self.options.update({"mode": last.mode, "approvals": last.approvals})
            self.options.pop("chain", None)
            self._chain = " → ".join(last.chain) or DEFAULT
            self._chains.setdefault(self._chain, last.chain)

    def choose(self, name: str, value: str | bool) -> None:
        if name == "mode" and value in list(Mode):
            self.options["mode"] = Mode(str(value))
        elif name == "model" and isinstance(value, str):  # Any target will do, listed or not.
            self._chain, self.options["chain"] = value, self._chains.setdefault(value, [value])
            if not self.options["chain"]:
                del self.options["chain"]
        elif name == "approvals" and value in ("on", "off"):
            self.options["approvals"] = value == "on"
        else:
            raise BadInput(f"{name} cannot be set to {value}. Choose one of the session's options.")

    def modes(self) -> schema.SessionModeState:
        return schema.SessionModeState(
            current_mode_id=self.options.get("mode") or Mode.AGENT,
            available_modes=[
                schema.SessionMode(id=mode, name=mode.capitalize(), description=about)
                for mode, about in MODES.items()
            ],
        )

    def menus(self) -> list[schema.SessionConfigOptionSelect]:
        approvals = {"off": "Act unattended", "on": "Ask me, where the agent can"}
        return [
            _menu("mode", "Mode", self.modes().current_mode_id, {str(m): m.capitalize() for m in MODES}),
            _menu("model", "Chain", self._chain, {name: name for name in self._chains}),
            _menu("approvals", "Approvals", "on" if self.options.get("approvals") else "off", approvals),
        ]


def _menu(key: str, name: str, current: str, entries: dict[str, str]) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(
        id=key,
        name=name,
        category=key if key in ("mode", "model") else None,
        current_value=current,
        options=[schema.SessionConfigSelectOption(value=value, name=text) for value, text in entries.items()],
    )
