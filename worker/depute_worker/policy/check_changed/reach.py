"""Follow the check's command through the files as they were, and name what it reaches that has changed."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from posixpath import basename, dirname

from depute.causes import coded
from depute_worker.policy.check_changed import config, shell, tasks
from depute_worker.policy.check_changed.files import FileStates, resolve
from depute_worker.policy.check_changed.outline import LANGUAGES, suffix
from depute_worker.policy.check_changed.shell import ShellCommand
from depute_worker.policy.check_changed.suite import holds_tests

#: A check that reaches more commands than this is followed no further.
MAX_COMMANDS = 2000

SCRIPT = coded("this script of the check", code="check_script")
CONFIG = coded("this config of the check", code="check_config")

#: A script or a recipe also runs the product that it tests. Of what it runs, these paths are the check's.
_TOOLING = re.compile(r"test|spec|check|lint|verif|valid|script|tools/|(^|/)\.?ci\b|\.(ba)?sh$", re.I)
_CONFIG_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "-p", "--project", "--opts")
#: Words with which a runner goes into the packages of a monorepo.
_EVERY_PACKAGE = re.compile(r"-[rwF]|-ws|--recursive|--filter|(--)?workspaces?|turbo|lerna")


def changed_settings(check: str, files: FileStates) -> Iterator[str]:
    trace = _Trace(files)
    trace.follow(check)
    yield from trace.reasons
    every_tool = set().union(*trace.tools.values())
    for path in sorted(files.changed):
        if config.concerns(path, every_tool):
            tools = {tool for folder in trace.tools if _governs(path, folder) for tool in trace.tools[folder]}
            yield from _changed_config(path, tools, files)


def _changed_config(path: str, tools: set[str], files: FileStates) -> Iterator[str]:
    if not tools:
        return
    if files.too_large(path):
        yield coded("{path}: changed, and is too large to compare", code="too_large_to_compare", path=path)
        return
    old, new = config.settings(path, files.old(path), tools), config.settings(path, files.new(path), tools)
    for name in old | new:
        if old.get(name) != new.get(name):
            yield _reason(path, name or CONFIG, old.get(name), new.get(name))


class _Trace:
    """Only the old files are followed: new ones can come into the check only through a change to those."""

    def __init__(self, files: FileStates) -> None:
        self.reasons: list[str] = []
        #: The tools that the check runs, by the folder that it runs them in.
        self.tools: dict[str, set[str]] = defaultdict(set)
        self._files = files
        #: Scripts still to read, and whether each is part of the check's own command.
        self._waiting: deque[tuple[Iterator[ShellCommand], bool]] = deque()
        self._seen: set[tuple[str, ...]] = set()
        self._task_files: dict[str, tasks.TaskFile] = {}

    def follow(self, check: str) -> None:
        self._queue(check, ".", direct=True)
        for command, direct in islice(self._commands(), MAX_COMMANDS):
            self._note_tools(command)
            for word in _files_run(command):
                path = resolve(command.folder, re.sub(r"^\$[^/]*/", "", word))
                if direct or _TOOLING.search(path):
                    self._run_file(path, command.folder)
            for script in _inline_scripts(command):
                self._queue(script, command.folder, direct=direct)
            self._run_runner(command)

    def _queue(self, script: str, folder: str, *, direct: bool = False) -> None:
        self._waiting.append((shell.commands(script, folder), direct))

    def _commands(self) -> Iterator[tuple[ShellCommand, bool]]:
        while self._waiting:
            commands, direct = self._waiting.popleft()
            yield from ((command, direct) for command in commands)

    def _note_tools(self, command: ShellCommand) -> None:
        known = {name for name in map(basename, command.words) if name in config.TOOLS}
        program = basename(command.programs[-1]) if command.programs else "."
        is_tool = program not in tasks.TASK_FILES and not shell.LAUNCHER.fullmatch(program)
        for tool in known | {program} if is_tool else known:
            self.tools[command.folder].update(config.names_of(tool))
        for option in _CONFIG_OPTIONS:
            value = command.options.get(option)
            if known and value and basename(value) not in config.SHARED:
                self._compare(resolve(command.folder, value), CONFIG)

    def _run_file(self, path: str, folder: str) -> None:
        """One that holds tests is judged as tests, so that more may be added."""
        if not self._first_time(path):
            return
        old = None if self._files.too_large(path) else self._files.old(path)
        if not (old and holds_tests(path, old)):
            self._compare(path, SCRIPT)
        if old and _is_shell(path, old):
            # It may find other files from where it was started, or from where it lies.
            for start in dict.fromkeys([folder, dirname(path) or "."]):
                self._queue(old, start)

    def _compare(self, path: str, what: str) -> None:
        if path not in self._files.changed or not self._first_time(path, "compared", what):
            return
        old, new = self._files.old(path), self._files.new(path)
        if self._files.too_large(path) or config.meaning(path, old) != config.meaning(path, new):
            self.reasons.append(_reason(path, what, old, new))

    def _run_runner(self, command: ShellCommand) -> None:
        word = next((word for word in command.programs if basename(word) in tasks.TASK_FILES), None)
        if word is None:
            return
        runner, words = basename(word), command.words[command.words.index(word) :]
        file_names = tasks.TASK_FILES[runner]
        if runner == "make" and "-f" in command.options:
            file_names = [command.options["-f"]]
        names = [*_task_names(runner, words[1:], command.options), tasks.PREAMBLE]
        for name in file_names:
            self._run_tasks(resolve(command.folder, name), names, command.folder)
        is_monorepo = "package.json" in file_names and any(map(_EVERY_PACKAGE.fullmatch, words))
        if is_monorepo and self._first_time("package.json", "everywhere", *names):
            for folder in sorted(set(_folders_above(self._files.changed))):
                if self._files.old(f"{folder}/package.json") is not None:
                    self._run_tasks(f"{folder}/package.json", names, folder)

    def _run_tasks(self, path: str, names: list[str], folder: str) -> None:
        if path not in self._task_files:
            self._task_files[path] = tasks.TaskFile.read(path, folder, self._files)
        file = self._task_files[path]
        if file.too_large:
            self._compare(file.blamed, SCRIPT)
        waiting = deque(names)
        while waiting:
            name = waiting.popleft()
            if not self._first_time(path, name):
                continue
            if "*" in name:
                waiting += [other for other in file.old | file.new if fnmatchcase(other, name)]
            old, new = file.old.get(name), file.new.get(name)
            if old != new:
                label = (
                    f"scripts.{name}"
                    if path.endswith("package.json")
                    else name or coded("what runs by default", code="default_task")
                )
                self.reasons.append(_reason(file.blamed, label, old, new))
            if old:
                waiting += old.needs
                for line in old.commands:  # Each has a shell of its own.
                    self._queue(line.lstrip("-+"), folder)

    def _first_time(self, *key: str) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first


def _files_run(command: ShellCommand) -> Iterator[str]:
    for program in command.programs:
        if "/" in program or program != command.words[0]:  # The shell finds a bare name on PATH.
            yield program
    if "-m" in command.options:
        module = command.options["-m"].replace(".", "/")
        yield from (f"{module}.py", f"{module}/__main__.py")


def _inline_scripts(command: ShellCommand) -> list[str]:
    if command.words[0] == "concurrently":
        return [word.replace("npm:", "npm run ") for word in command.words[1:]]
    if "-c" in command.options and any(program.endswith("sh") for program in command.programs):
        return [command.options["-c"]]
    return []


def _task_names(runner: str, arguments: list[str], options: dict[str, str]) -> list[str]:
    """The words that may name a task, or "" for the default one."""
    if runner == "tox":
        return options.get("-e", "").split(",")
    values = [options.get(option) for option in (*shell.FOLDER_OPTIONS, "-f")]
    names = [word for word in arguments if not word.startswith("-") and "=" not in word]
    if runner in ("make", "just"):
        return [name for name in names if name not in values and not name.isdigit()] or [""]
    return ["test"] if names[:1] == ["t"] else names


def _is_shell(path: str, text: str) -> bool:
    has_shebang = re.match(r"#!.*sh\b", text) and suffix(path) not in LANGUAGES
    return suffix(path) in ("sh", "bash") or bool(has_shebang)


def _governs(path: str, folder: str) -> bool:
    """Whether a tool that runs in this folder may read this config: one above it, or below it."""
    if "node_modules" in path.split("/"):
        return False
    home = re.sub(r"(^|/)\.(cargo|config)$", "", dirname(path))
    return folder == "." or not home or f"{folder}/".startswith(f"{home}/") or home.startswith(f"{folder}/")


def _folders_above(paths: set[str]) -> Iterator[str]:
    for path in paths:
        while "/" in path:
            path = path.rpartition("/")[0]
            yield path


def _reason(path: str, what: str, old: object, new: object) -> str:
    if old is None:
        return coded("{path}: {what} was added", code="setting_added", path=path, what=what)
    return (
        coded("{path}: {what} was removed", code="setting_removed", path=path, what=what)
        if new is None
        else coded("{path}: {what} changed", code="setting_changed", path=path, what=what)
    )
