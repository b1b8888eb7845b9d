"""Reading the files that people write, and writing the ones that must survive a crash."""

import io
import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from depute.errors import BadInput

#: In place of a file's name.
STDIN = "-"
_INPUT = "The input"
_PIECE_BYTES = 2**16


def _read_limited(stream: BinaryIO, name: str, limit: int) -> bytes:
    """In pieces, since one read would reserve memory for all that it may return."""
    data = io.BytesIO()
    while data.write(stream.read(_PIECE_BYTES)) == _PIECE_BYTES and data.tell() <= limit:
        pass
    if data.tell() > limit:
        raise BadInput(
            f"{name} is over {limit // 2**20} MiB. Split it, or leave the bulk in the workspace.",
            code="file_too_large",
            name=name,
            size=limit // 2**20,
        )
    return data.getvalue()


def read_bytes(path: Path | None, limit: int) -> bytes:
    """`None` stands for standard input."""
    if path is None:
        return _read_limited(sys.stdin.buffer, _INPUT, limit) if sys.stdin else b""
    try:
        with path.open("rb") as stream:
            return _read_limited(stream, str(path), limit)
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}. Check the path.",
            code="unreadable_file",
            path=path,
            error=error.strerror,
        ) from None


def decode_text(data: bytes, name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise BadInput(
            f"{name} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.",
            code="not_utf8",
            name=name,
            byte=error.start,
        ) from None


def read_text(path: Path | None, limit: int) -> str:
    return decode_text(read_bytes(path, limit), str(path or _INPUT))


def parse_json(text: str, source: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise BadInput(
            f"{source} is not valid JSON: {error.msg.removesuffix(' at')} ({place}). Mend it."
        ) from None
    except (RecursionError, ValueError):
        raise BadInput(f"{source} is nested too deeply, or holds an endless number. Simplify it.") from None


def parse_object(text: str, source: str) -> dict[str, Any]:
    value = parse_json(text, source)
    if not isinstance(value, dict):
        raise BadInput(f"{source} must be one JSON object, in braces.")
    return value


def tidy_key(key: object) -> str:
    """`Time-Limit` is `time_limit`."""
    return str(key).strip().lower().replace("-", "_")


def tidy_keys(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    tidy = {tidy_key(key): value for key, value in table.items()}
    if len(tidy) < len(table):
        raise ValueError("one key is there twice, in two spellings; remove one")
    return tidy


def file_version(path: str | Path) -> str:
    """Text that changes when the file that a path leads to is edited or replaced. Empty where there is none.

    A new hard link or mode leaves it as it is, since installers share their files by linking them.
    """
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Not every file system can do more.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder as durable as the files' contents."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def write_whole(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Readers see the old file or the new one, never a part. Only its owner can read it."""
    if not os.path.isdir(folder := path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, beside = tempfile.mkstemp(dir=folder, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                sync(descriptor)
        os.replace(beside, path)
    except OSError:
        os.unlink(beside)
        raise
    if durable:
        sync_folder(folder)
