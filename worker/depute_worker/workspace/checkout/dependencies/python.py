"""Which code a job's Python would import. An editable install makes that the folder it was made in."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.git.command import Confine

#: Where a checkout keeps its copy of a virtual environment that lies outside the project.
OUTSIDE_VENV = ".depute-venv"
VENV_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_POINTERS = ("*.pth", "*.egg-link", "*editable*.py")
_ASK_FOR_SITES = "import json, site; print(json.dumps(site.getsitepackages() + [site.getusersitepackages()]))"
_ANSWER_SECONDS = 20


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def has_package(paths: Iterable[str]) -> bool:
    return any(path.endswith(_PROJECT_FILES) for path in paths)


def outside_copies(paths: Iterable[str]) -> list[str]:
    """Those of a checkout's paths that are copies of virtual environments outside the project."""
    return [path for path in paths if path.startswith(OUTSIDE_VENV) and "/" not in path]


def named_venvs(command: str, home: str, project: Relocation) -> list[Path]:
    """Those that have the project installed, and of which the command names a part by its full path."""
    words = re.findall(
        r"(?<![\w.])/[^\s;&|()<>:]+", re.sub(r"~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: home, command)
    )
    folders = {folder for word in words for folder in Path(word.strip("\"'"), "bin").parents}
    return sorted(venv for venv in folders if is_venv(venv) and _pointer_into(project, _sites_in(venv)))


def active_venv(env: Mapping[str, str], project: Relocation) -> Path | None:
    """The one that a variable names, or else the first on PATH if the project is installed in it."""
    for name in VENV_VARIABLES:
        if os.path.isabs(env.get(name, "")) and is_venv(Path(env[name])):
            return Path(env[name])
    python = _python(env)
    if python and is_venv(venv := Path(python).parent.parent) and _pointer_into(project, _sites_in(venv)):
        return venv
    return None


def shared_install(
    env: Mapping[str, str], folder: Path, project: Relocation, confine: Confine
) -> Path | None:
    """The file by which the Python on PATH imports the user's folder, if it does."""
    python = _python(env)
    if not python:
        return None
    if is_venv(venv := Path(python).parent.parent) and not _sees_system_packages(venv):
        return _pointer_into(project, _sites_in(venv))
    # Only it knows, since it may be a shim. Isolated, it runs none of the project's code.
    ask = confine([python, "-I", "-B", "-c", _ASK_FOR_SITES])
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        answer = subprocess.run(
            ask, cwd=folder, env=env, input=b"", capture_output=True, timeout=_ANSWER_SECONDS
        )
        return _pointer_into(project, map(Path, json.loads(answer.stdout)))
    return None


def copied_from(venv: Path) -> set[Path]:
    """The local folders of which it holds a copy, as `pip install .` makes, which no edit will reach."""
    folders = set()
    for file in (file for site in _sites_in(venv) for file in site.glob("*.dist-info/direct_url.json")):
        with suppress(OSError, ValueError, LookupError):
            record = json.loads(file.read_bytes())
            if not record["dir_info"].get("editable"):
                folders.add(Path(unquote(urlsplit(record["url"]).path)))
    return folders


def _python(env: Mapping[str, str]) -> str | None:
    path = os.pathsep.join(filter(os.path.isabs, env.get("PATH", "").split(os.pathsep)))
    return shutil.which("python3", path=path) or shutil.which("python", path=path)


def _sees_system_packages(venv: Path) -> bool:
    """They come after its own, so they matter only if it has no install of its own."""
    shares = b"include-system-site-packages = true" in (venv / "pyvenv.cfg").read_bytes()
    return shares and not any(any(site.glob("*editable*")) for site in _sites_in(venv))


def _sites_in(venv: Path) -> Iterator[Path]:
    return venv.glob("lib/*/site-packages")


def _pointer_into(project: Relocation, sites: Iterable[Path]) -> Path | None:
    for pointer in (file for site in sites for pattern in _POINTERS for file in site.glob(pattern)):
        with suppress(OSError):
            data = pointer.read_bytes()
            if project.file(data) != data:
                return pointer
    return None
