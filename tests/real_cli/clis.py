"""The real CLIs that `.ci/install-clis` installs: how to point each at the model server, and its tools."""

import json
import tomllib
from pathlib import Path

import tomlkit

from tests.real_cli.script import Call, Write

TOOLS = Path(__file__).parents[2] / ".tools"
BIN = TOOLS / "clis/node_modules/.bin"
#: Some CLIs must be told their models in advance, so these are the names that a test can script.
MODELS = ("first", "second", "third")
KEY = "dummy-key"
SEES = {"input": ["text", "image"], "output": ["text"]}
#: Without this, OpenCode never asks permission.
OPENCODE_ASKS = {"OPENCODE_PERMISSION": json.dumps({"edit": "ask", "bash": "ask"})}


def switched_on(*names):
    return dict.fromkeys(names, "1")


def add_settings(file, settings):
    """Merge into a JSON or TOML file, two levels deep."""
    loads, dumps = (tomllib.loads, tomlkit.dumps) if file.suffix == ".toml" else (json.loads, json.dumps)
    old = loads(file.read_text()) if file.exists() else {}
    new = {
        key: old.get(key, {}) | value if isinstance(value, dict) else value for key, value in settings.items()
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(dumps(old | new))


class Cli:
    #: Of the backend, the driver and the command alike.
    name = None
    model_prefix = ""
    write_tool, path_argument, shell_tool = "Write", "file_path", "Bash"
    #: Where it keeps its sign-in, a sign-in that holds the word `stale`, and a command that rewrites it.
    sign_in_file, stale_sign_in, sign_in_command = None, '{"token": "stale"}', None
    #: Where its MCP servers are listed, and what the model calls before it can use one.
    mcp_file, mcp_options, mcp_warm_up = None, {}, ()

    def model(self, name):
        return self.model_prefix + name

    def target(self, name):
        return f"{self.name}:{self.model(name)}"

    def call(self, step):
        if isinstance(step, Write):
            return Call(self.write_tool, {self.path_argument: str(step.path), "content": step.content})
        return Call(self.shell_tool, {"command": step.command, "description": "Run a command"})

    def overwrite(self, path, content):
        """The steps that replace a file that exists."""
        return [Write(path, content)]

    def add_mcp_server(self, home, name, command):
        server = {"command": command[0], "args": command[1:]} | self.mcp_options
        add_settings(home / self.mcp_file, {"mcpServers": {name: server}})

    def files(self, url):
        """Its settings, by their path in the home folder."""
        return {}

    def env(self, url):
        return {}


class OpenCode(Cli):
    name = "opencode"
    model_prefix = "mock/"
    write_tool, path_argument, shell_tool = "write", "filePath", "bash"
    sign_in_file, sign_in_command = ".local/share/opencode/auth.json", "opencode auth logout stale"
    stale_sign_in = '{"stale": {"type": "api", "key": "dummy"}}'
    settings_file = ".config/opencode/opencode.json"

    def add_mcp_server(self, home, name, command):
        add_settings(home / self.settings_file, {"mcp": {name: {"type": "local", "command": command}}})

    def files(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {
                name: {"reasoning": True, "limit": {"context": 200000, "output": 8192}, "modalities": SEES}
                for name in MODELS
            },
        }
        config = {"autoupdate": False, "share": "disabled", "enabled_providers": ["mock"]}
        return {self.settings_file: json.dumps(config | {"provider": {"mock": provider}})}

    def env(self, url):
        features = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return switched_on(*(f"OPENCODE_DISABLE_{feature}" for feature in features))


class Pi(Cli):
    name = "pi"
    model_prefix = "mock/"
    write_tool, path_argument, shell_tool = "write", "path", "bash"
    sign_in_file, sign_in_command = ".pi/agent/auth.json", "pi auth logout groq"
    stale_sign_in = '{"groq": {"type": "api_key", "key": "stale"}}'
    mcp_file, mcp_options = ".pi/agent/mcp.json", {"exposure": "direct"}

    def files(self, url):
        models = [
            {"id": name, "reasoning": True, "input": SEES["input"], "contextWindow": 200000}
            for name in MODELS
        ]
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": models}
        return {".pi/agent/models.json": json.dumps({"providers": {"mock": provider}})}

    def env(self, url):
        return {"PI_TELEMETRY": "0"} | switched_on("PI_OFFLINE", "PI_SKIP_VERSION_CHECK")


class ReadsFirst(Cli):
    def overwrite(self, path, content):
        return [Call("Read", {self.path_argument: str(path)}), Write(path, content)]


class Claude(ReadsFirst):
    name = "claude"
    sign_in_file = ".claude/.credentials.json"
    mcp_file, settings_file = ".claude.json", ".claude/settings.json"

    def env(self, url):
        quiet = switched_on("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
        # With tool search, MCP tools are left out of a request, and a script could not call them.
        # Nor could it wait for a server that takes over five seconds to start on a busy machine.
        tools = {"ENABLE_TOOL_SEARCH": "false", "MCP_CONNECT_TIMEOUT_MS": "60000"}
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY} | tools | quiet


class CodeBuddy(ReadsFirst):
    name = "codebuddy"
    sign_in_file = ".local/share/CodeBuddyExtension/Data/Public/auth/Tencent-Cloud.coding-copilot.info"
    mcp_file, mcp_options = ".codebuddy/.mcp.json", {"defer_loading": False}
    mcp_warm_up = (Call("WaitForMcpServers"),)
    settings_file = ".codebuddy/settings.json"

    def files(self, url):
        shared = {
            "vendor": "mock",
            "apiKey": KEY,
            "url": f"{url}/v1/chat/completions",
            "maxInputTokens": 200000,
            "maxOutputTokens": 8192,
            "supportsToolCall": True,
            "supportsImages": True,
        }
        models = [{"id": name, "name": name, **shared} for name in MODELS]
        return {".codebuddy/models.json": json.dumps({"models": models})}

    def env(self, url):
        # Without an endpoint of ours, anything but a listed model would go to the vendor's.
        return {"CODEBUDDY_BASE_URL": f"{url}/v1", "CODEBUDDY_API_KEY": KEY} | switched_on(
            "DISABLE_GALILEO",
            "CODEBUDDY_REMOTE_CONFIG_DISABLED",
            "CODEBUDDY_SKIP_BUILTIN_MARKETPLACE",
            "CODEBUDDY_DISABLE_PLUGIN_INSTALLS",
        )


class Codex(Cli):
    name = "codex"
    sign_in_file, sign_in_command = ".codex/auth.json", f"echo {KEY} | codex login --with-api-key"
    stale_sign_in = '{"OPENAI_API_KEY": "stale"}'

    def add_mcp_server(self, home, name, command, **settings):
        server = {"command": command[0], "args": command[1:], **settings}
        with (home / ".codex/config.toml").open("a") as config:
            config.write("\n" + tomlkit.dumps({"mcp_servers": {name: server}}))

    def call(self, step):
        if not isinstance(step, Write):
            return Call("exec_command", {"cmd": step.command, "yield_time_ms": 30000})
        # A model that Codex does not know gets no patch tool, but Codex takes this command for one.
        lines = "".join(f"+{line}\n" for line in step.content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {step.path}\n{lines}*** End Patch"
        return Call("exec_command", {"cmd": f"apply_patch <<'PATCH'\n{patch}\nPATCH"})

    def files(self, url):
        config = f"""
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.plugins = false

            [model_providers.mock]
            name = "mock"
            base_url = "{url}/v1"
            env_key = "MOCK_API_KEY"
            wire_api = "responses"
        """
        return {".codex/config.toml": config}

    def env(self, url):
        return {"MOCK_API_KEY": KEY}


class Gemini(Cli):
    name = "gemini"
    write_tool, shell_tool = "write_file", "run_shell_command"
    sign_in_file, mcp_file = ".gemini/oauth_creds.json", ".gemini/settings.json"
    settings_file = ".gemini/settings.json"

    def files(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        return {".gemini/settings.json": json.dumps(settings)}

    def env(self, url):
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


class Copilot(Cli):
    name = "copilot"
    shell_tool = "bash"
    sign_in_file, mcp_file = ".copilot/config.json", ".copilot/mcp-config.json"

    def call(self, step):
        if isinstance(step, Write):
            return Call("create", {"path": str(step.path), "file_text": step.content})
        return super().call(step)

    def overwrite(self, path, content):
        return [Call("edit", {"path": str(path), "old_str": "mine\n", "new_str": content})]

    def env(self, url):
        provider = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": KEY}
        return provider | {
            "COPILOT_MODEL": MODELS[0],
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }


class Qwen(Cli):
    name = "qwen"
    write_tool, shell_tool = "write_file", "run_shell_command"
    sign_in_file, mcp_file = ".qwen/oauth_creds.json", ".qwen/settings.json"
    settings_file = ".qwen/settings.json"

    def overwrite(self, path, content):
        return [Call("read_file", {"file_path": str(path)}), Write(path, content)]

    def files(self, url):
        shared = {"envKey": "MOCK_API_KEY", "baseUrl": f"{url}/v1"}
        models = [
            {"id": name, "generationConfig": {"modalities": {"image": True}}, **shared} for name in MODELS
        ]
        settings = {
            "modelProviders": {"openai": models},
            "model": {"name": MODELS[0]},
            "tools": {"toolSearch": {"enabled": False}},  # Or a script could not call an MCP tool.
            "security": {"auth": {"selectedType": "openai"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        return {self.settings_file: json.dumps(settings)}

    def env(self, url):
        return {"MOCK_API_KEY": KEY}


class Kimi(ReadsFirst):
    name = "kimi"
    path_argument = "path"
    sign_in_file, mcp_file = ".kimi-code/credentials/kimi-code.json", ".kimi-code/mcp.json"
    settings_file = ".kimi-code/config.toml"

    def files(self, url):
        model = {"provider": "mock", "max_context_size": 200000, "capabilities": ["image_in", "tool_use"]}
        config = {
            "default_model": MODELS[0],
            "telemetry": False,
            "providers": {"mock": {"type": "openai", "base_url": f"{url}/v1", "api_key": KEY}},
            "models": {name: model | {"model": name} for name in MODELS},
        }
        return {self.settings_file: tomlkit.dumps(config)}

    def env(self, url):
        quiet = switched_on("KIMI_DISABLE_TELEMETRY", "KIMI_CODE_NO_AUTO_UPDATE")
        return quiet | {"KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0"}


CLIS = {
    cli.name: cli
    for cli in (OpenCode(), Pi(), Claude(), CodeBuddy(), Codex(), Gemini(), Copilot(), Qwen(), Kimi())
}


def furnish(home, server_url):
    """Set every CLI up in a throwaway home, and return the whole environment to run them in.

    Nothing is inherited, so no key or endpoint of the person who runs the tests can be used.
    """
    env = {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": f"{BIN}:{TOOLS / 'node/bin'}:/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "npm_config_offline": "true",
        **switched_on("DO_NOT_TRACK", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"),
    }
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    for cli in CLIS.values():
        url = f"{server_url}/{cli.name}"
        env |= cli.env(url)
        for name, text in cli.files(url).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
    return env
