"""How far each CLI is opened, with the sandbox and without, and that its user's rules are kept."""

import json
import re

import pytest

from depute.request import Mode
from depute_worker.drivers import load_driver
from depute_worker.drivers.driver import ProposedTurn
from tests.unit.drivers.acp_peer import Peer, select
from tests.unit.drivers.playback import JSON_DRIVERS, new_driver, play

BYPASS = "--dangerously-bypass-approvals-and-sandbox"
READ_ONLY = 'sandbox_mode = "read-only"'
OFFLINE = "sandbox_workspace_write.network_access = false"
LIFTS_ITS_GUARD = {
    "claude": "bypassPermissions",
    "codebuddy": "bypassPermissions",
    "qoder": "--dangerously-skip-permissions",
    "codex": "danger-full-access",
    "cursor": "--approve-mcps",
}


@pytest.fixture
def put(tmp_path):
    def put(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return put


@pytest.fixture
def launch(tmp_path):
    def launch(name, **turn):
        return new_driver(name, workspace=tmp_path / "app", **turn).launch({"HOME": str(tmp_path)})

    return launch


@pytest.fixture
def objection(tmp_path):
    def objection(mode=Mode.AGENT, sandboxed=True, extra_args=(), driver="codex", command=()):
        places = {"workspace": tmp_path / "app", "env": {"HOME": str(tmp_path)}, "command": command}
        return load_driver(driver).objection(
            ProposedTurn(mode=mode, sandboxed=sandboxed, extra_args=extra_args, **places)
        )

    return objection


@pytest.mark.parametrize(("name", "flag"), LIFTS_ITS_GUARD.items())
def test_a_clis_own_guard_is_lifted_only_in_the_sandbox(launch, name, flag):
    assert flag in launch(name, sandboxed=True).args
    assert flag not in launch(name).args


@pytest.mark.parametrize("name", sorted({*JSON_DRIVERS} - {"codex", "codebuddy"}))
@pytest.mark.parametrize("mode", ["ask", "edit"])
def test_the_sandbox_does_not_widen_the_narrower_modes(launch, name, mode):
    assert launch(name, mode=mode, sandboxed=True).args == launch(name, mode=mode).args


@pytest.mark.parametrize("name", ["claude", "codebuddy", "qoder", "codex", "gemini", "opencode"])
def test_a_cli_is_told_of_an_added_folder(launch, name, tmp_path):
    (added := tmp_path / "added").mkdir()
    assert str(added) in repr(launch(name, writable=[added]))


def test_opencode_approves_nothing_that_a_rule_asks_about_and_goes_on(launch):
    started = launch("opencode", sandboxed=True)
    config = json.loads(started.env["OPENCODE_CONFIG_CONTENT"])
    assert "--auto" not in started.args
    assert (config["experimental"], "permission" in config) == ({"continue_loop_on_deny": True}, False)


def test_codebuddys_ask_rules_become_denials(launch, put):
    put(".codebuddy/settings.json", '\ufeff{"permissions": {"ask": ["Bash(git push:*)", "-y"]}}')
    put("app/.codebuddy/settings.local.json", '{"permissions": {"ask": ["Write"]}}')
    assert launch("codebuddy").args[-3:] == ["--disallowedTools", "Bash(git push:*)", "Write"]


@pytest.mark.parametrize("mode", ["edit", "agent"])
def test_without_the_sandbox_codebuddy_may_edit_only_the_jobs_folders(mode):
    args = new_driver("codebuddy", mode=mode, writable=["/my [old] files"]).launch({}).args
    assert "acceptEdits" not in args
    assert args[-2:] == ["Edit(//app/**)", "Edit(//my??old??files/**)"]


def test_geminis_own_policies_are_kept_beside_the_modes(launch, put, tmp_path):
    assert str(tmp_path / ".gemini/policies") in launch("gemini", mode="edit").args
    put(".gemini/settings.json", '{"policyPaths": ["/mine"]}')
    assert "/mine" in launch("gemini", mode="edit").args


@pytest.mark.parametrize(
    ("file", "text", "extra_args"),
    [
        (".codex/config.toml", READ_ONLY, []),
        (".codex/config.toml", 'default_permissions = ":read-only"', []),
        (".codex/careful.config.toml", READ_ONLY, ["-p", "careful"]),
        ("app/.codex/config.toml", READ_ONLY, []),
        (".codex/config.toml", "", ["-c", "sandbox_mode=read-only"]),
        (".codex/config.toml", "", ["--sandbox=read-only"]),
    ],
)
def test_codex_set_to_read_only_takes_no_job_that_writes(objection, put, file, text, extra_args):
    put(file, text)
    assert "read-only" in objection(extra_args=extra_args)
    assert "read-only" in objection(extra_args=extra_args, sandboxed=False)
    assert objection(Mode.ASK, extra_args=extra_args) is None


def test_a_project_cannot_loosen_codexs_settings_but_the_users_backend_can(objection, launch, put):
    put(".codex/config.toml", READ_ONLY)
    put("app/.codex/config.toml", 'sandbox_mode = "danger-full-access"')
    assert objection()

    mine = ["--sandbox", "workspace-write"]
    assert objection(extra_args=mine) is None
    assert launch("codex", extra_args=mine, sandboxed=True).args.count("--sandbox") == 1


@pytest.mark.parametrize(("rule", "system"), [(OFFLINE, "darwin"), ('default_permissions = "mine"', "linux")])
def test_a_rule_that_needs_codexs_own_sandbox_needs_ours_off(objection, put, monkeypatch, rule, system):
    monkeypatch.setattr("sys.platform", system)
    put(".codex/config.toml", rule)
    assert "--no-sandbox" in objection()
    assert objection(sandboxed=False) is None


@pytest.mark.parametrize(("rule", "mode"), [(OFFLINE, "agent"), ("", "ask")])
def test_on_linux_codex_keeps_its_commands_offline_inside_ours(objection, launch, put, rule, mode):
    put(".codex/config.toml", rule)
    args = launch("codex", mode=mode, sandboxed=True).args
    assert (objection(Mode(mode)), "--sandbox" in args) == (None, False)
    assert "network={enabled=false}" in " ".join(args)


@pytest.mark.parametrize(("earlier", "kind"), [([], "unsupported"), (["No rule for target."], None)])
def test_a_cli_fails_if_its_own_sandbox_starts_no_command(earlier, kind):
    outputs = [*earlier, "bwrap: setting up uid map: Permission denied"]
    failed = {"type": "command_execution", "command": "make", "status": "failed"}
    items = [failed | {"aggregated_output": text} for text in outputs]
    items.append({"type": "agent_message", "text": "Done."})
    lines = [*({"type": "item.completed", "item": item} for item in items), {"type": "turn.completed"}]
    assert play("codex", stdout=lines).kind == kind


def test_codexs_own_permission_profile_is_not_overridden(launch, put):
    put(".codex/config.toml", 'default_permissions = "mine"')
    assert "--sandbox" not in launch("codex").args


@pytest.mark.parametrize("text", ['sandbox_mode = "workspace-write"', "not = = toml", "mcp_servers = 3"])
def test_other_settings_leave_codex_whole(objection, launch, put, text):
    put(".codex/config.toml", text)
    assert objection() is None
    assert {"danger-full-access", 'approval_policy="never"'} <= set(launch("codex", sandboxed=True).args)


def test_codexs_bypass_flag_counts_only_in_a_mode_that_writes(launch):
    assert "danger-full-access" in launch("codex", extra_args=[BYPASS]).args
    args = launch("codex", extra_args=[BYPASS], mode="ask").args
    assert (BYPASS in args, args[-2]) == (False, "read-only")


def test_a_command_that_codex_refuses_shows_as_denied():
    line = (
        'ERROR codex_core::tools::router: error=exec_command failed: CreateProcess { message: "Rejected(\\"'
        '`rm -rf b` rejected: rm -f style commands are not permitted\\")" }'
    )
    [end] = play("codex", stderr=[line]).of("tool_end")
    assert (end.denied, end.text) == (True, "`rm -rf b` rejected: rm -f style commands are not permitted")


def test_of_opencodes_warnings_only_a_missing_mcp_server_is_kept():
    warning = "timestamp=1 level=WARN run=1 message="
    stderr = [
        f'{warning}"server unavailable" key=birds type=local',
        f'{warning}"no" error="401 Unauthorized"',
    ]
    run = play("opencode", stderr=stderr, code=1)
    assert [(event.text, event.denied) for event in run.events] == [
        ("The MCP server birds did not start.", True)
    ]
    assert run.kind == "crashed"


@pytest.mark.parametrize(
    ("turn", "kind", "outcome"),
    [
        ({}, "other", "reject_once"),
        ({}, "read", "allow_once"),
        ({"writable": ["/next"]}, "edit", "allow_once"),
        ({"sandboxed": True}, "other", "allow_once"),
    ],
)
def test_without_the_sandbox_an_acp_agent_is_refused_a_change_outside_the_workspace(turn, kind, outcome):
    peer = Peer(**turn).open().ask_permission(kind, locations=[{"path": "/next/door"}])
    assert peer.outcome["optionId"] == outcome


@pytest.mark.parametrize(
    ("turn", "outcome"),
    [
        ({"sandboxed": True}, "reject_once"),
        ({}, "allow_once"),
        ({"command": ["opencode", "acp"]}, "reject_once"),
    ],
)
def test_what_an_acp_agent_asks_though_it_needs_no_leave_is_its_users_rule(turn, outcome):
    peer = Peer(**turn).open(select("mode", "default", "yolo"))
    assert peer.ask_permission().outcome["optionId"] == outcome


def test_an_acp_agent_that_goes_back_to_asking_is_approved_again():
    peer = Peer(sandboxed=True).open(select("mode", "default", "bypassPermissions"))
    assert peer.ask_permission("switch_mode").outcome["optionId"] == "allow_once"
    peer.update("current_mode_update", currentModeId="default")
    assert peer.ask_permission(id=1).outcome["optionId"] == "allow_once"


def test_a_conversation_that_was_left_free_asks_again_when_a_person_wants_to_be_asked():
    peer = Peer(sandboxed=True, approvals=True, resume="s1").open(select("mode", "yolo", "default"))
    assert peer.selected() == {"mode": "default"}


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("qwen", ".qwen/settings.json", '{"tools": {"approvalMode": "plan"}} // Mine.'),
        ("qwen", "app/.qwen/settings.json", '{"tools": {"approvalMode": "plan"}}'),
        ("kimi", ".kimi-code/config.toml", "\ufeffdefault_plan_mode = true"),
        ("gemini", ".gemini/settings.json", '{"general": {"defaultApprovalMode": "plan"}}'),
        ("claude", "app/.claude/settings.local.json", '{"permissions": {"defaultMode": "plan"}}'),
        ("codebuddy", ".codebuddy/settings.json", '{"permissions": {"defaultMode": "plan"}}'),
    ],
)
def test_a_cli_set_to_plan_takes_no_job_that_writes_until_its_backend_says_so(
    objection, put, name, file, text
):
    assert objection(driver=name) is None
    put(file, text)

    [override] = re.findall('"(.+)"', objection(Mode.EDIT, driver=name))

    assert objection(driver="acp", command=["npx", name]) == objection(driver=name)
    assert objection(Mode.ASK, driver=name) is objection(driver=name, extra_args=[override]) is None


def written_by_kimi(tmp_path, path, content="new"):
    turn = {"workspace": tmp_path / "app", "run_folder": tmp_path / "run", "writable": (tmp_path / "added",)}
    params = {"path": str(tmp_path / path), "content": content}
    return Peer("kimi", **turn).open().send(id="w", method="fs/write_text_file", params=params).sent[-1]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("app/a", True), ("added/a", True), ("a", False), ("app/../a", False), ("app/link/a", False)],
)
def test_without_the_sandbox_kimis_files_are_written_only_in_the_jobs_folders(tmp_path, path, allowed):
    (tmp_path / "app").mkdir(), (tmp_path / "added").mkdir()
    (tmp_path / "app/link").symlink_to(tmp_path)

    reply = written_by_kimi(tmp_path, path)

    assert ("result" in reply, (tmp_path / path).exists()) == (allowed, allowed)


def test_a_replay_gives_kimi_the_same_reply_and_writes_nothing_again(tmp_path, put):
    put("app/a", "old")
    reply = written_by_kimi(tmp_path, "app/a")
    put("app/a", "changed by a later command")

    assert written_by_kimi(tmp_path, "app/a") == reply
    assert (tmp_path / "app/a").read_text() == "changed by a later command"


@pytest.mark.parametrize(("name", "turn"), [("kimi", {"sandboxed": True}), ("qwen", {})])
def test_depute_writes_for_no_other_agent_and_never_past_the_sandbox(tmp_path, name, turn):
    params = {"path": str(tmp_path / "a"), "content": "a"}
    peer = Peer(name, workspace=tmp_path, **turn).open()

    assert "error" in peer.send(id="w", method="fs/write_text_file", params=params).sent[-1]
    assert not (tmp_path / "a").exists()
