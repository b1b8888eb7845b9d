"""A tool's settings. They are found by the convention that a file or a section is named after its tool."""

import configparser
import json
import re
import tomllib
from posixpath import basename
from typing import Any

from depute_worker.policy.check_changed.outline import outline, suffix

#: Known wherever they stand in a command. Any other tool is known only as the program that it starts.
TOOLS = (
    {"--cov", "coverage", "nox", "pre-commit", "py.test", "pytest", "tox"}
    | {"bandit", "basedpyright", "black", "flake8", "isort", "mypy", "pylint", "pyright", "ruff", "ty"}
    | {"ava", "c8", "jest", "karma", "mocha", "nyc", "playwright", "vitest"}
    | {"biome", "eslint", "oxlint", "prettier", "stylelint", "tsc", "vue-tsc"}
    | {"cargo", "clippy", "fmt", "nextest", "golangci-lint"}
)
#: Where a word of a command is not the name that its settings go by.
OTHER_NAMES = {
    "--cov": ["coverage"],
    "basedpyright": ["basedpyright", "pyright"],
    "fmt": ["rustfmt"],
    "golangci-lint": ["golangci"],
    "py.test": ["pytest"],
    "tsc": ["ts"],
    "vue-tsc": ["ts"],
}
#: Files that hold the sections of many tools.
SHARED = frozenset(["pyproject.toml", "setup.cfg", "tox.ini", "package.json"])

_OWN_FILE = re.compile(
    r"\.?(?P<tool>[\w-]+?)"
    r"(?:(?:[.-]?config|\.conf|rc|\.workspace)(?:\.[\w.]+)?|ignore|file\.py|\.(?:ini|toml|cfg|jsonc?|ya?ml|opts))"
)
#: Keys that say what is installed or only declare a name, and so leave what runs as it is.
_ORDINARY_KEYS = {"deps", "dependency_groups", "extras", "description", "markers", "minversion", "$schema"}
_CARGO_KEYS = {"test", "doctest", "harness", "autotests", "lints", "default-members", "required-features"}
_PYTEST_HOOK = re.compile(r"collect_ignore|pytest_\w*(?:collect|runtest|pyfunc|sessionfinish|cmdline)")


def names_of(tool: str) -> list[str]:
    return OTHER_NAMES.get(tool, [tool])


def settings(path: str, text: str | None, tools: set[str]) -> dict[str, object]:
    """What this file says to these tools, by a name to show. Layout and comments leave no trace."""
    name = basename(path)
    if text is None or not concerns(path, tools):
        return {}
    if name in SHARED:
        return _sections(parse(path, text), tools)
    if name == "conftest.py":
        return _hooks(path, text)
    if name == "Cargo.toml":
        return _cargo(parse(path, text))
    if name.startswith("vite.config."):
        blocks = [line.words() for line in outline(path, text).walk() if line.tokens[:2] == ["test", ":"]]
        return {"test": blocks} if blocks else {}
    return {"": _essential(parse(path, text)) or meaning(path, text)}


def concerns(path: str, tools: set[str]) -> bool:
    name = basename(path)
    special = {"conftest.py": "pytest", "Cargo.toml": "cargo"}.get(name)
    if special:
        return special in tools
    if name.startswith("vite.config."):
        return "vitest" in tools
    if path.endswith((".cargo/config.toml", ".cargo/config")):
        return "cargo" in tools
    own = _OWN_FILE.fullmatch(name)
    return name in SHARED or bool(own and own["tool"] in tools)


def meaning(path: str, text: str | None) -> list[str] | None:
    """A script without its comments, blank lines and indentation."""
    if text is None:
        return None
    if suffix(path) not in ("py", "js", "mjs", "cjs", "ts", "mts", "cts", "json", "jsonc"):
        lines = (line.strip() for line in text.splitlines())
        return [line for line in lines if line and (line[0] != "#" or line[:2] == "#!")]
    return [token for token in outline(path, text).all_tokens() if token not in (",", ";")]


def parse(path: str, text: str | None) -> dict[str, Any]:
    """A TOML, JSON or INI file's data. One that is missing or broken has none."""
    try:
        if suffix(path) == "toml":
            return tomllib.loads(text or "")
        if suffix(path) in ("ini", "cfg"):
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text or "")
            return {name: {key: value.strip() for key, value in parser[name].items()} for name in parser}
        return table(json.loads(text or ""))
    except (ValueError, RecursionError, configparser.Error):
        return {}


def table(data: object, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _sections(data: dict[str, Any], tools: set[str]) -> dict[str, object]:
    """Such as `[tool.mypy]`, `[mypy-app.*]`, `[tool:pytest]`, `"jest"` and `"eslintConfig"`."""
    found = {}
    sections = {f"tool.{name}": value for name, value in table(data, "tool").items()} | data
    for name, value in sections.items():
        own_name = re.sub(r"^tool[.:]", "", name)
        first_word = re.split(r"[-:.A-Z]", own_name)[0]
        if own_name in tools or first_word in tools:
            found[name] = _essential(value)
    return {name: value for name, value in found.items() if value}


def _essential(value: object, depth: int = 4) -> object:
    if isinstance(value, dict) and depth:
        kept = {key: _essential(item, depth - 1) for key, item in value.items() if key not in _ORDINARY_KEYS}
        return {key: item for key, item in kept.items() if item != {}}
    return value.split() if isinstance(value, str) else value


def _hooks(path: str, text: str) -> dict[str, object]:
    """The parts of a `conftest.py` that choose tests or their outcomes. Its fixtures are ordinary."""
    hooks: dict[str, list[tuple[str, ...]]] = {}
    for block in outline(path, text).children:
        words = block.words()
        hook = next((word for word in words if _PYTEST_HOOK.match(word)), None)
        if "autouse" in words and {"skip", "xfail"} & set(words):
            hook = "a fixture that skips"
        if hook:
            hooks.setdefault(hook, []).append(words)
    return dict(hooks)


def _cargo(data: dict[str, Any]) -> dict[str, object]:
    """The switches of `Cargo.toml`. A new `[[test]]` with none of them only adds tests."""
    found: dict[str, object] = {"lints": data["lints"]} if "lints" in data else {}
    for section in ("package", "workspace", "lib", "bin", "test"):
        targets = data.get(section)
        for target in map(table, targets if isinstance(targets, list) else [targets]):
            for key in sorted(_CARGO_KEYS & target.keys()):
                name = target.get("name") if isinstance(targets, list) else None
                found[f"{section}.{name}.{key}" if name else f"{section}.{key}"] = target[key]
    return found
