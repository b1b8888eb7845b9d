"""A real CLI as the parent: set up by `depute connect` alone, it has the server and the skill."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.integration.mcp_face.host import connect
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Call, Say, Write
from tests.stack import DEPUTE

#: How a person runs each host once.
PARENTS = {
    "claude": "claude --model first -p",
    "codex": "codex exec --skip-git-repo-check -m first",
    "opencode": "opencode run -m mock/first",
    "gemini": "gemini --skip-trust -m first -p",
}


def type_in(real, command):
    env = real.env | {"PWD": str(real.workspace)}  # Its PATH has no `depute`.
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 100}
    done = subprocess.run(shlex.split(command), cwd=real.workspace, env=env, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("parent", PARENTS)
def test_a_real_parent_delegates_to_a_second_cli_and_gets_the_report(real, server, parent):
    real.cli("connect", parent, "--yes")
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


@pytest.mark.parametrize("parent", ["claude", "opencode", "gemini"])
def test_the_slash_command_queues_its_task_before_any_model_request(real, server, parent):
    real.configure(chain=[CLIS["pi"].target("second")])
    real.cli("connect", parent, "--yes")
    task, queued = "Greet the heron's $(touch oops) `touch oops`; touch oops", []

    def wait_for_it(_):
        queued.extend(real.client.list())
        return Call("wait", {"ids": [job.id for job in queued], "wait_seconds": 55})

    server.script("first", wait_for_it, Say("Reviewed."))
    server.script("second", Say("The heron is greeted."))
    typed = ["--command", "depute", *task.split()] if parent == "opencode" else [f"/depute {task}"]

    assert "Reviewed." in type_in(real, f"{PARENTS[parent]} {shlex.join(typed)}")

    [job] = queued
    before, after = server.requests("first")
    assert real.client.get(job.id).task == task
    assert before.mentions(f"as job {job.id}")
    assert after.mentions("The heron is greeted.")
    assert not (real.workspace / "oops").exists()


@pytest.mark.parametrize("command", ["submit Task -m pi", "list"])
def test_in_codexs_own_sandbox_the_command_names_the_cause_and_the_way_out(desk, command):
    inside = ["codex", "sandbox", "-c", 'sandbox_mode="workspace-write"', "--", DEPUTE, *command.split()]
    done = subprocess.run(
        inside, cwd=desk.stack.workspace, env=desk.stack.env | desk.env, capture_output=True, text=True
    )
    assert done.returncode
    assert all(part in done.stderr for part in ("agent's own sandbox", "depute connect", "In Codex"))


def test_codex_reaches_the_users_own_home_where_xdg_variables_have_moved_it(new_stack, cli_env, server):
    stack = new_stack()
    stack.agent("a")
    del stack.env["DEPUTE_HOME"]
    stack.env |= cli_env | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(stack.folder))
    stack.cli("connect", "codex", "--yes")
    server.script("first", Call("backends", {}), Say("Seen."))
    stack.configure(tiers={"herons": ["a"]})

    type_in(stack, f"{PARENTS['codex']} Look")

    assert server.requests("first")[-1].mentions("herons")


def test_backends_finds_a_real_clis_models(real):
    with connect(real) as host:
        assert host.call("backends", models="pi", search="SECOND")["text"] == CLIS["pi"].target("second")


def test_a_connected_codex_still_runs_as_a_job_whose_path_lacks_depute(real, server):
    real.cli("connect", "codex", "--yes")
    assert not shutil.which("depute", path=real.env["PATH"])
    server.script("first", Say("Here."))

    job = real.cli_job("run", "Answer", "-m", CLIS["codex"].target("first"))

    assert (job.state, job.answer) == ("succeeded", "Here.")


def test_claudes_first_turn_waits_for_a_server_that_is_slow_to_start(real, server):
    real.cli("connect", "claude", "--yes")
    file = Path(real.env.get("CLAUDE_CONFIG_DIR") or real.env["HOME"], ".claude.json")
    config = json.loads(file.read_text())
    config["mcpServers"]["depute"] |= {"command": "/bin/sh", "args": ["-c", f"sleep 2; exec {DEPUTE} mcp"]}
    file.write_text(json.dumps(config))
    server.script("first", Say("Here."))

    output = type_in(real, f"{PARENTS['claude']} Hello --output-format stream-json --verbose")

    [ours] = json.loads(output.splitlines()[0])["mcp_servers"]
    assert ours["status"] == "connected"
