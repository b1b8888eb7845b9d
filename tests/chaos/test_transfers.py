"""Kills while code is on its way to another home, and while its result is on its way back."""

import hashlib
import signal
from contextlib import ExitStack

import pytest

from depute.store.keys import Key
from tests.chaos.fates import fated
from tests.network import Cable, outside_redis, url_of
from tests.stack import PATIENCE_SECONDS, until
from tests.two_homes import Pair, noise

pytestmark = pytest.mark.timeout(600)

SIZE = 6_000_000
DIGEST = hashlib.sha256(noise(SIZE)).hexdigest()
SEND = ("submit", "Work\n$ (sha256sum < data.bin > digest.txt)", "--send", "--queue", "gpu")


class Network:
    """A durable Redis, and each machine's cable to it."""

    def __init__(self, folder, held):
        self._folder, self._server, self._port = folder, held.enter_context(ExitStack()), None
        self.restart_redis()
        self.laptop, self.server = (held.enter_context(Cable(self._port)) for _ in range(2))

    def restart_redis(self):
        self._server.close()
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        self._port = self._server.enter_context(outside_redis(self._folder, *durable, port=self._port))


@pytest.fixture
def network(tmp_path):
    with ExitStack() as held:
        yield Network(tmp_path, held)


@pytest.fixture
def pair(network, new_stack):
    return Pair(new_stack, url_of(network.server.port), url_of(network.laptop.port))


def kill_halfway(victim, cable, command, pair, network):
    until(lambda: cable.is_jammed)
    {"command": command.kill, "worker": pair.server.kill, "redis": network.restart_redis}[victim]()
    cable.cut(), cable.unjam(), cable.mend()  # What was on its way is lost too.
    said = command.communicate(timeout=PATIENCE_SECONDS)[1]
    assert command.returncode == (-signal.SIGKILL if victim == "command" else 0), said


@pytest.mark.parametrize(
    ("victim", "side"),
    [("command", "laptop"), ("redis", "laptop"), ("worker", "server"), ("redis", "server")],
)
def test_code_arrives_whole_after_a_kill_halfway(pair, network, victim, side):
    (pair.folder / "data.bin").write_bytes(noise(SIZE))
    cable = getattr(network, side)
    cable.jam_after(SIZE // 2)

    kill_halfway(victim, cable, pair.laptop.spawn(*SEND), pair, network)

    if victim == "command":
        pieces = pair.redis("KEYS", f"{Key.FILE}*")
        assert (pair.client.list(), {pair.redis("TTL", piece) > 0 for piece in pieces}) == ([], {True})
        pair.laptop.cli(*SEND)
    (job,) = map(pair.laptop.wait, pair.client.list())
    assert (job.state, len(pair.server.launches())) == ("succeeded", 1), job.failure
    pair.client.apply(job.id)
    assert (pair.project.read("digest.txt").split()[0], pair.bytes_in_redis()) == (DIGEST, 0)


@pytest.mark.parametrize(
    ("victim", "side"),
    [("command", "laptop"), ("redis", "laptop"), ("worker", "server"), ("redis", "server")],
)
def test_a_result_arrives_whole_after_a_kill_halfway(pair, network, victim, side):
    (pair.server.scratch / "made").write_bytes(noise(SIZE))
    job = pair.run(f"cp {pair.server.scratch}/made data.bin")
    cable = getattr(network, side)
    cable.jam_after(SIZE // 2)

    kill_halfway(victim, cable, pair.laptop.spawn("apply", job.id), pair, network)

    if victim == "command":
        assert (pair.project.status(), pair.project.get(job).review) == ([], "pending")
        pair.laptop.cli("apply", job.id)
    assert hashlib.sha256((pair.folder / "data.bin").read_bytes()).hexdigest() == DIGEST
    assert (pair.project.status(), pair.project.get(job).review) == (["?? data.bin"], "applied")
    assert not list(pair.client.home.job_folder(job.id).glob("*/turn.zip"))


def test_a_job_is_whole_or_absent_when_its_sender_dies_at_each_step(pair):
    def send(number):
        pair.project.write({"n.txt": f"{number}\n"})
        task = f"Work\n$ (cp n.txt {number}.txt)"
        return [
            ["submit", task, "--send", "--queue", "gpu", "--key", str(number), "-C", str(pair.folder)],
            {},
        ]

    with fated(pair.laptop.env) as command:
        command(client=send("first")), command(client=send("second"))  # These fill caches.
        _, steps = command(client=send("third"))
        for number, step in enumerate(steps):
            assert command(client=send(number), die=step)[0] == -signal.SIGKILL, step
            assert command(client=send(number))[0] == 0, step
        command(client=send("last"), die=next(step for step in steps if " in packing._pieces" in step[0]))

    jobs = list(map(pair.laptop.wait, pair.client.list(limit=200)))
    assert len(jobs) == len(pair.server.launches()) == len(steps) + 3
    assert all(f"+{job.key}\n".encode() in pair.client.diff(job.id) for job in jobs)
    assert (pair.bytes_in_redis(), pair.project.status()) == (0, ["?? n.txt"])
    pair.laptop.cli("gc")
    assert not list(pair.laptop.home.glob("shadows/*/jobs/sent.*"))


def test_a_job_gets_its_files_when_the_worker_dies_at_each_step_of_unpacking(pair):
    def send(number):
        pair.project.commit({f"{number}/kept.txt": "kept\n", "app.txt": f"{number}\n"})
        pair.project.write({"app.txt": f"{number} edited\n"})
        seen = "git status --porcelain; cat app.txt; git rev-parse HEAD"
        task = f'Work\n$ (seen=$({seen}); echo "$seen" > seen.txt)'
        return pair.client.submit(task, send=True, queue="default", workspace=pair.folder)

    pair.server.cli("down")
    with fated(pair.server.env) as work:
        send("first"), work(), send("second")
        steps = [
            step for step in work()[1] if any(f" in {file}." in step[0] for file in ("stand_in", "fleet"))
        ]
        assert len(steps) > 8
        for number, step in enumerate(steps):
            job = send(number)
            assert (work(die=step)[0], work()[0]) == (-signal.SIGKILL, 0), step
            assert pair.client.get(job.id).failure is None, step
            wanted = f"+ M app.txt\n+{number} edited\n+{pair.project.tip()}\n"
            assert wanted.encode() in pair.server.client.diff(job.id), step


def test_a_result_is_applied_once_when_the_command_dies_at_each_step(pair):
    def apply(number):
        job = pair.run(f"echo {number} >> CHANGELOG.md; echo {number} > n.txt")
        return [["apply", job.id], {}]

    with fated(pair.laptop.env) as command:
        command(client=apply("first"))
        _, steps = command(client=apply("second"))
        for number, step in enumerate(steps):
            words = apply(number)
            assert command(client=words, die=step)[0] == -signal.SIGKILL, step
            assert command(client=words)[0] == 0, step

    assert pair.project.read("CHANGELOG.md").split()[4:] == list(map(str, range(len(steps))))
    assert pair.project.status() == [" M CHANGELOG.md", "?? n.txt"]
    assert {job.review for job in pair.client.list(limit=200)} == {"applied"}
