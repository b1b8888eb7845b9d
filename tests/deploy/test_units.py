"""`depute service`, in a throwaway home. Stand-ins play systemd and launchd, from the files it writes."""

import configparser
import json
import os
import plistlib
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from depute_worker.machine import service
from depute_worker.machine.units import systemd_unit
from tests.deploy.project import ROOT
from tests.stack import FAKES, gone, kill, until

WEB_UNIT = ROOT / "deploy/systemd/depute-web.service"
AWKWARD = "a \"b\" 'c' $d %e \\f"


class Account:
    """A home folder whose PATH has the stand-ins first, so that no real manager is ever called."""

    def __init__(self, stack, manager, monkeypatch):
        self.stack, self.manager = stack, manager
        (tools := stack.folder / "bin").mkdir()
        for name in ("systemctl", "loginctl", "launchctl"):
            (tools / name).write_text(f'#!/bin/sh\nexec {sys.executable} {FAKES}/manager.py {name} "$@"\n')
            (tools / name).chmod(0o755)
        stack.env["PATH"] = f"{tools}:{stack.env['PATH']}"
        for name, value in (stack.env | {"SERVICE_KEY": AWKWARD, "OTHER_KEY": "dummy"}).items():
            monkeypatch.setenv(name, value)
        if manager == "launchd":
            monkeypatch.setattr(service, "manager_of", service.Launchd)
        self.file = service.manager_of(stack.client.home).file

    def install(self):
        return service.install(self.stack.client.home, None, ["SERVICE_KEY"])

    def boot(self):
        again = ["systemctl", "restart"] if self.manager == "systemd" else ["launchctl", "bootstrap"]
        subprocess.run(again, check=True)

    def calls(self):
        return (self.stack.folder / "calls").read_text().splitlines()


@pytest.fixture(params=["systemd", "launchd"])
def account(request, new_stack, monkeypatch):
    yield Account(new_stack(name="with space 100%"), request.param, monkeypatch)
    monkeypatch.undo()


systemd_only = pytest.mark.parametrize("account", ["systemd"], indirect=True)


def test_after_a_reboot_queued_jobs_run_with_their_keys_and_nobody_there(account, monkeypatch):
    stack = account.stack
    stack.agent("a", "ok(os.environ['OTHER_KEY'] + os.environ.get('SSH_AUTH_SOCK', ''))")
    account.install()
    stack.client.pause()
    monkeypatch.setenv("SSH_AUTH_SOCK", str(stack.folder / "gone with the reboot"))
    job = stack.submit()
    for pid in [stack.pid(name) for name in ("supervisor", "worker-1", "warm")]:
        kill(pid)
    stack.store.fleet.set_paused(False)
    kill(stack.pid("redis"))

    account.boot()

    until(stack.launches)
    assert stack.wait(job).answer == "dummy"


def test_it_takes_the_place_of_a_running_stack_and_agents_outlive_it(account):
    stack = account.stack
    stack.agent("fake", f"wait_for({str(stack.gate())!r}); ok('Through.')")
    job = stack.submit()
    [launch], by_hand = until(stack.launches), stack.pid()

    account.install()
    main, worker = stack.pid("supervisor"), stack.pid()
    assert gone(by_hand)
    assert main == int((stack.folder / "main").read_text())
    assert service.uninstall(stack.client.home)
    with suppress(ProcessLookupError):
        os.killpg(main, signal.SIGKILL)  # More roughly than either manager would.

    assert (gone(worker), gone(launch["pid"]), account.file.exists()) == (True, False, False)
    assert not service.uninstall(stack.client.home)
    stack.gate().touch()
    assert (stack.wait(job).answer, len(stack.launches())) == ("Through.", 1)


def test_only_the_named_keys_are_kept_and_only_their_owner_can_read_them(account):
    account.install()
    env = Path(f"/proc/{account.stack.pid()}/environ").read_text().split("\0")
    assert f"SERVICE_KEY={AWKWARD}" in env
    assert "OTHER_KEY=dummy" not in env
    files = [path for path in account.stack.folder.rglob("*") if path.is_file()]
    assert [path.stat().st_mode & 0o777 for path in files if b"SERVICE_KEY" in path.read_bytes()] == [0o600]


def test_the_manager_is_told_to_spare_running_agents(account):
    account.install()
    if account.manager == "launchd":
        assert plistlib.loads(account.file.read_bytes())["AbandonProcessGroup"] is True
        return
    for path in (account.file, WEB_UNIT):
        unit = configparser.ConfigParser(interpolation=None, strict=False)
        unit.read(path)
        assert (unit["Service"]["KillMode"], unit["Service"]["OOMPolicy"]) == ("process", "continue")


@systemd_only
@pytest.mark.parametrize("lingered", [False, True])
def test_lingering_is_turned_on_and_left_as_it_was_found(account, lingered):
    stack, lingers = account.stack, account.stack.folder / "lingers"
    if lingered:
        lingers.touch()
    assert "depute service uninstall" in stack.cli("service", "install").stdout
    assert lingers.exists()
    assert "systemctl --user enable depute" in account.calls()
    stack.cli("service", "uninstall")
    assert lingers.exists() == lingered


@systemd_only
def test_what_the_system_refuses_is_said_with_the_next_step(account):
    stack = account.stack
    assert "NO_SUCH is not set" in stack.cli("service", "install", "--env", "NO_SUCH", code=2).stderr
    assert "up --foreground" in stack.cli("service", "install", env={"REFUSING": "systemctl"}, code=1).stderr
    assert not account.file.exists()
    done = stack.cli("service", "install", "--json", env={"REFUSING": "loginctl"})
    assert "sudo loginctl enable-linger" in json.loads(done.stdout)["cautions"][0]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    (programs := tmp_path / ".local/bin").mkdir(parents=True)
    for name in ("depute", "a python 100%"):
        (programs / name).symlink_to(sys.executable)
    unit = tmp_path / "depute.service"
    unit.write_text(systemd_unit([str(programs / "a python 100%"), "-P"], tmp_path / "the variables"))
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}

    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", unit, WEB_UNIT], env=env, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert [line for line in done.stderr.splitlines() if "depute" in line] == []
