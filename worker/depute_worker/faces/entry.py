"""The `depute` command. Where the stack is up, its warm process runs the command, which saves the imports.

Every import here is paid for by every command, so this uses only what the interpreter has built in.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import marshal
import os
import sys

#: Commands that start none of the user's programs, and so do not care whose child they are.
WARM_COMMANDS = frozenset(
    {"run", "submit", "wait", "status", "list", "logs", "diff", "review", "usage", "conversations"}
    | {"cancel", "retry", "move", "pause", "resume", "steer", "approve", "deny", "answer"}
    | {"apply", "discard"}
)
#: An argument with one of these names a file that only this process has open.
OWN_FILES = ("/dev/fd/", "/proc/self/", "/dev/tty")
LENGTH_BYTES = 8
#: It is followed by the path of one of depute's files. A caller that cannot write that is in a sandbox, which
#: the warm process is not, and so it runs its command itself.
ACCEPTED = b"y"
GREETING_BYTES = 8192
ACCEPT_SECONDS = 1
#: In place of an exit code: the rest of the command needs the terminal, so the caller is to run that itself.
HANDED_BACK = 250
#: Likewise: the command has done nothing, and the caller is to run all of it.
DECLINED = 251
#: Sent like the number of a signal: whether the shell has the terminal, and no longer the command.
FOREGROUND, BACKGROUND = 252, 253
PLACE_SECONDS = 0.1
RELAYED = (_signal.SIGINT, _signal.SIGQUIT, _signal.SIGTERM, _signal.SIGTSTP)
ON_WINDOWS = (
    "depute: On Windows it runs in WSL: run `wsl --install`, and there install depute, or start its compose"
    " services with `deploy/up`."
)


def stack_folder() -> str:
    """Where `Home` has it, found without its imports. The socket is there, out of any job's reach."""
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser(f"~/{usual}")
    return os.path.join(os.path.expanduser(os.environ.get("DEPUTE_HOME") or f"{data}/depute"), "stack")


def warm_socket() -> str:
    """One for each installation. It is used from within its folder, whose path may be too long for one."""
    digest = int.from_bytes(os.fsencode(f"{sys.prefix}\0{__file__}")) % (2**61 - 31)
    return f"warm-{digest:x}"


def _connect() -> _socket.socket | None:
    """A warm process that has agreed to run a command. Nothing has been handed over yet."""
    line = _socket.socket(_socket.AF_UNIX)
    try:
        folder, here = os.stat(stack_folder()), os.getcwd()
        if folder.st_uid == os.getuid() and not folder.st_mode & 0o077:
            line.settimeout(ACCEPT_SECONDS)
            os.chdir(stack_folder())
            try:
                line.connect(warm_socket())
            finally:
                os.chdir(here)
            greeting = line.recv(GREETING_BYTES)
            if greeting.startswith(ACCEPTED):
                os.close(os.open(greeting.removeprefix(ACCEPTED), os.O_WRONLY))
                line.settimeout(None)
                return line
    except OSError:
        pass
    line.close()
    return None


def in_background() -> bool:
    try:
        return os.tcgetpgrp(2) != os.getpgrp()
    except OSError:  # It is not this process's own terminal.
        return False


def _place() -> bytes:
    return bytes([BACKGROUND if in_background() else FOREGROUND])


def _await_reply(line: _socket.socket) -> bytes:
    """A shell's `fg` sends no signal to a command that is running, so that has to be looked for."""
    line.settimeout(PLACE_SECONDS if os.isatty(2) else None)
    while True:
        try:
            return line.recv(1)
        except TimeoutError:
            try:  # noqa: SIM105  (It would take an import.)
                line.send(_place())
            except ConnectionError:  # It has just replied.
                pass


def _hand_over(line: _socket.socket) -> int:
    """The command's exit code."""
    from depute_worker.faces.surroundings import allowance, confinement

    os.umask(umask := os.umask(0))
    try:
        caller = os.getcwd(), dict(os.environb), umask, sys.stdout.encoding
        request = marshal.dumps((sys.argv[1:], confinement(), allowance(), caller))
        streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
        line.sendmsg(
            [len(request).to_bytes(LENGTH_BYTES)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)]
        )
        line.sendall(request + _place())
    except OSError:
        return DECLINED

    def relay(number: int, _: object) -> None:
        line.send(bytes([number]))
        if number == _signal.SIGTSTP:  # Both stop, and both go on.
            _signal.signal(number, _signal.SIG_DFL)
            _signal.raise_signal(number)
            _signal.signal(number, relay)
            line.send(_place() + bytes([_signal.SIGCONT]))

    handlers = {number: _signal.getsignal(number) for number in RELAYED}
    for number, handler in handlers.items():
        if handler != _signal.SIG_IGN:
            _signal.signal(number, relay)
    try:
        if code := _await_reply(line):
            return code[0]
    except OSError:
        pass
    finally:
        for number, handler in handlers.items():
            _signal.signal(number, handler)
    print("depute: The command was killed. See what it had done with `depute list`.", file=sys.stderr)
    return 1


def _may_be_warm(args: list[str]) -> bool:
    """The warm process has the last word, since it must also be able to take on this one's surroundings."""
    if os.name != "posix" or not (args and sys.stdin and sys.stdout and sys.stderr):
        return False
    if "DEPUTE_JOB" in os.environ or os.environ.get("DEPUTE_COLD"):
        return False
    if "--once" in args:  # It may stop the stack.
        return False
    if any(place in arg for arg in args for place in OWN_FILES):
        return False
    return args[0] in WARM_COMMANDS


def _needs_posix(args: list[str]) -> bool:
    """Elsewhere, there are only the commands that talk to another machine's Redis."""
    if not os.environ.get("DEPUTE_REDIS_URL"):
        return True
    try:
        from depute_worker.faces.cli.main import COMMANDS, preload

        preload(COMMANDS.keys() & args[:1])
    except ModuleNotFoundError:
        return True
    return False


def main() -> None:
    args = sys.argv[1:]
    if sys.platform == "win32" and _needs_posix(args):
        print(ON_WINDOWS, file=sys.stderr)
        sys.exit(2)
    line = _connect() if _may_be_warm(args) else None
    code = _hand_over(line) if line else DECLINED
    if code not in (HANDED_BACK, DECLINED):
        os._exit(code)

    from depute_worker.faces.cli.main import Part, execute

    code = execute(args, Part.REST if code == HANDED_BACK else Part.WHOLE)
    gc.freeze()  # Or the interpreter would walk every object again on its way out.
    sys.exit(code)
