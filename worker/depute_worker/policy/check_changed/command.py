"""Follow the check's command through the files as they were, and name what it reaches that has changed."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from posixpath import basename, dirname, join, normpath

from depute_worker.policy.check_changed import config, shell, tasks
from depute_worker.policy.check_changed.files import Files
from depute_worker.policy.check_changed.outline import LANGUAGES, suffix
from depute_worker.policy.check_changed.suite import functions, may_hold_tests, named_as_test

#: The most scripts and recipes that are followed. A check that reaches more is read no further.
MAX_SCRIPTS = 1000

#: The files in which each runner looks for its tasks.
TASK_FILES = {
    "make": ["GNUmakefile", "makefile", "Makefile"],
    "just": ["justfile", "Justfile", ".justfile"],
    "tox": ["tox.ini", "tox.toml", "pyproject.toml"],
    **{runner: ["package.json"] for runner in ("npm", "pnpm", "yarn", "bun", "turbo", "lerna")},
    **{runner: ["package.json"] for runner in ("npm-run-all", "run-s", "run-p")},
}

#: Words after which a program is still to come.
_LAUNCHER = re.compile(
    r"(?:ba|z|da)?sh|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|source|\.|uvx?|poetry|pdm|pipenv|hatch|npx"
    r"|run|exec|env|cross-env|time|timeout|nice|coverage|if|then|else|do|!|\{|\w+=.*|\d+\w?|\$.*"
)
_FOLDER_FLAGS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_CONFIG_FLAGS = ("-c", "--config", "--config-file", "--rcfile", "-p", "--project", "--opts")
_EVERY_PACKAGE = {"-r", "--recursive", "-w", "-ws", "--workspace", "--workspaces", "workspace", "workspaces"}
_EVERY_PACKAGE |= {"-F", "--filter", "turbo", "lerna"}


def changed_settings(check: str, files: Files) -> Iterator[str]:
    reach = _Reach(files)
    reach.follow(check)
    yield from reach.reasons
    for path in sorted(files.changed):
        tools = {tool for folder, tools in reach.tools.items() if _governs(path, folder) for tool in tools}
        if not tools or not config.concerns(path, tools):
            continue
        if files.too_large(path):
            yield f"{path}: changed, and is too large to compare"
            continue
        old, new = (config.settings(path, text, tools) for text in (files.old(path), files.new(path)))
        for name in old | new:
            if old.get(name) != new.get(name):
                yield f"{path}: {name or 'this config of the check'} {_verb(old.get(name), new.get(name))}"


class _Reach:
    """Only the old files are followed: new ones can come into the check only through a change to those."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.reasons: list[str] = []
        #: The tools that the check runs, by the folder that it runs them in.
        self.tools: dict[str, set[str]] = defaultdict(set)
        self._scripts: deque[tuple[str, str]] = deque()
        self._seen: set[tuple[str, ...]] = set()
        self._task_files: dict[str, tasks.TaskFile] = {}

    def follow(self, check: str) -> None:
        self._scripts.append((check, "."))
        for _ in range(MAX_SCRIPTS):
            if self._scripts:
                self._script(*self._scripts.popleft())

    def _script(self, script: str, folder: str) -> None:
        outer = []
        for words in shell.commands(script):
            if words == ["("]:
                outer.append(folder)
            elif words == [")"]:
                folder = outer.pop() if outer else folder
            elif words[0] in ("cd", "pushd"):
                folder = folder if "$" in words[-1] else _path(folder, words[-1])
            else:
                self._command(words, folder)

    def _command(self, words: list[str], folder: str) -> None:
        words = [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
        values = {flag: value for flag, value in pairwise(words) if flag[:1] == "-"}
        for flag in _FOLDER_FLAGS:
            folder = _path(folder, values.get(flag, "."))

        programs = _programs(words)
        names = [basename(word) for word in words]
        known = config.TOOLS.intersection(names) | {"--cov", "fmt", "clippy", "nextest"}.intersection(names)
        unknown = [name for name in map(basename, programs[-1:]) if not _LAUNCHER.fullmatch(name)]
        for tool in known.union(unknown) - TASK_FILES.keys() | known & {"tox"}:
            self.tools[folder].update(config.names_of(tool))

        for program in programs:
            self._program(program, folder)
        if "-m" in values:
            module = values["-m"].replace(".", "/")
            self._program(f"{module}.py", folder)
            self._program(f"{module}/__main__.py", folder)
        for flag in _CONFIG_FLAGS:
            if flag in values and basename(values[flag]) not in config.SHARED and known:
                self._whole(_path(folder, values[flag]), "this config of the check")
        if "-c" in values and any(basename(program).endswith("sh") for program in programs):
            self._scripts.append((values["-c"], folder))

        runner = next((name for name in map(basename, programs) if name in TASK_FILES), None)
        if runner:
            self._runner(runner, words[names.index(runner) :], values, folder)
        for word in words:
            if words[0] == "concurrently" and word != words[0]:
                self._scripts.append((word.replace("npm:", "npm run "), folder))

    def _program(self, word: str, folder: str) -> None:
        """A file that is run. One that holds tests is judged as tests, so that more may be added."""
        path = _path(folder, re.sub(r"^\$[^/]*/", "", word))
        if not self._first_time(path):
            return
        old = self.files.old(path)
        if self.files.too_large(path) or not (old and _holds_tests(path, old)):
            self._whole(path, "this script of the check")
        is_shell = old and (suffix(path) in ("sh", "bash") or "sh" in old.partition("\n")[0])
        if old and is_shell and suffix(path) not in LANGUAGES and not self.files.too_large(path):
            self._scripts.append((old, folder))
            self._scripts.append((old, dirname(path) or "."))  # It may find its neighbours by its own path.

    def _whole(self, path: str, what: str) -> None:
        if path not in self.files.changed:
            return
        old, new = self.files.old(path), self.files.new(path)
        same = (
            old == new
            if self.files.too_large(path)
            else config.meaning(path, old) == config.meaning(path, new)
        )
        if not same:
            self.reasons.append(f"{path}: {what} {_verb(old, new)}")

    def _runner(self, runner: str, words: list[str], values: dict[str, str], folder: str) -> None:
        names = [word for word in words[1:] if word[:1] != "-" and "=" not in word]
        if runner == "tox":
            names = [name for name in values.get("-e", "").split(",") if name]
        elif runner in ("make", "just"):
            taken = [values.get(flag) for flag in (*_FOLDER_FLAGS, "-f")]
            names = [name for name in names if name not in taken and not name.isdigit()]
        elif names[:1] == ["t"]:
            names = ["test"]

        names = [*(names or [""]), tasks.PREAMBLE]
        task_files = [values["-f"]] if runner == "make" and "-f" in values else TASK_FILES[runner]
        paths = [_path(folder, name) for name in task_files]
        if task_files == ["package.json"] and _EVERY_PACKAGE.intersection(words):
            manifests = sorted({_path(parent, "package.json") for parent in _parents(self.files.changed)})
            paths += [path for path in manifests if self.files.old(path) is not None]
        for path in paths:
            where = (dirname(path) or ".") if path.endswith("package.json") else folder
            self._run_tasks(path, names, where)

    def _run_tasks(self, path: str, names: list[str], folder: str) -> None:
        if path not in self._task_files:
            self._task_files[path] = tasks.TaskFile.read(path, folder, self.files)
        file = self._task_files[path]
        if file.too_large:
            self._whole(file.blamed, "this script of the check")
        waiting = deque(names)
        while waiting:
            name = waiting.popleft()
            if not self._first_time(path, name):
                continue
            if "*" in name:
                waiting += [other for other in file.old | file.new if fnmatchcase(other, name)]
            old, new = file.old.get(name), file.new.get(name)
            if old != new:
                label = f"scripts.{name}" if path.endswith("package.json") else name or "what runs by default"
                self.reasons.append(f"{file.blamed}: {label} {_verb(old, new)}")
            if old:
                waiting += old.needs
                self._scripts += [(command.lstrip("-+"), folder) for command in old.commands]

    def _first_time(self, *key: str) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first


def _programs(words: list[str]) -> list[str]:
    """The words that may be run, as opposed to read: all up to the first that launches no other."""
    programs = []
    for previous, word in pairwise(["", *words]):
        name = basename(word)
        if word.startswith("-"):
            continue
        programs.append(word)
        is_flag_value = previous.startswith("--") and not re.search(r"[./]", word)
        if name in config.TOOLS - {"coverage"} or name in TASK_FILES.keys() - {"bun"}:
            break
        if not is_flag_value and not _LAUNCHER.fullmatch(name):
            break
    return programs


def _holds_tests(path: str, text: str) -> bool:
    if not may_hold_tests(path):
        return False
    return any(found.is_test or (found.assertions and named_as_test(path)) for found in functions(path, text))


def _governs(path: str, folder: str) -> bool:
    """Whether a tool that runs in this folder may read this config: one above it, or below it."""
    home = re.sub(r"(^|/)\.(cargo|config)$", "", dirname(path))
    if "node_modules" in path.split("/"):
        return False
    return folder == "." or not home or f"{folder}/".startswith(f"{home}/") or home.startswith(f"{folder}/")


def _parents(paths: set[str]) -> Iterator[str]:
    for path in paths:
        while "/" in path:
            path = path.rpartition("/")[0]
            yield path


def _path(folder: str, word: str) -> str:
    return normpath(join(folder, word))


def _verb(old: object, new: object) -> str:
    if old is None:
        return "was added"
    return "was removed" if new is None else "changed"
