"""Having the system's service manager start the stack, so that a reboot needs nobody."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import platformdirs

from depute.config.home import Home
from depute.errors import BadInput, DeputeError, Unreachable
from depute.formats.files import write_whole
from depute.operations.origin import Origin
from depute.operations.stack import stack_environment, supervisor_command, supervisor_log
from depute_worker.machine.units import NAME, launchd_agent, systemd_unit, systemd_variables
from depute_worker.stack.services import Service

MANAGER_SECONDS = START_SECONDS = 30
#: These end with the session, and the service manager has its own.
_OF_THE_SESSION = ("TMPDIR", "XDG_RUNTIME_DIR", "XDG_SESSION_*", "*DISPLAY", "DBUS_SESSION_BUS_ADDRESS")


def _call(*argv: str) -> str:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=MANAGER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DeputeError(f"`{shlex.join(argv)}` failed: {error}") from None
    if done.returncode:
        raise DeputeError(f"`{shlex.join(argv)}` failed: {done.stderr.strip().rstrip('.')}")
    return done.stdout.strip()


class Systemd:
    def __init__(self, home: Home) -> None:
        self.file = platformdirs.user_config_path("systemd") / "user" / f"{NAME}.service"
        self.log = f"journalctl --user --unit {NAME}"
        self._variables = home.folder("service") / "variables"
        #: There if it was depute that turned lingering on.
        self._lingering = home.folder("service") / "lingering"

    def install(self, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
        try:
            _call("systemctl", "--user", "daemon-reload")
        except DeputeError as error:
            raise DeputeError(
                f"systemd does not serve this user here ({error}). Have your own service manager run:"
                " depute up --foreground"
            ) from None
        write_whole(self._variables, os.fsencode(systemd_variables(env)))
        write_whole(self.file, os.fsencode(systemd_unit(argv, self._variables)))
        for step in (["daemon-reload"], ["enable", NAME], ["restart", NAME]):
            _call("systemctl", "--user", *step)
        return self._linger()

    def _linger(self) -> list[str]:
        """Without it, a user's services run only while the user is logged in."""
        with suppress(DeputeError):
            if _call("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value") == "yes":
                return []
        try:
            _call("loginctl", "--no-ask-password", "enable-linger")
        except DeputeError as error:
            return [f"It runs only while you are logged in ({error}). Run: sudo loginctl enable-linger $USER"]
        self._lingering.touch()
        return []

    def uninstall(self) -> None:
        _call("systemctl", "--user", "disable", "--now", NAME)
        self.file.unlink()
        self._variables.unlink(missing_ok=True)
        _call("systemctl", "--user", "daemon-reload")
        if self._lingering.exists():
            _call("loginctl", "--no-ask-password", "disable-linger")
            self._lingering.unlink()


class Launchd:
    def __init__(self, home: Home) -> None:
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"
        self.log = str(supervisor_log(home))
        self._domain = f"gui/{os.getuid()}"

    def install(self, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
        self._unload()
        write_whole(self.file, launchd_agent(argv, env, Path(self.log)))
        _call("launchctl", "bootstrap", self._domain, str(self.file))
        return ["After a reboot it starts once you have logged in, since your keychain is locked until then."]

    def _unload(self) -> None:
        with suppress(DeputeError):  # It was not loaded.
            _call("launchctl", "bootout", f"{self._domain}/{NAME}")

    def uninstall(self) -> None:
        self._unload()
        self.file.unlink()


def manager_of(home: Home) -> Systemd | Launchd:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def install(home: Home, outside: str | None, variables: Sequence[str]) -> list[str]:
    """Start the service in place of any stack that runs. Returns what the user has yet to know or do."""
    if missing := [name for name in variables if name not in os.environ]:
        raise BadInput(f"{missing[0].partition('=')[0]} is not set here. Export it, and give --env its name.")
    env = {
        name: value
        for name, value in stack_environment(home, outside).items()
        if not any(fnmatchcase(name, pattern) for pattern in _OF_THE_SESSION)
    }
    manager = manager_of(home)
    cautions = manager.install(
        supervisor_command("managed"), env | {name: os.environ[name] for name in variables}
    )
    deadline = time.monotonic() + START_SECONDS
    while not _is_serving(home):
        if time.monotonic() > deadline:
            raise Unreachable(f"The service is installed, but has not started. See: {manager.log}")
        time.sleep(0.05)
    return cautions


def _is_serving(home: Home) -> bool:
    origin = Origin.read(home)
    return bool(origin and origin.managed and Service(home, "supervisor").pid)


def uninstall(home: Home) -> bool:
    """Returns whether it was installed."""
    manager = manager_of(home)
    installed = manager.file.exists()
    if installed:
        manager.uninstall()
    return installed
