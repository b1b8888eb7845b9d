"""Running git so that nobody's configuration, hooks or variables have a say."""

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from depute.errors import DeputeError

ANY_EXIT_CODE = range(256)
#: Puts a command in the sandbox. It is for those that run programs which a job could have chosen.
Confine = Callable[[Sequence[str]], list[str]]

#: Git finds the user's configuration, attributes and excludes through these.
HOME_VARIABLES = ("HOME", "XDG_CONFIG_HOME")
_CONFIG_VARIABLES = (*HOME_VARIABLES, "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")

_ISOLATION = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "",  # Or a missing object would be fetched, by a program that the repository names.
    "LC_ALL": "C",  # Warnings are parsed.
}


def without_hooks(events: Iterable[str]) -> list[str]:
    """Git's options that turn off the folder of hooks, and those that the config defines for these events."""
    settings = [f"core.hooksPath={os.devnull}", *(f"hook.{event}.enabled=false" for event in events)]
    return [word for setting in settings for word in ("-c", setting)]


#: A repository's own configuration may name programs too. depute's own commands cause only these events.
_NO_PROGRAMS = (
    *("-c", "core.fsmonitor=false"),
    *without_hooks(["reference-transaction", "post-index-change", "post-checkout"]),
)


class WorkspaceError(DeputeError):
    """Git is missing or failed, or the files could not be read or written."""


def _inherited() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") and name not in HOME_VARIABLES
    }


@dataclass(frozen=True)
class Git:
    """A place to run git commands."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    #: Locks that git inherits, so that one which outlives us still keeps our successor out.
    locks: tuple[int, ...] = ()
    confine: Confine = list
    inherited: Mapping[str, str] = field(default_factory=_inherited, repr=False, compare=False)

    def having(self, **variables: str | Path) -> Self:
        return replace(self, variables={**self.variables, **{k: str(v) for k, v in variables.items()}})

    def as_user(self, env: Mapping[str, str] = os.environ) -> Self:
        """With the global and system configuration that git would find in this environment."""
        found = {name: env[name] for name in _CONFIG_VARIABLES if name in env}
        return self.having(**{"GIT_CONFIG_NOSYSTEM": "0", **found})

    def holding(self, lock: int) -> Self:
        return replace(self, locks=(*self.locks, lock))

    def within(self, work_tree: Path) -> Self:
        return replace(self.having(GIT_WORK_TREE=work_tree), folder=work_tree)

    def run(
        self,
        *arguments: str | Path,
        stdin: bytes = b"",
        stdout: IO[bytes] | int = subprocess.PIPE,
        accept: Container[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        with self._start(arguments, stdout, subprocess.PIPE) as process:
            output, errors = process.communicate(stdin)
        if process.returncode not in accept:
            raise self._failure(arguments, process.returncode, errors)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def line(self, *arguments: str | Path, stdin: bytes = b"", accept: Container[int] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, accept=accept).stdout).removesuffix("\n")

    def fields(self, *arguments: str | Path, stdin: bytes = b"", accept: Container[int] = (0,)) -> list[str]:
        """The output of a command that was given `-z`."""
        return split_fields(self.run(*arguments, stdin=stdin, accept=accept).stdout)

    def feed(self, *arguments: str, chunks: Iterable[bytes]) -> str:
        """Run a command that says little, on more input than fits in memory."""
        with tempfile.TemporaryFile() as errors:
            with self._start(arguments, subprocess.PIPE, errors) as process:
                assert process.stdin
                with suppress(BrokenPipeError):  # Its exit code and message say more.
                    process.stdin.writelines(chunks)
                output, _ = process.communicate()
            if process.returncode:
                errors.seek(0)
                raise self._failure(arguments, process.returncode, errors.read())
        return os.fsdecode(output)

    @contextmanager
    def reading(self, *arguments: str, stdin: bytes) -> Iterator[IO[bytes]]:
        """The output of a command that reads all its input, and then says more than fits in memory.

        If it fails, that is cut short.
        """
        with self._start(arguments, subprocess.PIPE, subprocess.DEVNULL) as process:
            assert process.stdin
            assert process.stdout
            if sys.platform == "linux":  # With more room, git and the reader need not take turns.
                with suppress(OSError):
                    fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 2**20)
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(stdin)
            yield process.stdout

    @contextmanager
    def talking(self, *arguments: str) -> Iterator[Callable[[str], None]]:
        """For a command that answers each request with a line. Yields what sends one and awaits that."""
        with self._start(arguments, subprocess.PIPE, subprocess.PIPE) as process:

            def ask(request: str) -> None:
                assert process.stdin
                assert process.stdout
                with suppress(BrokenPipeError):
                    os.write(process.stdin.fileno(), os.fsencode(f"{request}\n"))
                if not process.stdout.readline():
                    _, errors = process.communicate()
                    raise self._failure(arguments, process.returncode, errors)

            yield ask

    def _start(
        self,
        arguments: Iterable[str | Path],
        stdout: IO[bytes] | int,
        stderr: IO[bytes] | int,
    ) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.confine(["git", *_NO_PROGRAMS, *map(str, arguments)]),
                cwd=self.folder,
                env={**self.inherited, **_ISOLATION, **self.variables},
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                pass_fds=self.locks,
            )
        except OSError as error:
            if error.filename == "git":
                raise WorkspaceError(
                    f"git cannot be started ({error.strerror})."
                    " Install git 2.36 or later and put it on PATH.",
                    code="no_git",
                    error=error.strerror,
                ) from error
            raise WorkspaceError(
                f"git cannot be run in {self.folder}: {error.strerror}.",
                code="git_cannot_run",
                folder=self.folder,
                error=error.strerror,
            ) from error

    def _failure(self, arguments: tuple[str | Path, ...], code: int, errors: bytes) -> WorkspaceError:
        cause = errors.decode(errors="backslashreplace").strip()[-1000:] or f"exit code {code}"
        return WorkspaceError(
            f"git {arguments[0]} failed in {self.folder}: {cause}",
            code="git_failed",
            command=arguments[0],
            folder=self.folder,
            said=cause,
        )


def config_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """The environment that gives git these settings, also where another program starts it."""
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def split_fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_fields(fields: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{text}\0" for text in fields))
