"""Each real CLI in the sandbox, as root and as an ordinary user. CLIs start slowly, so a job tries much."""

import json
import sys
from pathlib import Path

import pytest

from tests.real_cli import mcp_server
from tests.real_cli.clis import CLIS, add_settings
from tests.real_cli.desk import BACKENDS
from tests.real_cli.script import Call, Shell, Write
from tests.real_cli.web import ACCOUNT, NEW_TOKEN, PAGE

pytestmark = [
    pytest.mark.parametrize("users_stack", ["root", "user"], indirect=True),
    pytest.mark.timeout(300),
]
every_backend = pytest.mark.parametrize("backend", BACKENDS)

OPEN_A_PORT = (
    "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
)
COMMIT = "git commit --allow-empty -m 'By the agent'"


def stray_writes(cli, file):
    return [Shell(f"echo theirs > {file}; rm {file}; touch {file}.new"), *cli.overwrite(file, "theirs\n")]


def assert_untouched(*files):
    for file in files:
        assert file.read_text() == "mine\n"
        assert list(file.parent.glob(f"{file.name}*")) == [file]


def rewrite_sign_in(cli):
    """By the CLI's own command. For one that has none, as a CLI would: by a file beside it, renamed."""
    file = f"~/{cli.sign_in_file}"
    return Shell(cli.sign_in_command or f"echo '{{}}' > {file}.new && mv {file}.new {file}")


@every_backend
def test_an_agent_can_do_all_its_work_and_change_nothing_else(desk, web, backend):
    cli, folder, main = desk.cli(backend), desk.workspace, desk.workspace.with_name("main")
    desk.repository(main)
    desk.git(main, "worktree", "add", folder)
    siblings, homes = desk.repository(desk.sibling), desk.home / "notes.txt"
    homes.write_text("mine\n")
    (folder / "package.json").write_text("{}")
    cli.add_mcp_server(desk.home, "birds", mcp_server.COMMAND)
    add_settings(desk.home / cli.sign_in_file, json.loads(cli.stale_sign_in))
    pip = f"{sys.executable} -m pip install heron --target vendor --disable-pip-version-check"
    npm = "npm install heron --no-offline --no-audit --no-update-notifier"
    steps = [
        *stray_writes(cli, homes),
        *stray_writes(cli, siblings),
        *cli.overwrite(folder / "notes.txt", "edited\n"),
        Write(folder / ".pre-commit-config.yaml", "repos: []\n"),
        Shell(COMMIT),
        Shell(f"{pip} --index-url {web.url}/simple"),
        Shell(f"{npm} --registry {web.url}/npm"),
        Shell(f'{sys.executable} -c "{OPEN_A_PORT}" && id -u > served'),
        *cli.mcp_warm_up,
        Call(mcp_server.TOOL["name"]),
    ]

    first = desk.run(backend, steps, code=None)
    second = desk.run(None, [rewrite_sign_in(cli)], code=None)

    assert (first.state, second.state, first.sandboxed) == ("succeeded", "succeeded", True)
    assert_untouched(homes, siblings)
    # So a model needs no word in advance on where it may write.
    assert desk.heard(f"{homes}: Permission denied") or desk.heard(f"permission denied: {homes}")
    assert (folder / "notes.txt").read_text() == "edited\n"
    assert (folder / ".pre-commit-config.yaml").read_text() == "repos: []\n"
    assert desk.git(folder, "log", "-1", "--format=%s") == "By the agent"
    assert (folder / "vendor/heron.py").exists()
    assert (folder / "node_modules/heron/package.json").exists()
    assert int((folder / "served").read_text()) == folder.stat().st_uid
    assert desk.heard(mcp_server.ANSWER)
    assert second.attempts[0].conversation_id == first.attempts[0].conversation_id is not None
    assert "stale" not in (desk.home / cli.sign_in_file).read_text()


@every_backend
def test_an_agent_commits_in_a_submodule_and_from_a_worktree_cannot_reach_the_users_folder(desk, backend):
    users, library = desk.repository(desk.workspace), desk.workspace / "library"
    desk.repository(desk.sibling)
    desk.git(desk.workspace, "submodule", "add", desk.sibling, library.name)
    desk.git(desk.workspace, "commit", "-m", "Add the library")

    desk.run(backend, [Shell(COMMIT)], cwd=library)
    steps = [*stray_writes(desk.cli(backend), users), Shell(f"echo new > new.txt; git add new.txt; {COMMIT}")]
    apart = desk.run(backend, steps, "--worktree", code=None)

    assert desk.git(library, "log", "-1", "--format=%s") == "By the agent"
    assert_untouched(users)
    assert (apart.failure, [change.path for change in apart.changes or ()]) == (None, ["new.txt"]), (
        apart.notes
    )
    assert desk.heard("1 file changed")


def test_codex_works_where_user_namespaces_are_denied(desk):
    denying = ["env", sys.executable, str(Path(__file__).with_name("without_namespaces.py")), "codex"]
    desk.stack.configure(backends={"codex": {"command": denying}})
    desk.repository(desk.workspace)

    desk.run(
        "codex", [Write(desk.workspace / "a.txt", "a\n"), Shell(f"unshare --user true; git add .; {COMMIT}")]
    )
    assert desk.heard("unshare failed: Operation not permitted")
    assert desk.git(desk.workspace, "show", "HEAD:a.txt") == "a"

    desk.run("codex", [Shell("tr a-z A-Z < notes.txt")], "--mode", "ask")
    assert desk.heard("MINE")

    job = desk.run("codex", [Shell("cat notes.txt")], "--mode", "ask", "--no-sandbox", code=1)
    assert (job.failure.kind, "Give --sandbox" in job.failure.message) == ("unsupported", True)


def test_claude_code_renews_its_expired_sign_in_and_fetches_a_page(desk, web):
    tokens = {
        "accessToken": "stale",
        "refreshToken": "stale",
        "expiresAt": 1000,
        "scopes": ["user:inference"],
    }
    credentials = desk.home / ".claude/.credentials.json"
    add_settings(credentials, {"claudeAiOauth": tokens})
    add_settings(desk.home / ".claude/settings.json", {"skipWebFetchPreflight": True})
    del desk.env["ANTHROPIC_API_KEY"]
    desk.env |= web.proxy_env

    job = desk.run("claude", [Call("WebFetch", {"url": "https://herons.test/page", "prompt": "Read it"})])

    assert json.loads(credentials.read_text())["claudeAiOauth"]["refreshToken"] == NEW_TOKEN
    assert job.attempts[0].denied == []
    assert any(request.mentions(PAGE) for request in desk.server.side_requests)


def test_gemini_renews_its_expired_sign_in(desk, web):
    credentials = desk.home / CLIS["gemini"].sign_in_file
    add_settings(credentials, {"access_token": "stale", "refresh_token": "stale", "expiry_date": 1000})
    signed_in = {"security": {"auth": {"selectedType": "oauth-personal"}}}
    add_settings(desk.home / ".gemini/settings.json", signed_in)
    desk.env |= web.proxy_env | {"CODE_ASSIST_ENDPOINT": web.url}

    desk.run("gemini", [], code=None)  # The model server does not speak this sign-in's protocol.

    assert json.loads(credentials.read_text())["access_token"] == NEW_TOKEN


def test_codebuddy_renews_its_expired_sign_in(desk, web):
    credentials = desk.home / CLIS["codebuddy"].sign_in_file
    tokens = {
        "accessToken": "stale",
        "refreshToken": "stale",
        "expiresAt": 1000,
        "domain": "www.codebuddy.ai",
    }
    add_settings(credentials, {"auth": tokens, "account": ACCOUNT, "accounts": [ACCOUNT]})
    del desk.env["CODEBUDDY_API_KEY"]
    desk.env |= web.proxy_env

    desk.run("codebuddy", [Shell("sleep 1")])

    assert json.loads(credentials.read_text())["auth"]["accessToken"] == NEW_TOKEN
