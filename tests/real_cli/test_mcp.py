"""A real CLI as the parent: set up as the docs say, it loads `depute mcp` and the skill, and delegates."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.integration.mcp_face.host import connect
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Call, Say, Write
from tests.stack import DEPUTE

DOCS = (Path(__file__).parents[2] / "docs/agents.md").read_text()

#: How a person runs each host once, having allowed depute's tools.
PARENTS = {
    "claude": "claude --allowedTools mcp__depute --model first -p",
    "codex": "codex exec --skip-git-repo-check -m first"
    " -c mcp_servers.depute.default_tools_approval_mode=approve",
    "opencode": "opencode run -m mock/first",
    "gemini": "gemini --skip-trust --allowed-mcp-server-names depute --yolo -m first -p",
}


def type_in(real, command):
    env = real.env | {"PATH": f"{real.env['PATH']}:{Path(DEPUTE).parent}", "PWD": str(real.workspace)}
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 100}
    done = subprocess.run(shlex.split(command), cwd=real.workspace, env=env, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("parent", PARENTS)
def test_a_real_parent_delegates_to_a_second_cli_and_gets_the_report(real, server, parent):
    type_in(real, re.search(rf"`({parent} mcp add [^`]+)`", DOCS)[1])
    if parent == "codex":
        with (Path(real.env["HOME"]) / ".codex/config.toml").open("a") as config:
            config.write(re.search(r"```toml\n([^`]+)", DOCS)[1])
    real.cli("skill", "install")
    request = {"task": "Greet the heron", "chain": [CLIS["pi"].target("second")], "wait_seconds": 55}
    server.script("first", Call("delegate", request), Say("Reviewed."))
    server.script("second", Write(real.workspace / "hello.txt", "hello\n"), Say("The heron is greeted."))

    assert "Reviewed." in type_in(real, f"{PARENTS[parent]} 'Have it done'")

    [job] = real.client.list()
    before, after = server.requests("first")
    assert (job.state, job.source, job.workspace) == ("succeeded", "mcp", str(real.workspace))
    assert all(map(after.mentions, (f"Job {job.id} succeeded", "The heron is greeted.", "A hello.txt")))
    # Each host lists a skill by its description, or by its path.
    assert any(map(before.mentions, ("Delegate coding work to other agent CLIs", "depute/SKILL.md")))


def test_backends_finds_a_real_clis_models(real):
    with connect(real) as host:
        assert host.call("backends", models="pi", search="SECOND")["text"] == CLIS["pi"].target("second")
