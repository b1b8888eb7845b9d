"""A copy of `deploy/`, set up by its own script and read by the real Compose tool. No engine is needed."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / ".tools/compose/bin/docker-compose"
USER_ID, GROUP_ID = "1234", "4321"


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Project:
    def __init__(self, folder):
        self.deploy, self._bin = folder / "deploy", folder / "bin"
        self.settings, self.docker_calls = self.deploy / ".env", folder / "docker-calls"
        shutil.copytree(ROOT / "deploy", self.deploy, ignore=shutil.ignore_patterns("*.env"))
        self._bin.mkdir()
        self.stand_in("docker", f'echo "$*" >> {self.docker_calls}')
        self.stand_in("id", f'[ "$1" = -u ] && echo {USER_ID} || echo {GROUP_ID}')
        self.env = {"PATH": f"{self._bin}:/usr/bin:/bin", "HOME": str(folder)}

    def stand_in(self, name, script):
        (self._bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self._bin / name).chmod(0o755)

    def run(self, *argv):
        return subprocess.run(argv, cwd=self.deploy, env=self.env, capture_output=True, text=True)

    def up(self, *args):
        return self.run(self.deploy / "up", *args)

    def change(self, **settings):
        """Edit .env, as a person would."""
        kept = [line for line in self.settings.read_text().splitlines() if line.split("=")[0] not in settings]
        self.settings.write_text("\n".join([*(f"{k}={v}" for k, v in settings.items()), *kept]) + "\n")

    def host_url(self):
        return self.run("bash", "-c", "source .env && printenv DEPUTE_REDIS_URL").stdout.strip()

    def services(self):
        done = self.run(COMPOSE, "config", "--format", "json")
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["services"]
