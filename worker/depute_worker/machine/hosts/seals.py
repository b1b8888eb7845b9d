"""A file of depute's ends with a digest of itself, which shows whether the user has edited it."""

import hashlib
from pathlib import Path

#: By suffix, how a comment begins and ends.
_COMMENTS = {".md": ("<!--", " -->"), ".toml": ("#", ""), ".js": ("//", "")}


def _opening(file: Path) -> str:
    return f"\n{_COMMENTS[file.suffix][0]} depute upgrades this file until you edit it. "


def sealed(body: str, file: Path) -> str:
    digest = hashlib.sha256(body.encode()).hexdigest()[:16]
    return f"{body}{_opening(file)}{digest}{_COMMENTS[file.suffix][1]}\n"


def is_untouched(text: str, file: Path) -> bool:
    return text == sealed(text.rpartition(_opening(file))[0], file)
