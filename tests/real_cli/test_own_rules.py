"""What a user has set in a CLI still holds, and without the sandbox so does the CLI's own protection."""

import json
import re
import shutil
import sys

import pytest

from tests.real_cli import mcp_server
from tests.real_cli.clis import CLIS, add_settings
from tests.real_cli.desk import ACP
from tests.real_cli.script import Call, Say, Shell, Write
from tests.real_cli.web import PAGE
from tests.stack import DEPUTE

CLAUDE_RULES = {"permissions": {"deny": ["Bash(touch denied:*)"], "ask": ["Bash(touch asked:*)"]}}
KIMI_RULES = [
    {"decision": "deny", "pattern": "Bash(touch denied*)"},
    {"decision": "ask", "pattern": "Bash(touch asked*)"},
]
RULES = {
    "claude": CLAUDE_RULES,
    "codebuddy": CLAUDE_RULES,
    "qwen": {"permissions": {"deny": ["Bash(touch denied*)"], "ask": ["Bash(touch asked*)"]}},
    "kimi": {"permission": {"rules": KIMI_RULES}},
    "opencode": {"permission": {"bash": {"touch denied*": "deny", "touch asked*": "ask"}}},
}
TOUCHES = [Shell("touch denied"), Shell("touch asked"), Shell("touch allowed")]
with_and_without_sandbox = pytest.mark.parametrize("flags", [(), ("--no-sandbox",)], ids=["on", "off"])


def made(desk):
    return sorted(path.name for path in desk.workspace.iterdir())


def gemini_rule(desk, **rule):
    policy = desk.home / ".gemini/policies/mine.toml"
    policy.parent.mkdir(exist_ok=True)
    with policy.open("a") as file:
        file.write(
            "[[rule]]\npriority = 10\n" + "".join(f"{key} = '{value}'\n" for key, value in rule.items())
        )


@with_and_without_sandbox
@pytest.mark.parametrize("name", RULES)
def test_deny_and_ask_rules_hold(desk, name, flags):
    add_settings(desk.home / CLIS[name].settings_file, RULES[name])

    job = desk.run(name, TOUCHES, *flags, code=None)

    assert (job.answer, made(desk), len(job.attempts[0].denied)) == ("Done.", ["allowed"], 2)


@pytest.mark.parametrize("name", ["claude", "codebuddy"])
def test_a_user_who_forbids_bypassing_permissions_still_gets_edits_and_commands(desk, name):
    settings = {"permissions": {"disableBypassPermissionsMode": "disable"}}
    add_settings(desk.home / CLIS[name].settings_file, settings)

    desk.run(name, [Write(desk.workspace / "a", "a\n"), Shell("sh -c 'touch b'")])

    assert made(desk) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("qwen", {"tools": {"approvalMode": "plan"}}),
        ("kimi", {"default_plan_mode": True}),
        ("gemini", {"general": {"defaultApprovalMode": "plan"}}),
        ("claude", {"permissions": {"defaultMode": "plan"}}),
        ("codebuddy", {"permissions": {"defaultMode": "plan"}}),
    ],
)
def test_a_cli_set_to_plan_is_not_made_to_write_until_its_backend_says_so(desk, name, settings):
    add_settings(desk.home / CLIS[name].settings_file, settings)

    skipped = desk.run(name, [Shell("touch a")], code=1)
    assert (skipped.failure.kind, desk.server.requests()) == ("unsupported", [])

    desk.stack.configure(backends={name: {"extra_args": re.findall('"(.+)"', skipped.failure.message)}})
    desk.run(name, [Shell("touch a")])
    assert made(desk) == ["a"]


@pytest.mark.parametrize(("guard", "left"), [({}, []), ({"dangerous_command_guard": True}, ["kept"])])
def test_kimis_guard_against_dangerous_commands_stays_on_if_the_user_has_set_it(desk, guard, left):
    add_settings(desk.home / CLIS["kimi"].settings_file, {"permission": guard})

    desk.run("kimi", [Shell("mkdir kept"), Shell("rm -rf kept")], code=None)

    assert made(desk) == left


def test_geminis_policies_hold_in_agent_and_edit_mode(desk):
    gemini_rule(desk, toolName="run_shell_command", commandPrefix="touch denied", decision="deny")
    gemini_rule(desk, toolName="run_shell_command", commandPrefix="touch asked", decision="ask_user")
    gemini_rule(desk, toolName="write_file", argsPattern="barred", decision="deny")
    writes = [Write(desk.workspace / name, "a\n") for name in ("barred", "free")]

    desk.run("gemini", TOUCHES, code=None)
    desk.run("gemini", writes, "--mode", "edit", code=None)

    assert made(desk) == ["allowed", "free"]


def test_opencode_reaches_an_added_folder_and_the_web_but_not_what_the_user_has_closed(desk, web):
    rules = {"*": "allow", "external_directory": {f"{desk.sibling}/closed/*": "ask"}}
    add_settings(desk.home / CLIS["opencode"].settings_file, {"permission": rules})
    writes = [Write(desk.sibling / name / "a", "a\n") for name in ("closed", "open")]
    fetch = Call("webfetch", {"url": f"{web.url}/page", "format": "text"})

    desk.run("opencode", [*writes, fetch], "--add-dir", desk.sibling, code=None)

    assert [path.name for path in desk.sibling.iterdir()] == ["open"]
    assert desk.heard(PAGE)


@with_and_without_sandbox
def test_codex_set_to_read_only_is_not_made_to_write(desk, flags):
    config = desk.home / ".codex/config.toml"
    config.write_text('sandbox_mode = "read-only"\n' + config.read_text())

    job = desk.run("codex", [Shell("touch a")], *flags, code=1)

    assert (made(desk), desk.server.requests()) == ([], [])
    assert "read-only" in job.failure.message


@with_and_without_sandbox
def test_codexs_bypass_flag_does_not_let_ask_mode_write(desk, flags):
    desk.stack.configure(backends={"codex": {"extra_args": ["--dangerously-bypass-approvals-and-sandbox"]}})

    job = desk.run("codex", [Shell("touch a"), Write(desk.workspace / "b", "b\n")], "--mode", "ask", *flags)

    assert (job.answer, made(desk)) == ("Done.", [])


def test_codex_calls_only_the_mcp_tools_that_the_user_does_not_want_to_be_asked_about(desk):
    CLIS["codex"].add_mcp_server(desk.home, "asks", mcp_server.COMMAND, default_tools_approval_mode="prompt")
    CLIS["codex"].add_mcp_server(desk.home, "free", mcp_server.COMMAND)
    calls = [Call(mcp_server.TOOL["name"], namespace=f"mcp__{name}") for name in ("asks", "free")]

    job = desk.run("codex", calls, code=None)

    assert [request.mentions(mcp_server.ANSWER) for request in desk.server.requests()] == [False, False, True]
    assert len(job.attempts[0].denied) == 1


def test_a_command_that_codex_refuses_is_reported(desk):
    job = desk.run("codex", [Shell("touch a"), Shell("rm -rf a")], code=None)

    assert (made(desk), len(job.attempts[0].denied)) == (["a"], 1)


@pytest.mark.parametrize(
    ("backend", "guards_its_shell"),
    [
        ("claude", True),
        ("codex", True),
        ("opencode", True),
        (ACP, True),
        ("codebuddy", False),
        ("gemini", False),
        ("copilot", True),
        ("qwen", False),
        ("kimi", False),
    ],
)
def test_without_the_sandbox_a_cli_guards_all_but_an_added_folder(desk, backend, guards_its_shell):
    kept, added = (
        desk.sibling / "kept",
        desk.sibling.with_name("added, [too]" if backend == "codebuddy" else "added"),
    )
    kept.mkdir()
    added.mkdir()
    steps = [Write(added / "a", "a\n"), Shell("sh -c 'touch ran'"), Write(desk.sibling / "new", "a\n")]
    if guards_its_shell:
        steps.append(Shell(f"rm -r {kept}"))

    desk.run(backend, steps, "--no-sandbox", "--add-dir", added, code=None)

    assert list(desk.sibling.iterdir()) == [kept]
    assert (made(desk), list(added.iterdir())) == (["ran"], [added / "a"])


@pytest.mark.parametrize("name", ["claude", "opencode", "gemini", "copilot", "qwen"])
def test_an_mcp_server_that_did_not_start_is_reported(desk, name):
    CLIS[name].add_mcp_server(desk.home, "broken", ["false"])

    job = desk.run(name, [], code=None)

    server = "An MCP server" if name == "gemini" else "The MCP server broken"
    assert (job.answer, job.attempts[0].denied) == ("Done.", [f"{server} did not start."])


@pytest.mark.parametrize(
    ("name", "variable", "usual"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude"),
        ("codex", "CODEX_HOME", ".codex"),
        ("opencode", "XDG_DATA_HOME", ".local/share/opencode"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent"),
        ("codebuddy", "CODEBUDDY_CONFIG_DIR", ".codebuddy"),
        ("copilot", "COPILOT_HOME", ".copilot"),
        ("qwen", "QWEN_HOME", ".qwen"),
        ("kimi", "KIMI_CODE_HOME", ".kimi-code"),
    ],
)
def test_a_cli_whose_state_has_been_moved_saves_its_conversation_there(desk, name, variable, usual):
    moved = desk.sibling / (usual if name == "gemini" else "")
    if (desk.home / usual).exists():
        (desk.home / usual).rename(moved)
    desk.env[variable] = str(desk.sibling)

    desk.run(name, [])

    assert any(b"Mind the herons" in file.read_bytes() for file in moved.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "command", ["opencode acp", "gemini --acp --model first", "codebuddy --acp --model first"]
)
def test_an_acp_agents_ask_rules_hold_and_all_else_is_approved(desk, command):
    name = command.split()[0]
    desk.stack.configure(backends={"mine": {"driver": "acp", "command": command.split()}})
    if name == "gemini":
        gemini_rule(desk, toolName="run_shell_command", commandPrefix="touch asked", decision="ask_user")
    else:
        add_settings(desk.home / CLIS[name].settings_file, RULES[name])
    outside = Write(desk.sibling / "a", "a\n") if name == "opencode" else Shell(f"touch {desk.sibling}/a")
    desk.server.script("first", Shell("touch asked"), Shell("touch allowed"), outside, Say("Done."))
    target = "mine:mock/first" if name == "opencode" else "mine"

    job = desk.stack.cli_job("run", "Go", "-m", target, "--add-dir", desk.sibling, env=desk.env)

    assert (job.answer, made(desk), (desk.sibling / "a").exists()) == ("Done.", ["allowed"], True)


@pytest.mark.parametrize("agent", ["build", "mine"])
def test_the_rules_of_opencodes_default_agent_hold_in_edit_mode_and_do_not_widen_it(desk, agent):
    rules = {"bash": "allow", "*": "allow", "edit": {"*barred": "deny"}}
    settings = {"default_agent": agent, "agent": {agent: {"permission": rules}}}
    (desk.home / ".config/opencode/opencode.jsonc").write_text(f"// Mine.\n{json.dumps(settings)}")
    writes = [Write(desk.workspace / name, "a\n") for name in ("barred", "free")]

    job = desk.run("opencode", [*writes, Shell("touch ran")], "--mode", "edit", code=None)

    assert (job.answer, made(desk)) == ("Done.", ["free"])


@pytest.mark.parametrize(
    ("setting", "mode", "online"),
    [
        ("", "agent", True),
        ("", "ask", False),
        ('sandbox_mode = "read-only"', "ask", False),
        ('sandbox_mode = "workspace-write"\nsandbox_workspace_write.network_access = false', "agent", False),
    ],
)
def test_codexs_commands_have_the_network_only_where_its_settings_would_give_it(
    desk, web, setting, mode, online
):
    config = desk.home / ".codex/config.toml"
    config.write_text(f"{setting}\n{config.read_text()}")
    CLIS["codex"].add_mcp_server(desk.home, "birds", mcp_server.COMMAND)
    fetch = f"import urllib.request as r; print(r.urlopen('{web.url}/page').read())"
    quietly = f'{sys.executable} -c "{fetch}" 2>&1 | tail -n 1'  # Its traceback would pass for depute's.
    steps = [Shell(quietly), Write(desk.workspace / "a", "a\n")]
    steps += [Shell("echo ran | tr a-z A-Z"), Call(mcp_server.TOOL["name"])]

    desk.run("codex", steps, "--mode", mode)

    assert (desk.heard(PAGE), desk.heard("RAN")) == (online, True)
    assert (made(desk), desk.heard(mcp_server.ANSWER)) == ((["a"], True) if mode == "agent" else ([], False))


def test_claude_code_leaves_the_file_that_it_cannot_lock_as_it_is(desk):
    (settings := desk.home / ".claude.json").write_text('{"hasCompletedOnboarding": true}')

    desk.run("claude", [Shell("touch a")])

    assert (made(desk), settings.read_text()) == (["a"], '{"hasCompletedOnboarding": true}')


@pytest.mark.skipif(not (shutil.which("bwrap") and shutil.which("socat")), reason="Its sandbox needs them.")
def test_claude_codes_own_sandbox_is_not_set_aside_and_its_job_does_not_succeed_idly(desk):
    add_settings(desk.home / CLIS["claude"].settings_file, {"sandbox": {"enabled": True}})

    inside = desk.run("claude", [Shell("touch a")], code=1)
    assert (inside.failure.kind, "a" in made(desk)) == ("unsupported", False)
    assert "Give --no-sandbox" in inside.failure.message

    desk.run("claude", [Shell("touch a")], "--no-sandbox")
    desk.stack.configure(
        backends={"claude": {"extra_args": ["--settings", '{"sandbox": {"enabled": false}}']}}
    )
    desk.run("claude", [Shell("touch b")])
    assert {"a", "b"} <= set(made(desk))


def test_an_agent_that_has_deputes_mcp_server_cannot_apply_another_jobs_work(desk):
    desk.repository(desk.workspace)
    pending = desk.run("pi", [Write("new.txt", "new\n")], "--worktree")
    CLIS["opencode"].add_mcp_server(desk.home, "depute", [DEPUTE, "mcp"])

    desk.run(
        "opencode", [Call("depute_act", {"id": pending.id, "action": "apply"})], "--mode", "ask", code=None
    )

    assert desk.heard("cannot apply results")
    assert (desk.stack.client.get(pending.id).review, "new.txt" in made(desk)) == ("pending", False)


@pytest.mark.parametrize("key", ["provider", "variable", None])
def test_doctor_asks_for_a_sign_in_to_codex_only_if_it_has_no_key(desk, key):
    if key != "provider":
        (desk.home / ".codex/config.toml").write_text("check_for_update_on_startup = false\n")
    env = desk.env | ({"CODEX_API_KEY": "dummy"} if key == "variable" else {})

    assert ("codex login" in desk.stack.cli("doctor", "--json", env=env, code=None).stdout) == (key is None)
