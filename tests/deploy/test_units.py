"""The systemd and launchd units. No service manager runs here, so the tests send its signals."""

import configparser
import os
import plistlib
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.deploy.project import ROOT
from tests.stack import DEPUTE, gone, until

UNITS = sorted((ROOT / "deploy/systemd").iterdir())
PLIST = plistlib.loads((ROOT / "deploy/launchd/depute.plist").read_bytes())


def service_section(path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(path)
    return unit["Service"]


@pytest.fixture
def account(new_stack):
    """A home folder with depute where pipx and uv put it."""
    stack = new_stack()
    for folder in (".local/bin", "Library/Logs"):
        (stack.folder / folder).mkdir(parents=True)
    (stack.folder / ".local/bin/depute").symlink_to(DEPUTE)
    return stack


@contextmanager
def service(account, manager):
    """On leaving, it is stopped more roughly than either manager would: its whole group is killed."""
    line = service_section(ROOT / "deploy/systemd/depute.service")["ExecStart"]
    systemd = [word.replace("%h", str(account.folder)) for word in shlex.split(line)]
    argv = systemd if manager == "systemd" else PLIST["ProgramArguments"]
    with subprocess.Popen(argv, env=account.env, start_new_session=True) as main:
        try:
            assert account.pid("supervisor") == main.pid
            yield
        finally:
            os.killpg(main.pid, signal.SIGTERM)
            code = main.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(main.pid, signal.SIGKILL)
    assert code == 0, "the manager would take this for a crash"


@pytest.mark.parametrize("unit", UNITS, ids=lambda path: path.name)
def test_systemd_is_told_to_spare_running_agents(unit):
    section = service_section(unit)

    assert (section["KillMode"], section["OOMPolicy"]) == ("process", "continue")


def test_launchd_is_told_to_spare_running_agents():
    assert PLIST["AbandonProcessGroup"] is True


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_units(account):
    env = account.env | {"XDG_RUNTIME_DIR": str(account.folder)}

    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", *UNITS], env=env, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert [line for line in done.stderr.splitlines() if "depute" in line] == []


@pytest.mark.parametrize("manager", ["systemd", "launchd"])
def test_an_agent_outlives_a_restart_of_the_service(account, manager):
    account.agent("fake", f"wait_for({str(account.gate())!r}); ok('Through.')")
    with service(account, manager):
        job = account.submit()
        [launch], worker = until(account.launches), account.pid()
    assert gone(worker)
    assert not gone(launch["pid"])

    with service(account, manager):
        account.gate().touch()
        job = account.wait(job)

    assert (job.answer, len(account.launches())) == ("Through.", 1)
    assert "reattached" in [alert.type for alert in job.alerts]
