"""The real `acpx` as the editor, and real CLIs behind `depute acp`."""

import json
import subprocess

from tests.real_cli.clis import CLIS, OPENCODE_ASKS
from tests.real_cli.script import Refuse, Say, Shell, Write
from tests.stack import DEPUTE, PATIENCE_SECONDS, until


def test_acpx_sees_a_failover_approves_and_reloads_after_a_killed_worker(real, server):
    real.configure(
        backends={
            name: {"driver": "acp", "command": ["opencode", "acp"], "env": OPENCODE_ASKS} for name in "ab"
        }
    )
    chain = " ".join(
        f"-m {name}:{CLIS['opencode'].model(model)}" for name, model in (("a", "first"), ("b", "second"))
    )
    acpx = [
        "acpx",
        "--agent",
        f"{DEPUTE} acp --approvals {chain}",
        "--approve-all",
        "--format",
        "json",
        "--ttl",
        "1",
    ]
    options = {"cwd": real.workspace, "env": real.env, "stdin": subprocess.DEVNULL, "text": True}

    def run(*args):
        return subprocess.run([*acpx, *args], capture_output=True, check=True, timeout=100, **options).stdout

    def editor_has_closed():
        return json.loads(run("status"))["status"] != "alive"

    started = real.workspace / "started"
    server.script("first", Refuse(401, "Invalid API key."))
    server.script(
        "second",
        Write(real.workspace / "hello.txt", "hello\n"),
        Shell(f"touch {started}; until [ -e {real.gate()} ]; do sleep 0.1; done"),
        Say("The heron is greeted."),
        Say("I remember."),
    )
    run("sessions", "new")
    with subprocess.Popen([*acpx, "prompt", "Greet the heron"], stdout=subprocess.PIPE, **options) as first:
        try:
            until(started.exists, 2 * PATIENCE_SECONDS)
            real.kill()
        finally:
            real.gate().touch()
        shown = first.communicate(timeout=100)[0]
    assert first.returncode == 0
    for part in (
        "Trying b:",
        "session/request_permission",
        "took the job up again",
        "heron is greeted",
        "hello.txt",
    ):
        assert part in shown
    until(editor_has_closed)

    again = run("prompt", "Do you remember?")

    assert all(part in again for part in ("session/load", "I remember."))
    assert server.requests("second")[-1].mentions("Greet the heron")
    assert [job.state for job in real.client.list()] == ["succeeded"] * 2
    until(editor_has_closed)
