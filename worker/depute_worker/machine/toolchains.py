"""What a project's files say about how to check it, and how to install what the check needs."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from depute.errors import BadInput
from depute.formats.files import read_text

MAX_MANIFEST_BYTES = 4 * 2**20
#: By lock file: the package manager, and how it installs just what that file says.
_NODE_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
}
_PYTHON_FILES = ("pyproject.toml", "setup.py", "requirements.txt", "pytest.ini")


@dataclass(frozen=True)
class Toolchain:
    check: str
    setup: str | None = None
    #: Whether the folder has its dependencies already, so that a worktree can have a copy of them.
    installed: bool = True


def detect(folder: Path, env: Mapping[str, str]) -> Toolchain | None:
    """All the project's languages together. A Makefile's `test` stands for their checks."""
    finders: list[Callable[[Path, Mapping[str, str]], Toolchain | None]] = [_python, _node, _rust, _go]
    found = [toolchain for finder in finders if (toolchain := finder(folder, env))]
    targets = re.findall(r"^(test|check)\s*:(?!=)", _text(folder / "Makefile"), re.MULTILINE)
    check = (
        f"make {'test' if 'test' in targets else 'check'}"
        if targets
        else " && ".join(each.check for each in found)
    )
    setup = " && ".join(each.setup for each in found if each.setup)
    return Toolchain(check, setup or None, all(each.installed for each in found)) if check else None


def _text(file: Path) -> str:
    return read_text(file, MAX_MANIFEST_BYTES) if file.is_file() else ""


def _python(folder: Path, env: Mapping[str, str]) -> Toolchain | None:
    if not any((folder / name).is_file() for name in _PYTHON_FILES):
        return None
    try:
        pyproject = tomllib.loads(_text(folder / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{folder / 'pyproject.toml'} is not valid TOML: {error}. Mend it.") from None
    extras = pyproject.get("project", {}).get("optional-dependencies", {})
    extra = next((name for name, needs in extras.items() if "pytest" in str(needs)), None)
    venv = next((name for name in (".venv", "venv") if (folder / name / "pyvenv.cfg").is_file()), None)
    if (folder / "uv.lock").is_file():
        option = f" --extra {quote(extra)}" if extra else ""
        return Toolchain(f"uv run{option} pytest -q", f"uv sync{option}", venv == ".venv")
    if not venv and env.get("VIRTUAL_ENV"):
        return Toolchain("python -m pytest -q")
    wanted = [f"-r {quote(file.name)}" for file in sorted(folder.glob("requirements*.txt"))]
    if pyproject.keys() & {"project", "build-system"} or (folder / "setup.py").is_file():
        wanted.append(f"-e {quote(f'.[{extra}]' if extra else '.')}")
    python = f"{venv or '.venv'}/bin/python"
    setup = f"python3 -m venv {venv or '.venv'} && {python} -m pip install -q {' '.join([*wanted, 'pytest'])}"
    return Toolchain(f"{python} -m pytest -q", setup, bool(venv))


def _node(folder: Path, _: Mapping[str, str]) -> Toolchain | None:
    try:
        package = json.loads(_text(folder / "package.json") or "{}")
    except ValueError as error:
        raise BadInput(f"{folder / 'package.json'} is not valid JSON: {error}. Mend it.") from None
    locked = (found for lock, found in _NODE_MANAGERS.items() if (folder / lock).is_file())
    manager, setup = next(locked, ("npm", "npm install --no-package-lock"))
    with suppress(AttributeError):  # Not an object, or its scripts are none.
        script = package.get("scripts", {}).get("test", "")
        if script and "no test specified" not in script:  # `npm init` writes one that only says so.
            return Toolchain(f"{manager} run test", setup, (folder / "node_modules").is_dir())
        if package.get("workspaces") and manager == "npm":
            return Toolchain("npm test --workspaces --if-present", setup, (folder / "node_modules").is_dir())
    return None


def _rust(folder: Path, _: Mapping[str, str]) -> Toolchain | None:
    return Toolchain("cargo test") if (folder / "Cargo.toml").is_file() else None


def _go(folder: Path, _: Mapping[str, str]) -> Toolchain | None:
    return Toolchain("go test ./...") if (folder / "go.mod").is_file() else None
