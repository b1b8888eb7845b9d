"""The files that tell systemd and launchd how to run the stack."""

import plistlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

NAME = "depute"

_SYSTEMD_UNIT = """\
# Written by `depute service install`.
[Unit]
Description=depute: Redis and workers

[Service]
ExecStart={command}
EnvironmentFile={variables}
# For variables of your own, which installing again leaves alone.
EnvironmentFile=-%E/depute/service.env
# The default kills the whole control group, and with it every running agent, whatever its session.
KillMode=process
# The default stops the unit when any agent runs out of memory.
OOMPolicy=continue
Restart=on-failure
RestartSec=10

[Install]
WantedBy=default.target
"""


def _quoted(text: str, special: str) -> str:
    return '"' + re.sub(f"[{re.escape(special)}]", r"\\\g<0>", text) + '"'


def systemd_unit(argv: Sequence[str], variables: Path) -> str:
    command = " ".join(_quoted(word, '"\\') for word in argv)
    return _SYSTEMD_UNIT.format(
        command=command.replace("%", "%%"), variables=str(variables).replace("%", "%%")
    )


def systemd_variables(env: Mapping[str, str]) -> str:
    """In a file of their own, since anybody who may ask systemd sees those that are in a unit."""
    return "".join(f"{name}=" + _quoted(value, '"\\`$') + "\n" for name, value in env.items())


def launchd_agent(argv: Sequence[str], env: Mapping[str, str], log: Path) -> bytes:
    return plistlib.dumps(
        {
            "Label": NAME,
            "ProgramArguments": list(argv),
            "EnvironmentVariables": dict(env),
            "StandardOutPath": str(log),
            "StandardErrorPath": str(log),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},  # After a crash, but not after `depute down`.
            "AbandonProcessGroup": True,  # Or launchd would kill what is left in the process group.
            "ProcessType": "Interactive",  # Or it would throttle the jobs' builds and tests.
        }
    )
