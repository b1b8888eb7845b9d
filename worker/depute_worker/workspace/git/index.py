"""Writing a git index for files whose objects are known. Git itself would hash each file first."""

import hashlib
import os
import struct
from collections.abc import Mapping
from pathlib import Path

from depute_worker.workspace.disk import statuses
from depute_worker.workspace.git.objects import Entry

#: Of version 2 in gitformat-index(5): ten numbers of a file's status, its object, and the length of its path.
_ENTRY = struct.Struct(">10I20sH")
_LOW_32_BITS, _LONGEST_LENGTH = 2**32 - 1, 0xFFF


def index_of(folder: Path, files: Mapping[str, Entry]) -> bytes:
    """The caller vouches that each of the files holds its object. Those that are missing are left out."""
    records = []
    for path, status in statuses(folder, sorted(files, key=os.fsencode)):
        name, (mode, oid) = os.fsencode(path), files[path]
        record = _ENTRY.pack(
            *divmod(status.st_ctime_ns, 10**9),
            *divmod(status.st_mtime_ns, 10**9),
            status.st_dev & _LOW_32_BITS,
            status.st_ino & _LOW_32_BITS,
            int(mode, 8),
            status.st_uid,
            status.st_gid,
            status.st_size,
            bytes.fromhex(oid),
            min(len(name), _LONGEST_LENGTH),
        )
        records.append(record + name + bytes(8 - (len(record) + len(name)) % 8))
    content = struct.pack(">4sII", b"DIRC", 2, len(records)) + b"".join(records)
    return content + hashlib.sha1(content, usedforsecurity=False).digest()
