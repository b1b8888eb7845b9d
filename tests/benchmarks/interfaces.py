"""Every command, MCP tool and route, on a small and a large input: `python -m tests.benchmarks.interfaces`.

Small is depute 0.1.0's own repository, with 100 finished jobs and 4 pending results. Large is the Linux
source with a real `node_modules`, 100,000 finished jobs and 1,000 pending results. Nothing here has a target:
the table shows where the gaps are, beside git where git does the same.
"""

import itertools
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager

import click

from depute_worker.faces.cli.main import COMMANDS, Commands
from tests.benchmarks import tours
from tests.benchmarks.copies import copy_finished_job
from tests.benchmarks.rig import RESULT, TOOLS, chosen, rig
from tests.benchmarks.verdicts import note
from tests.integration.mcp_face.host import connect
from tests.integration.web.served import Served, hide_real_clis
from tests.released import COMMIT
from tests.stack import folder_outside_tmp

ROUNDS = 3
#: The git command that does the same, for the names that end so.
PEERS = {
    "run --mode ask": "git status",
    "run": "git status",
    "run --worktree": "git worktree add",
    "run --land": "git worktree add",
    "init": "git worktree add",
    "open": "git worktree add",
    "diff": "git diff",
    "apply": "git apply --index",
    "undo": "git restore",
    "revert --all": "git restore",
    "land": "git cherry-pick",
    "revert": "git revert",
}
#: They serve until they are stopped, stop the stack, or need a service manager or a person's patience.
UNTIMED = {"demo", "down", "service install", "service uninstall", "worker", "acp", "mcp", "serve"}
FLOWS = {
    "brief": "async def main(flow, args):\n    return 1\n",
    "endless": "import asyncio\nasync def main(flow, args):\n    await asyncio.sleep(600)\n",
}
QUESTIONS = [
    *({"run": "true", "ask": True}, {"run": "false", "ask": True}),
    *({"question": "Which?", "options": ["red"]}, {"say": "Done."}),
]


class Scene:
    def __init__(self, stack, web, host):
        self.stack, self.web, self.host = stack, web, host
        self.times, self.numbers = defaultdict(list), itertools.count()

    def watch(self, name, action):
        time.sleep(0.05)  # For the warm process to fork ahead, as it has done when a person types.
        began, outcome = time.perf_counter(), action()
        self.times[name].append(time.perf_counter() - began)
        return outcome

    def finished(self, **options):
        return self.stack.client.wait(self.stack.submit(**options).id).id

    def result(self):
        return self.finished(chain=["editor"], worktree=True, check="true")

    def asking(self):
        return self.stack.submit(chain=["asker"], approvals=True).id

    def await_question(self, job):
        self.stack.until_job(self.stack.client.get(job), lambda job: job.open_questions)

    def end(self, job):
        self.stack.client.cancel(job)
        self.stack.client.wait(job)


def _project(stack, source, commit):
    stack.call("git", "clone", "--quiet", source, project := stack.folder / "project")
    stack.workspace = project
    stack.call("git", "checkout", "--quiet", "-B", "work", commit)
    stack.call("git", "config", "user.name", "Bench")
    stack.call("git", "config", "user.email", "bench@example.invalid")
    (project / ".git/info/exclude").write_text("node_modules\n.depute\n")
    (project / ".depute/flows").mkdir(parents=True)
    for name, text in FLOWS.items():
        (project / f".depute/flows/{name}.py").write_text(text)
    hide_real_clis(stack)
    stack.script("claude", f"echo '{RESULT}'")
    stack.script("editor", f"echo \\# $RANDOM | tee -a Makefile README* > /dev/null; echo '{RESULT}'")
    stack.scratch = stack.folder / "scratch"
    stack.scratch.mkdir()
    stack.acp_agent("asker", driver="cursor-acp", modes=["agent"], turns=[QUESTIONS])
    stack.configure(trusted=[str(project)], sandbox={"writable": [str(stack.scratch), str(stack.stamps)]})


@contextmanager
def scene_of(source, commit, *, jobs, pending, packages=None):
    with rig(folder_outside_tmp) as stack:
        _project(stack, source, commit)
        if packages:  # Without the agents' own programs, which are gigabytes.
            stack.call("cp", "--archive", "--link", packages, "node_modules")
            stack.call("find", "node_modules", "-size", "+1M", "-delete")
        stack.client.wait(stack.submit(chain=["claude"]).id)
        stack.warm_up()
        copy_finished_job(stack, jobs - pending)
        with Served(stack) as web, connect(stack) as host:
            scene = Scene(stack, web, host)
            scene.result()
            copy_finished_job(stack, pending - 1)
            yield scene


def everything(scene):
    """The names of all that could be timed."""
    for name in COMMANDS:
        command = Commands().get_command(None, name)
        inner = command.commands if isinstance(command, click.Group) else [""]
        yield from (f"depute {each}" for each in {f"{name} {each}".strip() for each in inner} - UNTIMED)
    yield from (f"MCP {tool.name}" for tool in scene.host.tools())
    for path, methods in scene.web.get("/openapi.json")["paths"].items():
        yield from (f"{method.upper()} {path.removeprefix('/api')}" for method in methods)


def report(small, large):
    def median(scene, name):
        return statistics.median(scene.times[name]) * 1000

    for name in sorted(large.times, key=lambda name: -median(large, name)):
        figure = f"{median(small, name):.0f} ms small, {median(large, name):.0f} ms large"
        peer = PEERS.get(name.removeprefix("depute ").removeprefix("MCP act ").rpartition("/")[2])
        if peer in large.times:
            ratios = " and ".join(f"{median(each, name) / median(each, peer):.2f}" for each in (small, large))
            figure += f"; {ratios} of `{peer}`"
        note(name, figure)


if __name__ == "__main__":
    every_tour = (tours.commands, tours.tools, tours.routes, tours.git)
    packages = TOOLS / "clis" / "node_modules"
    with (
        scene_of(TOOLS.parent, COMMIT, jobs=100, pending=4) as small,
        scene_of(TOOLS / "linux", "HEAD", jobs=100_000, pending=1000, packages=packages) as large,
    ):
        for _, tour, scene in itertools.product(range(ROUNDS), chosen(*every_tour), (small, large)):
            tour(scene)
        report(small, large)
        for name in everything(small) if chosen(*every_tour) == list(every_tour) else ():
            assert any(f"{each} ".startswith(f"{name} ") for each in small.times), f"No tour times {name}."
