"""What each CLI may write for itself in the sandbox."""

from pathlib import Path

import pytest

from depute.config.backends import BUILT_IN
from depute.request import Mode
from depute_worker.drivers.driver import Launch
from depute_worker.drivers.json_lines import JsonLinesDriver
from tests.unit.drivers.playback import new_driver

HOME = Path("/home/user")


def places(driver, command, **env):
    state = new_driver(driver).cli_state(command.split(), {"HOME": str(HOME), **env})
    return {*state.folders, *state.existing}


@pytest.mark.parametrize("cli", BUILT_IN.values(), ids=BUILT_IN)
def test_no_cli_gets_a_folder_that_others_share(cli):
    shared = {HOME / name for name in ("", ".config", ".local", ".local/share", ".local/bin", "Library")}
    own = places(cli.driver, cli.program)
    assert own
    assert not own & shared


@pytest.mark.parametrize(
    ("backend", "variable", "usual", "moved"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude", ""),
        ("codex", "CODEX_HOME", ".codex", ""),
        ("opencode", "XDG_DATA_HOME", ".local/share/opencode", "opencode"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini", ".gemini"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent", ""),
        ("codebuddy", "CODEBUDDY_CONFIG_DIR", ".codebuddy", ""),
        ("copilot", "COPILOT_HOME", ".copilot", ""),
        ("qwen", "QWEN_HOME", ".qwen", ""),
        ("kimi", "KIMI_CODE_HOME", ".kimi-code", ""),
        ("qoder", "QODER_CONFIG_DIR", ".qoder", ""),
        ("qodercn", "QODERCN_CONFIG_DIR", ".qoder-cn", ""),
        ("cursor-acp", "XDG_CONFIG_HOME", ".config/cursor", "cursor"),
    ],
)
def test_a_variable_moves_the_state_unless_it_is_empty(backend, variable, usual, moved):
    cli = BUILT_IN[backend]
    assert HOME / usual in places(cli.driver, cli.program, **{variable: ""})
    there = places(cli.driver, cli.program, **{variable: "/there"})
    assert Path("/there", moved) in there
    assert HOME / usual not in there


@pytest.mark.parametrize("driver", ["acp", "command"])
@pytest.mark.parametrize(
    ("command", "backend"),
    [
        ("/opt/bin/opencode acp", "opencode"),
        ("npx -y @google/gemini-cli@latest --acp", "gemini"),
        ("claude-agent-acp", "claude"),
        ("codex-acp --model claude", "codex"),
        ("cursor-agent acp", "cursor"),
        ("qoderclicn --acp", "qodercn"),
        ("qodercli --acp", "qoder"),
    ],
)
def test_a_known_cli_has_its_state_under_any_driver(driver, command, backend):
    assert places(driver, command) == places(BUILT_IN[backend].driver, BUILT_IN[backend].program)


@pytest.mark.parametrize("options", ["--model qwen", "--provider copilot", "-m moonshot/kimi"])
def test_an_options_value_does_not_make_a_program_a_known_cli(options):
    assert places("acp", f"acme acp {options}") == places("acp", "acme acp")


def test_another_packages_driver_gets_the_usual_folders_of_its_program_and_none_is_made():
    class AcmeDriver(JsonLinesDriver):
        mode_args = dict.fromkeys(Mode, ("--yes",))

        def launch(self, env):
            return Launch(args=self.access_args)

        def read_record(self, record, at):
            return ()

    driver = AcmeDriver(new_driver("pi", sandboxed=True, writable=[Path("/usr")]).turn)
    state = driver.cli_state(["/usr/bin/acme"], {"HOME": str(HOME)})

    assert driver.launch({}).args == ["--yes"]
    assert {HOME / ".acme", HOME / ".config/acme"} <= set(state.existing)
    assert not state.folders
