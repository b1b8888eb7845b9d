"""Telling a full disk from other causes of an error."""

import shutil
from pathlib import Path

#: How the system and git say it. Git does not always, so the free space is looked at too.
FULL_DISK_SIGNS = ("No space left on device", "Out of diskspace", "unknown write failure")
FULL_DISK_BYTES = 2**20


def is_of_full_disk(error: Exception, folder: Path) -> bool:
    said = any(sign in str(error) for sign in FULL_DISK_SIGNS)
    return said or shutil.disk_usage(folder).free < FULL_DISK_BYTES
