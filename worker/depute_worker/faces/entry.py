"""The `depute` command. Where the stack is up, its warm process runs the command, which saves the imports.

Every import here is paid for by every command, so this uses only what the interpreter has built in.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import gc
import marshal
import os
import sys

#: Commands that only talk to Redis, and so do not care whose child they are.
WARM_COMMANDS = frozenset(
    {"run", "submit", "wait", "status", "list", "logs", "cancel", "retry", "move", "pause", "resume"}
    | {"steer", "approve", "deny", "answer", "diff", "usage", "conversations", "review"}
)
LENGTH_BYTES = 8
#: It is followed by the path of one of depute's files. A caller that cannot write that is in a sandbox, which
#: the warm process is not, and so it runs its command itself.
ACCEPTED = b"y"
GREETING_BYTES = 8192
ACCEPT_SECONDS = 1
#: In place of an exit code: the rest of the command needs the terminal, so the caller is to run that itself.
HANDED_BACK = 250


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


def _hand_over(line: _socket.socket) -> int | None:
    """The command's exit code, or `None` if it never began."""
    os.umask(umask := os.umask(0))
    try:
        request = marshal.dumps((sys.argv[1:], os.getcwd(), dict(os.environb), umask, sys.stdout.encoding))
        streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
        line.sendmsg(
            [len(request).to_bytes(LENGTH_BYTES)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)]
        )
        line.sendall(request)
    except OSError:
        return None
    handlers = {number: _signal.getsignal(number) for number in (_signal.SIGINT, _signal.SIGTERM)}
    for number, handler in handlers.items():
        if handler != _signal.SIG_IGN:
            _signal.signal(number, lambda received, _: line.send(bytes([received])))
    try:
        if code := line.recv(1):
            return code[0]
    except OSError:
        pass
    finally:
        for number, handler in handlers.items():
            _signal.signal(number, handler)
    print("depute: The command was killed. See what it had done with `depute list`.", file=sys.stderr)
    return 1


def main() -> None:
    args = sys.argv[1:]
    # Such a path names a file that only this process has open.
    own_files = any("/dev/fd/" in arg or "/proc/self/" in arg or "/dev/tty" in arg for arg in args)
    eligible = (
        os.name == "posix" and args and args[0] in WARM_COMMANDS and sys.stdin and sys.stdout and sys.stderr
    )
    in_job = "DEPUTE_JOB" in os.environ
    needs_job_control = args[:1] == ["run"] and any(map(os.isatty, range(3)))
    may_stop_stack = "--once" in args
    cold = own_files or in_job or needs_job_control or may_stop_stack
    line = _connect() if eligible and not cold else None
    code = _hand_over(line) if line else None
    if code is not None and code != HANDED_BACK:
        os._exit(code)

    from depute_worker.faces.cli.main import Part, execute

    code = execute(args, Part.REST if code == HANDED_BACK else Part.WHOLE)
    gc.freeze()  # Or the interpreter would walk every object again on its way out.
    sys.exit(code)
