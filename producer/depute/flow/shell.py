"""A workflow's own shell commands."""

import asyncio
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from depute.outcome import Record

MAX_OUTPUT_BYTES = 2**20


class ShellResult(Record):
    #: `None` if it ran out of time.
    exit_code: int | None
    #: The end of stdout and stderr, as one stream.
    output: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0


async def run_shell(command: str, folder: Path, timeout: float | None) -> ShellResult:
    # A file, since a pipe would stay open for as long as anything that the command left running.
    with tempfile.TemporaryFile() as output:
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        code = None
        try:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(process.wait(), timeout)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
                await process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
        return ShellResult(exit_code=code, output=output.read().decode(errors="replace"))
