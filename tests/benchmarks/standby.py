"""How soon a follow-up on the real `opencode acp` reaches the model: `python -m tests.benchmarks.standby`."""

import subprocess
import time

from tests.benchmarks.rig import medians, rig
from tests.benchmarks.verdicts import compared, conclude, judge_ratio, note
from tests.real_cli.clis import furnish
from tests.real_cli.model_server import ModelServer
from tests.real_cli.script import Say
from tests.stack import DEPUTE, folder_outside_tmp

ROUNDS = 5
MODEL = "mock/first"
ACPX = ("acpx", "--agent", "opencode acp", "--model", MODEL, "--approve-all")


def follow_up(stack, server):
    """Each figure is from the start of a whole command to the model's getting the task."""
    env = stack.env | furnish(stack.folder / "home", server.url)
    stack.configure(backends={"agent": {"driver": "acp", "command": ["opencode", "acp"]}})
    server.script("first", Say("Done."))

    def call(*argv):
        subprocess.run(argv, env=env, cwd=stack.workspace, check=True, capture_output=True, input=b"")

    def to_model(*argv):
        before, began = len(server.requests()), time.time()
        call(*argv)
        return server.requests()[before].at - began

    def new_job():
        return to_model(DEPUTE, "run", "Begin", "-m", f"agent:{MODEL}")

    new_job()  # OpenCode sets itself up.
    call(*ACPX, "sessions", "new")
    try:
        call(*ACPX, "prompt", "Begin")
        cold, warm, their_cold, their_warm = medians(
            ROUNDS,
            new_job,
            lambda: to_model(DEPUTE, "run", "Go on", "--continue"),
            lambda: to_model(*ACPX, "exec", "Begin"),
            lambda: to_model(*ACPX, "prompt", "Go on"),
        )
    finally:
        call(*ACPX, "sessions", "close")
    judge_ratio("A follow-up on opencode acp reaches the model", warm, "a cold start", cold, 0.25)
    note("The same through acpx", compared(their_warm, "a cold start", their_cold))


if __name__ == "__main__":
    with rig(folder_outside_tmp) as stack, ModelServer() as server:
        stack.warm_up()
        follow_up(stack, server)
    conclude()
