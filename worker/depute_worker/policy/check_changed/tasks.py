"""Files of named commands: a Makefile, a justfile, `package.json`'s scripts and tox's environments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from depute_worker.policy.check_changed.config import parse, table
from depute_worker.policy.check_changed.files import MAX_BYTES, FileStates, resolve

#: The files in which each runner looks for its tasks.
TASK_FILES = {
    "make": ["GNUmakefile", "makefile", "Makefile"],
    "just": ["justfile", "Justfile", ".justfile"],
    "tox": ["tox.ini", "tox.toml", "pyproject.toml"],
    **{runner: ["package.json"] for runner in ("npm", "pnpm", "yarn", "bun", "turbo", "lerna")},
    **{runner: ["package.json"] for runner in ("npm-run-all", "run-s", "run-p")},
}

#: How deep variables may refer to variables.
MAX_EXPANSIONS = 6
#: The task that holds what applies to every other. No task can have this name.
PREAMBLE = "its preamble"

_ASSIGNMENT = re.compile(r"(?:(?:export|override) +)?([\w.-]++) *+([:+?!]*+)=(.*)")
_RULE = re.compile(r"@?([^\s:=#][^:=#]*+)::?(?!=)([^#;]*+)(?:;(.*))?")
_VARIABLE = re.compile(r"\$[({]([\w.-]+)[)}]|\{\{ *(\w+) *\}\}")
_INCLUDE = re.compile(r"^-?include +(.*)", re.M)
_GLOBAL = re.compile(r"(?:-?include|export|set|\.IGNORE|\.ONESHELL|\.SHELLFLAGS|SHELL|MAKEFLAGS)\b")


class _TooLarge(Exception):
    """A Makefile has passed the cap on files once its variables are filled in."""


@dataclass
class Task:
    commands: list[str] = field(default_factory=list)
    #: The tasks that run with it.
    needs: list[str] = field(default_factory=list)
    #: Anything else that decides what it does.
    settings: object = None


@dataclass(frozen=True)
class TaskFile:
    """Its tasks by name, as they were and as they are. The one named "" runs when none is asked for."""

    old: dict[str, Task]
    new: dict[str, Task]
    #: The path to name for a change: its own, or that of a changed file that it includes.
    blamed: str
    too_large: bool

    @classmethod
    def read(cls, path: str, folder: str, files: FileStates) -> "TaskFile":
        included = " ".join(_INCLUDE.findall(files.old(path) or "")).split()
        paths = list(dict.fromkeys([path, *(resolve(folder, name) for name in included)]))
        blamed = next((part for part in paths if part in files.changed), path)
        if not any(map(files.too_large, paths)):
            old, new = ("\n".join(read(part) or "" for part in paths) for read in (files.old, files.new))
            with suppress(_TooLarge):
                return cls(_tasks(path, old), _tasks(path, new), blamed, too_large=False)
        return cls({}, {}, blamed, too_large=True)


def _tasks(path: str, text: str) -> dict[str, Task]:
    if path.endswith("package.json"):
        return _scripts(table(parse(path, text), "scripts"))
    if path.endswith(("tox.ini", "tox.toml", "pyproject.toml")):
        return _environments(parse(path, text))
    return _rules(text)


def _scripts(scripts: dict[str, object]) -> dict[str, Task]:
    return {
        name: Task([str(command)], needs=[hook for hook in (f"pre{name}", f"post{name}") if hook in scripts])
        for name, command in scripts.items()
    }


def _environments(data: dict[str, object]) -> dict[str, Task]:
    """tox's own section is compared as a tool's settings, so only its commands are needed from TOML."""
    core = table(data, "tox")
    listed = re.findall(r"[\w.-]+", str(core.get("envlist") or core.get("env_list") or ""))
    found = {"": Task(needs=listed)}
    base = table(data, "tool", "tox", "env_run_base") or table(data, "env_run_base")
    found[PREAMBLE] = Task([" ".join(re.findall(r"[\w./=-]+", str(base.get("commands", ""))))])
    for section in data:
        if section.partition(":")[0] == "testenv":
            keys = table(data, section)
            commands = [str(keys[key]) for key in keys if key.startswith("commands")]
            switches = {
                key: keys[key] for key in keys if re.match(r"ignore_|set_?env|change_?dir|platform", key)
            }
            found[section.partition(":")[2] or PREAMBLE] = Task(commands, settings=switches)
    return found


def _rules(text: str) -> dict[str, Task]:
    found: dict[str, Task] = defaultdict(Task)
    variables: dict[str, list[str]] = defaultdict(list)
    recipes: list[tuple[list[str], str, list[str]]] = []
    for line in _logical_lines(text):
        assignment, rule = _ASSIGNMENT.match(line.lstrip(" ")), _RULE.match(line)
        if _GLOBAL.match(line):
            found[PREAMBLE].commands.append(line)
        if assignment:
            variables[assignment[1]].append(assignment[3].partition(" #")[0].strip())
        elif line[0] in " \t" and recipes:
            recipes[-1][2].append(line.strip().lstrip("@"))
        elif rule:
            recipes.append((rule[1].split(), rule[2], [rule[3].strip()] if rule[3] else []))

    values = {name: " ".join(parts) for name, parts in variables.items()} | {"MAKE": "make", "CURDIR": "."}
    size = 0
    for targets, prerequisites, commands in recipes:
        needs, recipe = _expand(prerequisites, values), _expand("\n".join(commands), values)
        for target in _expand(" ".join(targets), values).split():
            size += len(target) + len(needs) + len(recipe)
            if size > MAX_BYTES:
                raise _TooLarge
            found[target].needs += needs.split()
            found[target].commands += recipe.splitlines()
            if not target.startswith("."):
                found.setdefault("", Task(needs=values.get(".DEFAULT_GOAL", target).split()))
    for task in found.values():  # A prerequisite that is only a file is an input, and runs nothing.
        task.needs = [name for name in task.needs if name in found]
    return dict(found)


def _logical_lines(text: str) -> Iterator[str]:
    for line in re.sub(r"\\\n\s*", " ", text).splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            yield line


def _expand(text: str, values: dict[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return values.get(match[1] or match[2], match[0])

    for _ in range(MAX_EXPANSIONS):
        if sum(len(value(match)) for match in _VARIABLE.finditer(text)) > MAX_BYTES:
            raise _TooLarge
        text = _VARIABLE.sub(value, text)
    return text
