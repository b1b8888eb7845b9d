"""Turning a job's environment towards its checkout, and refusing where it would still test the wrong code."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from depute.causes import coded
from depute_worker.workspace.checkout.dependencies import cargo, python
from depute_worker.workspace.checkout.dependencies.relocation import Relocation, spellings_of
from depute_worker.workspace.checkout.dependencies.setup import SetupFailed
from depute_worker.workspace.checkout.start import Start
from depute_worker.workspace.git.command import Confine

#: Git sets these for its hooks and aliases. They would tie every git command to the user's repository.
_GIT_PLACES = frozenset(
    {
        *(
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_COMMON_DIR",
            "GIT_INDEX_FILE",
            "GIT_OBJECT_DIRECTORY",
            "GIT_CONFIG",
        ),
        *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE"),
        *("GIT_IMPLICIT_WORK_TREE", "GIT_QUARANTINE_PATH"),
    }
)
#: Where programs keep their own state, such as sign-ins and conversations. That may be inside a project.
_OWN_STATE = re.compile(
    r"HOME|TMPDIR|XDG_.*|DEPUTE_.*|(CLAUDE|CODEBUDDY)_CONFIG_DIR|PI_CODING_AGENT_DIR"
    r"|(CODEX|COPILOT|GEMINI_CLI|KIMI_CODE|QWEN)_HOME"
)
_USUAL_VENVS = (".venv", "venv")
#: A check that runs one of these installs the project anew.
_REINSTALLS = re.compile(r"\b(pip3? install|tox|nox|uv (run|sync))\b")
#: The tools that follow a manifest's relative paths, and how such a path is written.
_MANIFESTS = {"uv": "pyproject.toml", "cargo": "Cargo.toml", "go": "go.mod"}
_RELATIVE_PATH = re.compile(r"""^[^#\n]*(?:\bpath\s*=\s*["']|=>\s*)(\.\./[^"'\s]+)""", re.MULTILINE)
_EDITABLE = "python3 -m venv .venv && .venv/bin/pip install -e . pytest"


def moves_for(
    start: Start, folder: Path, env: Mapping[str, str], check: str | None
) -> tuple[dict[str, str], dict[str, Path]]:
    """What stands for each of the user's folders; and the virtual environments in use, to be carried."""
    original, data = start.original, start.shadow.root.parent
    moves = dict.fromkeys(spellings_of(original.source, env.values()), str(folder / original.prefix))
    if data.is_relative_to(original.source):
        moves[str(data)] = str(data)
    if original.source == Path(env.get("HOME", "/")).resolve():  # What such a repository ignores is all else.
        others = [str(original.top / path) for path in start.ignored if "/" not in path]
        moves |= {path: path for path in others if not python.is_venv(Path(path))}
    project, home, carried = Relocation(moves), env.get("HOME", "/"), dict[str, Path]()
    venvs = [python.active_venv(env, project), *python.named_venvs(check or "", home, project)]
    for number, venv in enumerate(dict.fromkeys(filter(None, venvs))):
        real, relocated = venv.resolve(), Path(project.text(str(venv)))
        if relocated == venv or not relocated.is_relative_to(folder):
            relocated = folder / f"{python.OUTSIDE_VENV}{number or ''}"
        moves |= dict.fromkeys([str(venv), str(real)], str(relocated))
        carried[relocated.relative_to(folder).as_posix()] = real
    below_home = {old.removeprefix(home): new for old, new in moves.items() if old.startswith(f"{home}/")}
    moves |= {name + rest: new for rest, new in below_home.items() for name in ("~", "$HOME", "${HOME}")}
    return moves, carried


def relocated_env(env: Mapping[str, str], moves: Mapping[str, str], activate: str | None) -> dict[str, str]:
    relocation = Relocation(moves)
    relocated = {
        name: value if _OWN_STATE.fullmatch(name) else relocation.text(value)
        for name, value in env.items()
        if name not in _GIT_PLACES
    }
    if activate:
        relocated |= {
            "VIRTUAL_ENV": activate,
            "PATH": f"{activate}/bin{os.pathsep}{relocated.get('PATH', os.defpath)}",
        }
    # By default these two hard-link from a cache that the user's own packages share.
    if relocated.get("UV_LINK_MODE", "clone" if sys.platform == "darwin" else "hardlink") != "clone":
        relocated["UV_LINK_MODE"] = "copy"
    if any(os.path.exists(f"{new}/pnpm-lock.yaml") for new in moves.values()):
        relocated["npm_config_package_import_method"] = "clone-or-copy"
    if moves:  # The first is the project's.
        relocated |= cargo.own_target(relocated, Path(next(iter(moves.values()))))
    return relocated


def relocated_command(command: str, moves: Mapping[str, str]) -> str:
    """Word by word. What the checkout lacks, such as an ignored script or a log, stays where it is named."""
    relocation = Relocation(moves)

    def relocated(word: re.Match[str]) -> str:
        path = relocation.text(word[0])
        quotes = re.findall(r"[\"']", command[: word.start()])
        if path == word[0] or not os.path.lexists(path):
            return word[0]
        return path if len(quotes) % 2 else shlex.quote(path)

    folders = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./-])(?:{folders})[^\s\"';&|()<>:*?$`]*", relocated, command)


def own_venv(folder: Path) -> str | None:
    return next((str(folder / name) for name in _USUAL_VENVS if python.is_venv(folder / name)), None)


def venv_to_activate(
    workspace: Path, folder: Path, env: Mapping[str, str], moves: Mapping[str, str], confine: Confine
) -> str | None:
    """The checkout's own, where the Python on PATH would import the user's folder. `folder` is the job's."""
    relocation = Relocation(moves)
    pointer = python.shared_install(relocated_env(env, moves, None), workspace, relocation, confine)
    if not pointer:
        return None
    if venv := own_venv(folder):
        return venv
    raise SetupFailed(
        f"The Python on PATH imports the project from your own folder (see {pointer}), and is not a virtual "
        f"environment that could be copied. So a test would not run the job's code. {_advice(_EDITABLE)}",
        code="python_shared",
        pointer=pointer,
    )


def require_private(
    check: str, workspace: Path, folder: Path, env: Mapping[str, str], relocated: Mapping[str, str]
) -> None:
    """Refuse a check that could not start in the checkout, or that would not see the job's edits."""
    venvs = [folder / name for name in _USUAL_VENVS] + [Path(relocated.get("VIRTUAL_ENV", folder))]
    if not _REINSTALLS.search(check) and any(folder in python.copied_from(venv) for venv in venvs):
        raise SetupFailed(
            "The project is installed in its virtual environment as a copy, which the check would test "
            f"in place of the job's code. Install it with `pip install -e .` instead. {_advice(_EDITABLE)}",
            code="installed_as_copy",
        )
    word = next((word for word in check.split() if "=" not in word), "")
    users, jobs = _program(word, workspace, env), _program(word, folder, relocated)
    if not users or not users.is_relative_to(workspace) or os.path.isabs(word):
        return
    if not jobs or not jobs.is_relative_to(folder):
        raise SetupFailed(
            f"The check runs {users}, and a worktree does not have its own. If git ignores that, name "
            "its folder in worktree.copy. If you installed it from here, call it by its path in the project. "
            + _advice("the command that installs it"),
            code="check_program_missing",
            program=users,
        )


def require_self_contained(check: str, workspace: Path, folder: Path, checkout: Path) -> None:
    """Refuse a check whose tool would look for a package beside the checkout."""
    for tool, name in _MANIFESTS.items():
        if re.search(rf"\b{tool} ", check) and (folder / name).is_file():
            for path in _RELATIVE_PATH.findall((folder / name).read_text(errors="replace")):
                if not (folder / path).resolve().is_relative_to(checkout) and (workspace / path).exists():
                    raise SetupFailed(
                        coded(
                            "{file} names {path}, which is outside the project, so a worktree lacks "
                            "it. Name it as {whole}, or run the job in place.",
                            code="outside_project",
                            file=name,
                            path=path,
                            whole=(workspace / path).resolve(),
                        )
                    )


def _program(word: str, folder: Path, env: Mapping[str, str]) -> Path | None:
    """What a shell in the folder would run. An interpreter that a project only links to is not followed."""
    places = os.pathsep.join(str(folder / place) for place in env.get("PATH", os.defpath).split(os.pathsep))
    found = shutil.which(str(folder / word) if "/" in word else word, path=places)
    if not found:
        return None
    path = Path(found).parent.resolve() / Path(found).name
    return path if path.is_relative_to(folder) else path.resolve()


def _advice(command: str) -> str:
    return f'In .depute/config.toml, under [worktree], you can set: setup = "{command}"'
