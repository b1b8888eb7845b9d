"""A laptop with a project, and a server that takes its jobs. They share only a Redis."""

import random
from contextlib import contextmanager

from depute.store.keys import Key
from tests.landing import AGENT, KEEP_BOTH, Project


class Pair:
    def __init__(self, new_stack, url, laptops_url=None):
        self.new_stack, self.url = new_stack, url
        self.laptop = new_stack(laptops_url or url)
        self.project, self.client, self.folder = (
            Project(self.laptop),
            self.laptop.client,
            self.laptop.workspace,
        )
        self.server = self.add_server()

    def add_server(self):
        server = self.new_stack(self.url)
        (server.scratch / "mend.sh").write_text(KEEP_BOTH)
        server.agent("agent", AGENT.format(mend=str(server.scratch / "mend.sh")))
        server.configure(worker={"accept_sent": True}, chain=["agent"], trusted=[])
        server.cli("up", "--queue", "gpu")
        return server

    def submit(self, command, **options):
        self.client.pause()
        if "from_" not in options:
            options = {"send": True, "queue": "gpu", "workspace": self.folder} | options
        return self.client.submit(f"Work\n$ ({command})", **options)

    @contextmanager
    def folder_away(self):
        away = self.folder.rename(self.folder.with_name("away"))
        self.client.resume()
        yield
        away.rename(self.folder)

    def wait(self, job, state="succeeded"):
        with self.folder_away():
            job = self.laptop.wait(job)
        assert job.state == state, job.failure
        return job

    def run(self, command, **options):
        return self.wait(self.submit(command, **options))

    def redis(self, *words):
        return self.laptop.store.link.send(lambda redis: redis.execute_command(*words))

    def bytes_in_redis(self):
        return sum(self.redis("HSTRLEN", key, "data") for key in self.redis("KEYS", f"{Key.FILE}*"))


def noise(size):
    return random.Random(size).randbytes(size)
