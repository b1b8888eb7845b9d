"""Keeping what the set-up command made for the next job, for as long as it would make the same again."""

import hashlib
import json
import mmap
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from depute.errors import DeputeError
from depute_worker.workspace.checkout.contents import Contents, SetupRun
from depute_worker.workspace.checkout.dependencies.python import copied_from
from depute_worker.workspace.checkout.dependencies.relocation import Relocation
from depute_worker.workspace.checkout.inventory import differences, is_folder, note, take_inventory
from depute_worker.workspace.checkout.placing import MAX_TEXT_BYTES, REWRITTEN_NS
from depute_worker.workspace.files import read_file
from depute_worker.workspace.paths import covers, is_git_data

#: What installers read.
_MANIFEST = re.compile(
    r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|.*\.(lockb?|toml|patch|prisma|gemspec)"
    r"|(.*(requirements|constraints).*)\.(txt|in)|setup\.(py|cfg)|Pipfile|Gemfile|composer\.json|go\.(mod|sum)"
    r"|(GNU)?[Mm]akefile|[Jj]ustfile|\.(npmrc|nvmrc|yarnrc.*|pnpmfile\.cjs|tool-versions|.*-version|gitmodules)"
    r"|environment\.ya?ml|.*\.sh"
)
#: Where they write, besides virtual environments.
_INSTALLERS_OWN = re.compile(r"(^|/)(node_modules|\.yarn|\.pnp\.[^/]*|\.husky|\.git|[^/]*\.egg-info)(/|$)")
_INSTALLER_VARIABLE = re.compile(r"NODE_ENV|(PIP|UV|YARN|CARGO|POETRY)_.*|(?i:npm_config_).*")
#: With one of these, an editable install compiles the project's code.
_NATIVE_BUILDS = ("Cargo.toml", "meson.build", "CMakeLists.txt")


class SetupFailed(DeputeError):
    """A checkout could not be given what the project needs to run."""


def settings_of(command: str, env: Mapping[str, str]) -> str:
    """A digest of the command, with the variables that it names and those that installers read."""
    named = set(re.findall(r"\w+", command)) - {"PWD", "OLDPWD", "DEPUTE_JOB"}
    values = sorted(
        item for item in env.items() if item[0] in named or _INSTALLER_VARIABLE.fullmatch(item[0])
    )
    return hashlib.sha256(ascii([command, values]).encode()).hexdigest()


def record_setup(folder: Path, contents: Contents, command: str, env: Mapping[str, str]) -> None:
    """Take what has changed since the inventory for the work of the command, which has just passed."""
    now = take_inventory(folder)
    made = {path for path in differences(contents.inventory, now) if not path.endswith(".git/index")}
    files = [path for path in made if not is_folder(now.get(path, -1))]
    venvs = {path.rpartition("/")[0] for path in now if path.endswith("/pyvenv.cfg")}
    beside = {path for path in made if not (covers(venvs, path) or _INSTALLERS_OWN.search(path))}
    compiled = {path for path in beside if "__pycache__" in path}
    builds = (
        any(not _is_manifest(path) for path in beside - compiled)
        or bool(contents.laid)  # Whatever it read of one conversation's work must not reach another.
        or any(_has_install_script(folder, path) for path in now if path.endswith("package.json"))
        or any(place.is_relative_to(folder) for venv in venvs for place in copied_from(folder / venv))
        or (bool(venvs) and any(name in now for name in _NATIVE_BUILDS))
    )
    note(now, folder, _unshare(folder, files))
    contents.inventory = now
    contents.relocated = [path for path in contents.relocated if path not in made]
    relocated, movable = _naming(folder, files)
    # A command that made nothing here did its work elsewhere, and nothing shows whether that still holds.
    if movable and made - compiled:
        contents.laid += compiled
        contents.setup = SetupRun(
            command=command,
            settings=settings_of(command, env),
            made=sorted(made - compiled),
            relocated=relocated,
            builds=builds,
        )
        contents.setup.digest = _digest(folder, contents, contents.setup)
    else:
        contents.laid += made


def still_holds(folder: Path, contents: Contents, setup: SetupRun, touched: Collection[str]) -> bool:
    lost = set(setup.made).intersection(touched)
    return all("__pycache__" in path for path in lost) and _digest(folder, contents, setup) == setup.digest


def relocate_setup(folder: Path, contents: Contents, setup: SetupRun) -> None:
    """Turn what it made from the checkout's last name to its new one."""
    relocation = Relocation({contents.location: str(folder)})
    for path in setup.relocated:
        file = folder / path
        if file.is_symlink():
            target = relocation.text(os.readlink(file))
            file.unlink()
            file.symlink_to(target)
            continue
        status, data = file.stat(), relocation.file(file.read_bytes())
        file.unlink()
        file.write_bytes(data)
        file.chmod(status.st_mode)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns + REWRITTEN_NS))
    note(contents.inventory, folder, setup.relocated)


def _has_install_script(folder: Path, manifest: str) -> bool:
    """Of the project's own, which may read any of its files. Husky's only installs hooks."""
    if "node_modules/" in manifest:
        return False
    with suppress(OSError, ValueError, AttributeError):
        scripts = json.loads((folder / manifest).read_bytes()).get("scripts", {})
        own = (scripts.get(name) for name in ("preinstall", "install", "postinstall", "prepare"))
        return any(script not in (None, "husky", "husky install") for script in own)
    return False


def _is_manifest(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return bool(_MANIFEST.fullmatch(name)) or folder.endswith("requirements")


def _digest(folder: Path, contents: Contents, setup: SetupRun) -> str:
    named = {os.path.basename(word) for word in re.findall(r"[\w./-]+", setup.command)}
    others = contents.inventory.keys() - set(setup.made)
    inputs = {
        path
        for path in others
        if (_is_manifest(path) or path.rpartition("/")[2] in named) and "site-packages/" not in path
    }
    digest = hashlib.sha256()
    if setup.builds:
        inputs.update(path for path in others.intersection(contents.laid) if "__pycache__" not in path)
        gone = [
            path for path in contents.laid if path not in contents.inventory and "__pycache__" not in path
        ]
        digest.update(json.dumps([contents.tree, contents.extras, sorted(gone)], sort_keys=True).encode())
    # A file that names the checkout differs with each name, so its original stands for it.
    relocated = set(contents.relocated)
    for path in sorted(inputs):
        file = None if is_git_data(path) or path in relocated else read_file(f"{folder}/{path}")
        if file or path in relocated:
            digest.update(ascii((path, contents.extras.get(path))).encode() + (file.data if file else b""))
    return digest.hexdigest()


def _unshare(folder: Path, files: Iterable[str]) -> list[str]:
    """Some installers hard-link from their cache, as the user's own packages may do. Make copies of those."""
    shared = [path for path in files if os.lstat(f"{folder}/{path}").st_nlink > 1]
    for path in shared:
        copy = (folder / path).with_name(".depute-copy")
        shutil.copy2(folder / path, copy, follow_symlinks=False)
        copy.replace(folder / path)
    return shared


def _naming(folder: Path, files: Iterable[str]) -> tuple[list[str], bool]:
    """The files that name the checkout, and whether all of them can be rewritten."""
    here, found = Relocation({str(folder): str(folder)}), []
    for path in files:
        place = f"{folder}/{path}"
        if os.path.islink(place):
            if here.names_any(os.readlink(os.fsencode(place))):
                found.append(path)
        elif os.path.isfile(place) and not path.endswith(".pyc"):  # Python mends the path in those.
            with (
                suppress(PermissionError, ValueError),  # An empty file cannot be mapped.
                open(place, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                if here.names_any(data):
                    if len(data) > MAX_TEXT_BYTES or data.find(b"\0") >= 0:
                        return [], False
                    found.append(path)
    return found, True
