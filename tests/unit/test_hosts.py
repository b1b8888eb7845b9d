"""`depute connect` writes what it shows, keeps the rest of a host's config, and can be undone."""

import json
import os
import tomllib
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.errors import BadInput
from depute_worker.faces.cli.main import execute
from depute_worker.machine.hosts.documents import JsonDocument
from depute_worker.machine.hosts.edits import HostEdit
from depute_worker.machine.hosts.known import HOSTS
from depute_worker.machine.hosts.steps import Table

ZED = """\
// Zed settings
{
    "theme": "One Dark", // "not": {a member},
    "url": "https://example.com/*a*/,}",
    /* servers */
    "context_servers": {
        "other": { "command": "other", },
    },
}
"""


@pytest.fixture
def home(tmp_path):
    clean = {"HOME": str(tmp_path / "home"), "DEPUTE_HOME": str(tmp_path / "depute"), "PATH": os.defpath}
    (tmp_path / "home").mkdir()
    with mock.patch.dict(os.environ, clean, clear=True):
        yield tmp_path / "home"


def put(file, data):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return file


def files(home):
    return {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}


@pytest.mark.parametrize("host", HOSTS)
def test_it_shows_what_it_writes_only_when_told_and_undo_leaves_nothing(home, host, capsys):
    assert execute(["connect", host, "--dry-run"]) == 0
    shown = capsys.readouterr().out
    assert execute(["connect", host]) == 2
    assert not files(home)
    assert execute(["connect", host, "--yes"]) == 0
    written = files(home)
    assert shown.count("Write to ") == len(written)
    assert all(f"Write to {file}:" in shown for file in written)
    assert execute(["connect", host]) == 0  # There is nothing left to ask about.
    assert files(home) == written
    assert execute(["connect", host, "--undo", "--yes"]) == 0
    assert not files(home)


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n", 2).encode(),
    ],
    ids=["LF", "CRLF and BOM", "mixed"],
)
@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("zed", ".config/zed/settings.json", ZED),
        ("codex", ".codex/config.toml", '# Mine\nmodel = "a"  # too\n\n[mcp_servers.other]\ncommand = "b"\n'),
        (
            "claude",
            ".claude/settings.json",
            json.dumps({"permissions": {"allow": ["Read"]}}, indent=2) + "\n",
        ),
        ("cursor", ".cursor/mcp.json", '{"mcpServers":{"好":{"command":"b"}}}\n'),
    ],
)
def test_the_rest_of_a_config_stays_byte_for_byte_behind_its_link(home, host, name, text, saved):
    real = put(home / "dotfiles" / Path(name).name, saved(text))
    real.chmod(0o644)
    (home / name).parent.mkdir(parents=True)
    (home / name).symlink_to(real)
    execute(["connect", host, "--yes"])
    assert b"depute" in real.read_bytes()
    execute(["connect", host, "--undo", "--yes"])
    assert real.read_bytes().rstrip() == saved(text).rstrip()
    assert real.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("text", ["// Zed settings\n// {}\n", "/* Mine */", "// No newline"])
def test_settings_that_are_only_comments_are_kept(home, text):
    file = put(home / ".config/zed/settings.json", text.encode())
    assert execute(["connect", "zed", "--yes"]) == 0
    assert file.read_text().startswith(text)
    assert "depute" in JsonDocument(file.read_text(), file).values()["context_servers"]
    assert execute(["connect", "zed", "--undo", "--yes"]) == 0
    assert file.read_text() == text.rstrip() + "\n{}\n"


def test_an_earlier_set_up_is_brought_up_to_date_and_keeps_what_the_user_added(home):
    config = put(
        home / ".codex/config.toml", b'[mcp_servers.depute]\ncommand = "depute"\nenv_vars = ["KEY"]\n'
    )
    execute(["connect", "codex", "--yes"])
    server = tomllib.loads(config.read_text())["mcp_servers"]["depute"]
    assert (os.path.isabs(server["command"]), server["env_vars"][:2]) == (True, ["KEY", "DEPUTE_HOME"])


CODEX, CLAUDE, ZED_FILE = ".codex/config.toml", ".claude/settings.json", ".config/zed/settings.json"
MY_HOOK = {"matcher": "^depute$", "hooks": [{"type": "command", "command": "my-log"}]}


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("codex", CODEX, 'mcp_servers.other.command = "b"\nmodel = "mine"\n\n[tui]\na = 1\n'),
        ("codex", CODEX, '[mcp_servers.a]\ncommand = "a"\n\n# Profiles\n[profiles.x]\nmodel = "mine"\n'),
        ("codex", CODEX, 'mcp_servers = { other = { command = "b" } }\n'),
        ("claude", CLAUDE, json.dumps({"hooks": {"UserPromptExpansion": [MY_HOOK]}}, indent=2)),
        ("claude", CLAUDE, json.dumps({"permissions": {"allow": ["Bash(echo \ud83d)"]}}, indent=2)),
    ],
)
def test_undo_gives_back_a_config_however_it_is_laid_out(home, host, name, text):
    config = put(home / name, text.encode())
    assert execute(["connect", host, "--yes"]) == 0
    assert host != "codex" or config.read_text().startswith(text.rstrip(" }\n"))
    assert execute(["connect", host, "--undo", "--yes"]) == 0
    assert config.read_text().split() == text.split()


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("codex", CODEX, '[mcp_servers.depute]\nurl = "http://127.0.0.1:1/mcp"\n'),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {"depute": {"command": "docker"}}}'),
        ("opencode", ".config/opencode/opencode.json", '{"command": {"depute": {"template": "Mine"}}}'),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--undo"]])
def test_a_users_own_entry_of_that_name_is_left_alone(home, host, name, text, flags, capsys):
    before = {put(home / name, text.encode()): text.encode()}
    assert execute(["connect", host, "--yes", *flags]) == 2
    assert "of your own" in capsys.readouterr().err
    assert files(home) == before


def test_arguments_and_comments_in_and_around_deputes_entries_stay(home, capsys):
    ours = '"depute": {"command": "/old/depute", "args": ["acp", "--worktree"], "env": {"KEY": "secret"}}'
    zed = put(home / ZED_FILE, f'{{"agent_servers": {{ // Mine\n{ours}, "other": {{"a": 1}}\n}}}}'.encode())
    codex = put(
        home / CODEX,
        b'[mcp_servers.depute]\ncommand = "depute"\nenv_vars = [\n"KEY", # Why\n]\n# Looks\n[tui]\na = 1\n',
    )
    for host in ("zed", "codex"):
        execute(["connect", host, "--yes"])
    assert ("--worktree" in zed.read_text(), "/old/" in zed.read_text()) == (True, False)
    assert "# Why" in codex.read_text()
    capsys.readouterr()
    for host in ("zed", "codex"):
        execute(["connect", host, "--undo", "--yes"])
    shown = capsys.readouterr().out
    assert ("with its env" in shown, "secret" in shown) == (True, False)
    assert JsonDocument(zed.read_text(), zed).values() == {"agent_servers": {"other": {"a": 1}}}
    assert codex.read_text().split() == ["#", "Looks", "[tui]", "a", "=", "1"]


def test_an_edit_that_would_change_another_setting_is_refused(home):
    step = Table(put(home / "a.json", b'{"mine": 1}'), ("depute",), {"command": "depute"})
    with (
        mock.patch.object(Table, "added", return_value='{"depute": {"command": "depute", "mine": 1}}'),
        pytest.raises(BadInput, match="would change your other settings"),
    ):
        HostEdit.of([step])


def test_the_shared_skill_stays_while_another_host_has_it(home):
    skill = home / ".agents/skills/depute/SKILL.md"
    for host in ("codex", "gemini"):
        execute(["connect", host, "--yes"])
    execute(["connect", "codex", "--undo", "--yes"])
    assert skill.exists()
    execute(["connect", "gemini", "--undo", "--yes"])
    assert not skill.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not valid JSON"), ("[]", "one JSON object"), ('{"hooks": 1}', "hooks should be a table")],
)
def test_a_broken_config_is_named_and_nothing_is_written(home, text, cause, capsys):
    before = {put(home / ".claude/settings.json", text.encode()): text.encode()}
    assert execute(["connect", "claude", "--yes"]) == 2
    assert cause in capsys.readouterr().err
    assert files(home) == before


NAMES = st.sampled_from(["a", "b", '"}', "//", ",]"])
TABLES = st.recursive(
    st.just({}),
    lambda table: st.dictionaries(NAMES, table | NAMES | st.lists(NAMES), max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TABLES, st.sampled_from([None, 2, "\t"]), st.sampled_from(["", ' // }, "', " /* , */"]))
def test_any_json_keeps_its_values_and_comments(values, indent, comment):
    text = json.dumps({"top": values}, indent=indent).replace("\n", f"{comment}\n")
    document = JsonDocument(text, Path("a.json"))
    document.set(["top", "new", "key"], [1])
    assert document.values() == {"top": values | {"new": {"key": [1]}}}
    for name in [*values, "new"]:
        document.remove(["top", name])
        assert name not in document.values()["top"]
    assert document.values() == {"top": {}}
    assert not (indent and comment) or document.text.startswith("{" + comment)
