"""The agent CLIs that depute knows without any config, in the order in which a default is picked."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass

#: Where installers put a CLI that a service's short PATH would miss.
USUAL_FOLDERS = (
    "~/.local/bin",
    "~/.claude/local",
    "~/.opencode/bin",
    "~/.qoder/bin",
    "~/.codebuddy/bin",
    "~/.npm-global/bin",
    "~/.bun/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
)


@dataclass(frozen=True)
class BuiltIn:
    driver: str
    program: str
    install: str
    exclusive: bool = False


_INSTALL_CURSOR = "curl https://cursor.com/install -fsS | bash"

BUILT_IN = {
    "claude": BuiltIn("claude", "claude", "npm install -g @anthropic-ai/claude-code"),
    "codex": BuiltIn("codex", "codex", "npm install -g @openai/codex"),
    "cursor": BuiltIn("cursor", "cursor-agent", _INSTALL_CURSOR, exclusive=True),
    "opencode": BuiltIn("opencode", "opencode", "npm install -g opencode-ai"),
    "gemini": BuiltIn("gemini", "gemini", "npm install -g @google/gemini-cli"),
    "pi": BuiltIn("pi", "pi", "npm install -g @earendil-works/pi-coding-agent"),
    "codebuddy": BuiltIn("codebuddy", "codebuddy", "npm install -g @tencent-ai/codebuddy-code"),
    "qoder": BuiltIn("qoder", "qodercli", "npm install -g @qoder-ai/qodercli"),
    "qodercn": BuiltIn("qoder", "qoderclicn", "npm install -g @qodercn-ai/qoderclicn"),
    "copilot": BuiltIn("copilot", "copilot", "npm install -g @github/copilot"),
    "qwen": BuiltIn("qwen", "qwen", "npm install -g @qwen-code/qwen-code"),
    "kimi": BuiltIn("kimi", "kimi", "npm install -g @moonshot-ai/kimi-code"),
    "cursor-acp": BuiltIn("cursor-acp", "cursor-agent", _INSTALL_CURSOR, exclusive=True),
}
#: Each driver's module in `depute_worker.drivers`, and its class. Other packages add theirs by entry point.
DRIVERS = {
    "claude": "claude:ClaudeDriver",
    "codex": "codex:CodexDriver",
    "cursor": "cursor:CursorDriver",
    "opencode": "opencode:OpenCodeDriver",
    "gemini": "gemini:GeminiDriver",
    "pi": "pi:PiDriver",
    "codebuddy": "codebuddy:CodeBuddyDriver",
    "qoder": "qoder:QoderDriver",
    "copilot": "acp.clis.copilot:CopilotDriver",
    "qwen": "acp.clis.qwen:QwenDriver",
    "kimi": "acp.clis.kimi:KimiDriver",
    "cursor-acp": "cursor_acp:CursorAcpDriver",
    "acp": "acp.driver:AcpDriver",
    "command": "command:CommandDriver",
}
DRIVER_ENTRY_POINTS = "depute.drivers"


def locate(program: str, env: Mapping[str, str]) -> str | None:
    """The program's absolute path, as a shell with `env` would find it, or else in an installer's folder."""
    home = env.get("HOME", "~")
    usual = [folder.replace("~", home) for folder in USUAL_FOLDERS]
    # A relative entry would let a workspace supply its own "agent".
    folders = [folder for folder in env.get("PATH", "").split(os.pathsep) + usual if os.path.isabs(folder)]
    found = shutil.which(os.path.expanduser(program), path=os.pathsep.join(folders))
    return os.path.abspath(found) if found else None
