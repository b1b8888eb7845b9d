"""Writing files for an agent that would write anywhere unasked, where no sandbox stops it."""

import os
from pathlib import Path

from depute.formats.files import write_whole
from depute_worker.drivers.acp.rpc import RequestId, RpcChannel
from depute_worker.drivers.driver import Turn
from depute_worker.drivers.parsing.fields import Fields

READ, WRITE = "fs/read_text_file", "fs/write_text_file"
OUTSIDE = "depute refused to write outside the workspace"
NOT_FOUND, INTERNAL_ERROR = -32002, -32603


class ClientFiles:
    def __init__(self, turn: Turn, connection: RpcChannel) -> None:
        self._turn, self._connection = turn, connection
        self._writes = 0

    def serve(self, its_id: RequestId, method: str, params: Fields) -> None:
        if method == READ:
            # Kimi Code then reads the disk itself. Unless reading is offered, it also appends by itself.
            self._connection.decline(its_id, NOT_FOUND, "No such file")
        elif error := self._write_once(params.text("path"), params.text("content")):
            self._connection.decline(its_id, INTERNAL_ERROR, error)
        else:
            self._connection.answer(its_id, {})

    def _write_once(self, path: str, content: str) -> str:
        """A replay finds the receipt, which holds the error if there was one, and leaves the file alone."""
        self._writes += 1
        receipt = self._turn.run_folder / "writes" / str(self._writes)
        try:
            if not receipt.exists():
                write_whole(receipt, self._write(path, content).encode(errors="replace"))
            return receipt.read_text()
        except OSError as error:
            return str(error)

    def _write(self, path: str, content: str) -> str:
        turn = self._turn
        try:
            file = Path(os.path.realpath(turn.workspace / path))
            if not any(file.is_relative_to(os.path.realpath(f)) for f in (turn.workspace, *turn.writable)):
                return f"{OUTSIDE}: {path}"
            if file.exists() and not file.is_file():  # Opening a pipe would hold the worker up.
                return f"{path} is not a regular file"
            file.write_bytes(content.encode(errors="replace"))
        except (OSError, ValueError) as error:
            return str(error)
        return ""
