"""Alerts through Apprise to a real ntfy server, and to a stand-in for the desktop's."""

import json
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.stack import until

NTFY = Path(__file__).parents[2] / ".tools/ntfy/bin/ntfy"


@pytest.fixture
def ntfy(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    argv = [NTFY, "serve", "--listen-http", address, "--visitor-request-limit-burst", "100000"]
    with (
        subprocess.Popen(argv, env={"HOME": str(tmp_path)}) as server,
        httpx.Client(base_url=f"http://{address}", trust_env=False) as client,
    ):
        try:
            until(lambda: _answers(client))
            yield address, lambda: _messages(client)
        finally:
            server.terminate()


def _answers(client):
    try:
        return client.get("/v1/health").is_success
    except httpx.TransportError:
        return False


def _messages(client):
    return [json.loads(line) for line in client.get("/night/json?poll=1").text.splitlines()]


def test_ntfy_gets_a_test_a_readable_ending_and_one_summary_for_a_batch(stack, ntfy):
    address, messages = ntfy
    stack.configure(notify={"to": [f"ntfy://{address}/night?mode=private"]})
    assert "it took a test" in stack.cli("doctor", "--notify").stdout
    assert address not in stack.cli("config").stdout
    stack.agent("a", "write(f'{launch}.txt', 'x'); ok('Done: 好')")
    job = stack.run("Add CSV export")
    stack.client.pause()
    for check in ("true", "false", "true"):
        stack.submit(batch="backlog", check=check, repairs=0)
    stack.client.resume()
    test, ending, summary = until(lambda: len(got := messages()) > 2 and got)
    assert (test["title"], ending["title"]) == ("A test from depute", "Succeeded: Add CSV export")
    assert all(part in ending["message"] for part in ("Done: 好", "1 file", f"Next: depute diff {job.id}"))
    assert summary["title"] == "backlog has ended: 2 succeeded, 1 failed"


def test_doctor_names_what_each_channel_lacks(stack, tmp_path):
    assert "No notifier is set" in stack.cli("doctor", "--notify", code=2).stderr
    stand_in = tmp_path / "notify-send"
    stand_in.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/shown')
    stand_in.chmod(0o755)
    stack.configure(notify={"command": "false", "to": ["desktop", "nothing://SECRET"]})
    env = {"PATH": f"{tmp_path}:{stack.env['PATH']}"}
    found = json.loads(stack.cli("doctor", "--notify", "--json", env=env, code=1).stdout)
    assert [finding["state"] for finding in found] == ["problem", "ok", "problem"]
    assert "Apprise does not know" in found[2]["detail"]
    assert "SECRET" not in json.dumps(found)
    assert "A test from depute" in (tmp_path / "shown").read_text()
