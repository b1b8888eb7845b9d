"""`doctor`, `models`, `config`, Cursor's quota and the demo."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from depute.errors import DeputeError
from depute_worker.machine import backends
from depute_worker.machine.cursor_quota import cursor_quota
from tests.stack import DEPUTE


def install(stack, name, script):
    program = stack.scratch / "bin" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:/usr/bin:/bin"}


@pytest.mark.slow
def test_doctor_gives_the_command_that_mends_each_problem(stack):
    install(stack, "claude", """[ "$1" = --version ] && echo 2.1.0 || echo '{"loggedIn": false}'""")
    install(stack, "codex", "echo 0.1.0")
    env = install(stack, "gemini", "echo 0.7.0")
    found = {each["name"]: each for each in json.loads(stack.cli("doctor", "--json", env=env).stdout)}
    assert found["claude"]["detail"].startswith("2.1.0, says that it is not signed in")
    assert found["claude"]["fix"] == "Sign in with: claude auth login"
    assert found["chain"]["fix"].endswith("""depute config set chain '["codex", "gemini"]'""")
    assert {found[name]["state"] for name in ("redis", "worker", "git")} == {"ok"}
    stack.configure(chain=["qodercn"], notify={"command": "no-such-notifier"})
    assert "no-such-notifier is not installed" in stack.cli("doctor", env=env, code=1).stdout
    printed = stack.cli("doctor", env=env, code=1).stdout
    assert "✗ qodercn     not installed\n              Install it with: npm" in printed
    assert max(map(len, printed.splitlines())) <= 80


@pytest.mark.slow
def test_models_are_cached_until_a_refresh(stack):
    env = install(stack, "opencode", "echo acme/old")
    assert stack.cli("models", "opencode", env=env).stdout == "opencode:acme/old\n"
    install(stack, "opencode", "echo acme/new")
    assert stack.cli("models", "opencode", env=env).stdout == "opencode:acme/old\n"
    assert stack.cli("models", "opencode", "--refresh", env=env).stdout == "opencode:acme/new\n"


def test_a_probe_that_hangs_gives_no_answer(stack, monkeypatch):
    monkeypatch.setattr(backends, "PROBE_SECONDS", 0.2)
    monkeypatch.setenv("PATH", install(stack, "opencode", "sleep 600")["PATH"])
    assert backends.list_models(stack.client.home, ["opencode"], refresh=True) == {"opencode": None}


@pytest.mark.slow
def test_config_keeps_comments_hides_secrets_and_refuses_what_is_wrong(stack):
    file = stack.home / "config.toml"
    file.write_bytes(
        b"\xef\xbb\xbf# Mine\r\n[Limits]\r\nStall = 10 # short\r\n"
        b'[backends.pi]\r\nenv = { KEY = "dummy-key" }\r\n'
    )
    stack.cli("config", "set", "limits.stall", "2m")
    stack.cli("config", "set", "chain", '["pi", "claude:sonnet"]')
    before = file.read_text()
    assert "# Mine" in before
    assert 'Stall = "2m" # short' in before
    assert stack.cli("config", "get", "limits.stall").stdout == "120.0\n"
    assert "dummy-key" not in stack.cli("config").stdout
    assert "limits.stal: unknown key" in stack.cli("config", "set", "limits.stal", "1", code=2).stderr
    assert file.read_text() == before
    stack.cli("config", "unset", "chain")
    assert stack.cli("config", "get", "chain").stdout == "[]\n"


def test_cursors_quota_is_off_by_default_and_never_gives_the_token_away(stack, monkeypatch):
    tokens = []

    class Cursor(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            tokens.append(self.headers["Authorization"])
            self.send_response({"/": 200, "/moved": 302}[self.path])
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(
                b'{"billingCycleEnd": "1800000000000", "planUsage": {"totalPercentUsed": "41.5"}}'
            )

        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            self.send_error(401)

    monkeypatch.setenv("CURSOR_AUTH_TOKEN", "dummy-token")
    with HTTPServer(("127.0.0.1", 0), Cursor) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            endpoint = f"http://127.0.0.1:{server.server_port}/"
            assert (cursor_quota(stack.client.home, endpoint), tokens) == (None, [])
            stack.configure(cursor_quota=True)
            quota = cursor_quota(stack.client.home, endpoint)
            with pytest.raises(DeputeError, match="HTTP 401") as refusal:
                cursor_quota(stack.client.home, endpoint + "moved")
        finally:
            server.shutdown()
    assert (quota.percent_used, quota.cycle_end.year, quota.limit_cents) == (41.5, 2027, None)
    assert tokens == ["Bearer dummy-token", "Bearer dummy-token", None]
    assert "dummy-token" not in quota.model_dump_json() + str(refusal.value)


@pytest.mark.slow
def test_the_demo_turns_a_backlog_into_commits_in_a_folder_of_its_own(stack):
    (temporary := stack.scratch / "tmp").mkdir()
    shown = stack.cli("demo", env={"TMPDIR": str(temporary)}).stdout
    assert all(
        part in shown for part in ("is a script", "! failover", "! stalled", "SIGKILL", "! reattached", "✓")
    )
    assert "2 landed · 1 pending · 0 failed · 1 answered" in shown
    assert re.search(r"git log --oneline\n\w+ Add CSV export\n\w+ Add an average", shown)
    assert (list(temporary.iterdir()), stack.client.list()) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize("is_up", [False, True], ids=["down", "up"])
def test_on_a_read_only_mount_as_in_claude_codes_sandbox_submit_names_the_way_out(new_stack, is_up):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this system gives no mount namespace")
    stack = new_stack()
    stack.agent("a")
    stack.cli("up" if is_up else "down")
    inside = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', stack.home]
    options = {"cwd": stack.workspace, "env": stack.env, "input": "", "capture_output": True, "text": True}

    done = subprocess.run([*inside, DEPUTE, "submit", "Task", "-m", "a"], **options)

    assert ("sandbox.excludedCommands" in done.stderr, "Traceback" in done.stderr) == (True, False), done
    assert not stack.client.list()
