"""The commands that drivers build, and how a driver is found."""

import json
import tomllib
from pathlib import Path

import pytest

from depute.errors import BadInput
from depute.request import Mode
from depute_worker.drivers import load_driver
from tests.unit.drivers.playback import JSON_DRIVERS, new_driver

every_driver = pytest.mark.parametrize("name", JSON_DRIVERS)


def launch(name, env=None, **turn):
    return new_driver(name, **turn).launch(env or {})


@every_driver
def test_the_prompt_travels_on_stdin_alone(name):
    started = launch(name, prompt="a long story")
    assert started.stdin == "a long story"
    assert "story" not in repr((started.args, started.env, started.files))


@every_driver
def test_a_prompt_is_never_taken_for_a_slash_command(name):
    assert launch(name, prompt=" /clear the cache").stdin == "Task:\n /clear the cache"


@every_driver
def test_a_model_or_an_id_is_never_read_as_a_flag(name):
    args = list(launch(name, model="--yolo", effort="--yolo", resume="--yolo").args)
    flags = args[: args.index("--")] if "--" in args else args
    assert "--yolo" not in flags
    assert "--model=--yolo" in flags


@every_driver
def test_exactly_the_declared_options_reach_the_cli(name):
    for option, value in {"effort": "xhigh", "context_window": 123456}.items():
        assert (str(value) in " ".join(launch(name, **{option: value}).args)) == (
            option in load_driver(name).options
        )


@every_driver
def test_each_mode_is_enforced_differently_from_the_wider_ones(name):
    modes = load_driver(name).modes - {Mode.PLAN}
    assert len({repr(launch(name, mode=mode)) for mode in modes}) == len(modes)


@pytest.mark.parametrize("name", ["claude", "codebuddy", "qoder"])
def test_read_only_removes_the_tools_that_an_allow_rule_would_let_through(name):
    assert "--tools Read,Grep,Glob " in " ".join(launch(name, mode="ask").args)


def test_codex_gets_its_flags_before_the_word_resume():
    args = launch("codex", resume="c1", mode="ask", extra_args=("--oss",)).args
    assert args[-5:] == ["--sandbox", "read-only", "resume", "c1", "-"]
    assert "--oss" in args


def test_opencode_is_made_to_log_its_errors_and_to_work_in_the_workspace():
    command = " ".join(launch("opencode").args)
    assert "--print-logs" in command
    assert "--dir /app" in command


def test_opencodes_denials_come_after_the_users_own_rules():
    env = launch("opencode", {"OPENCODE_PERMISSION": '{"bash": "allow", "*": "allow"}'}, mode="edit").env
    rules = list(json.loads(env["OPENCODE_PERMISSION"]).items())
    assert rules == [("bash", "allow"), ("*", "allow"), ("bas?", "deny"), ("tas?", "deny")]


@pytest.mark.parametrize(("extra_args", "agent"), [((), "mine"), (("--agent", "other"), "other")])
def test_opencodes_mode_is_added_to_the_users_own_agent(extra_args, agent):
    theirs = '{"default_agent": "mine", /* "x" */ "agent": {"mine": {"prompt": "See a//b,]",}}} // Mine'
    started = launch("opencode", {"OPENCODE_CONFIG_CONTENT": theirs}, mode="ask", extra_args=extra_args)
    agents = json.loads(started.env["OPENCODE_CONFIG_CONTENT"])["agent"]
    assert agents["mine"]["prompt"] == "See a//b,]"
    assert agents[agent]["permission"] == {"edi?": "deny", "bas?": "deny", "tas?": "deny"}
    assert (" ".join(started.args).count("--agent"), started.args[-1].endswith(agent)) == (1, True)


def test_opencodes_inline_config_is_left_alone_when_it_cannot_be_read():
    started = launch("opencode", {"OPENCODE_CONFIG_CONTENT": '{"model": {env:MODEL}}'}, mode="ask")
    assert list(started.env) == ["OPENCODE_PERMISSION"]


def test_codebuddys_silent_retries_are_cut_unless_it_is_last_or_the_user_chose():
    assert launch("codebuddy").env == {"CODEBUDDY_MAX_RETRIES": "0"}
    assert launch("codebuddy", last_target=True).env == {}
    assert launch("codebuddy", {"CODEBUDDY_MAX_RETRIES": "5"}).env == {}


@pytest.mark.parametrize("mode", ["ask", "plan", "edit"])
def test_geminis_policy_bars_the_shell_and_the_way_round_through_plan_mode(mode):
    started = launch("gemini", mode=mode)
    [rule] = tomllib.loads(started.files[Path(started.args[-1])])["rule"]
    assert {"enter_plan_mode", "exit_plan_mode", "run_shell_command"} <= set(rule["toolName"])
    assert ("write_file" in rule["toolName"]) == (mode != "edit")


def test_cursor_trusts_the_workspace_and_gets_a_private_copy_of_the_users_settings(tmp_path):
    theirs = tmp_path / ".cursor/cli-config.json"
    theirs.parent.mkdir()
    theirs.write_text(before := json.dumps({"model": "mine", "permissions": {"deny": ["Read(.env)"]}}))

    started = launch("cursor", {"HOME": str(tmp_path)}, mode="ask")

    config = json.loads(started.files[Path(started.env["CURSOR_CONFIG_DIR"], "cli-config.json")])
    assert "--trust" in started.args
    assert Path(started.env["CURSOR_CONFIG_DIR"]).is_relative_to("/backend")
    assert (config["model"], config["permissions"]["deny"]) == (
        "mine",
        ["Read(.env)", "Write(**)", "Shell(*)"],
    )
    assert theirs.read_text() == before


@pytest.mark.parametrize(
    ("name", "one", "other", "same"),
    [
        ("claude", "sonnet", "claude-sonnet-5-6", True),
        ("claude", "sonnet[1m]", "sonnet", True),
        ("claude", "opus", "claude-sonnet-5-6", False),
        ("claude", "claude-sonnet-5", "claude-sonnet-5-6", False),
        ("claude", None, "sonnet", False),
        ("pi", "p/big:high", "big", True),
        ("pi", "p/big", "q/big", False),
        ("codebuddy", "custom-local:m", "m", True),
        ("cursor", "Auto", "default[]", True),
        ("cursor", "composer-2.5", "composer-2.5[fast=true]", True),
        ("cursor", "auto", "composer-2.5", False),
    ],
)
def test_an_alias_is_the_same_model(name, one, other, same):
    assert load_driver(name).same_model(one, other) == load_driver(name).same_model(other, one) == same


def test_an_unknown_driver_is_refused_with_the_names_that_exist():
    with pytest.raises(BadInput, match=r"'clod'.*claude"):
        load_driver("clod")


def test_another_package_adds_a_driver_through_an_entry_point(tmp_path, monkeypatch):
    package = tmp_path / "more_drivers-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: more-drivers\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[depute.drivers]\nmine = depute_worker.drivers.pi:PiDriver\n"
        "odd = json:loads\nbroken = absent:Driver\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    assert load_driver("mine") is load_driver("pi")
    with pytest.raises(BadInput, match="subclass of Driver"):
        load_driver("odd")
    with pytest.raises(BadInput, match="failed to load"):
        load_driver("broken")
