"""The services' own commands, environments and health checks, as processes on loopback."""

import json
import re
import subprocess

import httpx
import pytest
import redis

from depute.operations.connection import connection_of
from tests.deploy.project import ROOT, free_ports
from tests.integration.mcp_face.host import connect
from tests.landing import Project
from tests.stack import gone, until

IMAGE_ENV = dict(
    pair.split("=")
    for pair in re.search(r"(?m)^ENV (.*)", (ROOT / "deploy/Dockerfile").read_text())[1].split()
)


class Containers:
    """What an engine would do, with the container's paths and addresses swapped for the test's."""

    def __init__(self, services, machine):
        self._services, self._machine, self._running = services, machine, {}
        self._swaps = {
            "/data": str(machine.home),
            "/home/depute": str(machine.folder),
            "0.0.0.0": "127.0.0.1",
        }

    def _swapped(self, text):
        return self._swaps.get(text, text).replace("@redis:", "@127.0.0.1:")

    def _invocation(self, name, argv):
        service = self._services[name]
        env = {"PATH": self._machine.env["PATH"]} | IMAGE_ENV | service["environment"]
        return {
            "args": list(map(self._swapped, argv)),
            "env": {key: self._swapped(value) for key, value in env.items()},
            "cwd": service.get("working_dir", self._machine.folder),
            "stdin": subprocess.DEVNULL,
        }

    def exec(self, name, *argv):
        return subprocess.run(**self._invocation(name, argv), capture_output=True, text=True, timeout=60)

    def healthy(self, name):
        kind, *argv = self._services[name]["healthcheck"]["test"]
        if kind == "CMD-SHELL":
            argv = ["sh", "-c", argv[0].replace("$$", "$")]  # Compose prints its own escapes.
        return self.exec(name, *argv).returncode == 0

    def start(self, name):
        argv = self._services[name]["command"] + (["--bind", "127.0.0.1"] if name == "redis" else [])
        self._running[name] = subprocess.Popen(**self._invocation(name, argv))
        until(lambda: self.healthy(name))

    def alive(self, name):
        return self._running[name].poll() is None

    def stop(self, name, *, crash=False):
        process = self._running.pop(name)
        (process.kill if crash else process.terminate)()
        process.wait(30)

    def close(self):
        for name in reversed(list(self._running)):
            self.stop(name)


@pytest.fixture
def machine(new_stack):
    """The containers' volumes, which trust nothing yet."""
    stack = new_stack()
    stack.configure(trusted=[])
    return stack


@pytest.fixture
def ports():
    return dict(zip(("DEPUTE_REDIS_PORT", "DEPUTE_WEB_PORT"), free_ports(2), strict=True))


@pytest.fixture
def containers(project, machine, ports):
    project.up(machine.workspace)
    project.change(**ports)
    containers = Containers(project.services(), machine)
    try:
        for name in ("redis", "worker", "web"):
            containers.start(name)
        yield containers
    finally:
        containers.close()


def test_a_job_from_the_host_outlives_a_worker_crash_and_a_recreated_stack(
    project, machine, containers, ports, new_stack
):
    script = f"wait_for({str(machine.gate())!r}); write('a.txt', 'a\\n'); ok(str(sorted(os.environ)))"
    machine.configure(chain=[machine.agent("fake", script)])
    host = new_stack(project.host_url())
    assert host.cli_job("run", "Do it", "-C", machine.workspace, code=1).failure.kind == "untrusted"
    containers.exec("worker", "depute", "trust").check_returncode()

    job_id = host.cli("submit", "Do it", "-C", machine.workspace).stdout.strip()
    [launch] = until(machine.launches)
    machine.kill("worker-1")
    assert containers.alive("worker")
    assert not gone(launch["pid"])
    machine.gate().touch()

    job = host.cli_job("wait", job_id)
    assert (len(machine.launches()), job.attempts[0].exit_code) == (1, 0)
    assert "reattached" in [alert.type for alert in job.alerts]
    assert "DEPUTE_REDIS_URL" not in job.answer
    assert "+a" in host.cli("diff", job_id).stdout.splitlines()

    containers.stop("worker")
    until(lambda: not containers.healthy("worker"))
    containers.stop("redis", crash=True)
    assert not containers.healthy("redis")
    containers.start("redis")
    containers.start("worker")
    assert [worker.name for worker in connection_of(host.client).fleet.workers()] == [job.worker]

    token = containers.exec("web", "depute", "token").stdout.strip()
    with httpx.Client(base_url=f"http://127.0.0.1:{ports['DEPUTE_WEB_PORT']}", trust_env=False) as web:
        assert web.get(f"/api/jobs/{job_id}").status_code == 401
        web.headers["Authorization"] = f"Bearer {token}"
        assert web.get(f"/api/jobs/{job_id}").json()["state"] == "succeeded"
        assert web.post(f"/api/jobs/{job_id}/revert").json()["changed"] == ["a.txt"]


def test_the_host_sees_the_workers_clis_and_applies_and_lands_their_results(
    project, machine, containers, new_stack
):
    repository, host = Project(machine), new_stack(project.host_url())
    containers.exec("worker", "depute", "trust").check_returncode()
    fleet = connection_of(host.client).fleet
    until(lambda: any("agent" in worker.backends for worker in fleet.workers()))  # It rereads its config.

    def run(command):
        return host.cli_job(
            "run", f"Do it\n$ ({command})", "-C", machine.workspace, "--worktree", "-m", "agent"
        )

    applied, landed = run("echo a > a.txt"), run("echo theirs >> CHANGELOG.md")
    assert "depute trust" in host.cli("apply", applied.id, code=2).stderr
    host.cli("trust", machine.workspace)
    repository.commit({"CHANGELOG.md": "# Changes\nours\n"})
    host.cli("apply", applied.id)
    host.cli("land", landed.id)
    assert repository.show("CHANGELOG.md") == "# Changes\nours\ntheirs\n"
    assert repository.status() == ["?? a.txt"]

    findings = {each["name"]: each["state"] for each in json.loads(host.cli("doctor", "--json").stdout)}
    assert (findings["agent"], findings["chain"]) == ("ok", "ok")
    with connect(host) as session:
        assert "agent" in session.call("backends")["backends"]


@pytest.mark.usefixtures("containers")
def test_redis_wants_its_password_and_syncs_every_write(project, ports):
    with (
        redis.Redis("127.0.0.1", ports["DEPUTE_REDIS_PORT"]) as anon,
        pytest.raises(redis.AuthenticationError),
    ):
        anon.ping()
    with redis.Redis.from_url(project.host_url()) as server:
        assert server.config_get("appendonly", "appendfsync") == {
            "appendonly": "yes",
            "appendfsync": "always",
        }
