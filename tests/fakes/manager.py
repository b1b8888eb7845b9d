"""Stands in for systemctl, loginctl and launchctl: runs the service that the home folder's files describe."""

import os
import plistlib
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil

home, words = Path.home(), sys.argv[1:]
main, lingers = home / "main", home / "lingers"


def described():
    if words[0] == "launchctl":
        agent = plistlib.loads((home / "Library/LaunchAgents/depute.plist").read_bytes())
        return agent["ProgramArguments"], agent["EnvironmentVariables"]
    unit = (home / ".config/systemd/user/depute.service").read_text().replace("%%", "%")
    variables = Path(re.search("EnvironmentFile=(.*)", unit)[1]).read_text()
    env = {name: re.sub(r"\\(.)", r"\1", value) for name, value in re.findall(r'(\w+)="(.*)"', variables)}
    return shlex.split(re.search("ExecStart=(.*)", unit)[1]), env


def stop():
    if main.exists() and psutil.pid_exists(pid := int(main.read_text())):
        os.kill(pid, signal.SIGTERM)
        psutil.wait_procs([psutil.Process(pid)], timeout=5)
    main.unlink(missing_ok=True)


with (home / "calls").open("a") as calls:
    print(*words, file=calls)
if os.environ.get("REFUSING") == words[0]:
    sys.exit("Access denied")
if {"restart", "disable", "bootout"} & set(words):
    stop()
if {"restart", "bootstrap"} & set(words):
    argv, env = described()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    main.write_text(str(subprocess.Popen(argv, env=env, cwd="/", start_new_session=True, **quiet).pid))
if "show-user" in words:
    print("yes" if lingers.exists() else "no")
if "enable-linger" in words:
    lingers.touch()
if "disable-linger" in words:
    lingers.unlink()
