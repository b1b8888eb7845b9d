"""A workflow's own shell commands."""

import asyncio
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from depute.outcome import Record

MAX_OUTPUT_BYTES = 2**20

#: Runs `$1`, beside a watcher that kills the process group if stdin ends without a line. The watcher is
#: forked twice, so that the command has no child to wait for that it did not start.
_TETHERED = 'exec 3<&0 </dev/null; ( (read _ <&3 || kill -s KILL 0) & ); exec /bin/sh -c "$1" 3<&-'


class ShellResult(Record):
    #: `None` if it ran out of time.
    exit_code: int | None
    #: The end of stdout and stderr, as one stream.
    output: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


async def run_shell(
    command: str, folder: Path, timeout: float | None, env: Mapping[str, str] | None = None
) -> ShellResult:
    # A file, since a pipe would stay open for as long as anything that the command left running.
    with tempfile.TemporaryFile() as output:
        code = None
        async with _started(command, folder, env, output) as process:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    code = await process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
        return ShellResult(exit_code=code, output=output.read().decode(errors="replace"))


@asynccontextmanager
async def _started(
    command: str, folder: Path, env: Mapping[str, str] | None, output: IO[bytes]
) -> AsyncIterator[asyncio.subprocess.Process]:
    """The command ends with the block, or with this process however it dies: a resume will run it again."""
    posix = os.name == "posix"
    watched, held = os.pipe()
    with open(watched, "rb"), open(held, "wb", buffering=0) as tether:
        process = await asyncio.create_subprocess_shell(
            f"set -- {shlex.quote(command)}; {_TETHERED}" if posix else command,
            cwd=folder,
            env=env,
            stdin=watched if posix else subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if posix else process.kill()
                await process.wait()
            tether.write(b"\n")  # What a finished command left running is meant to stay.
