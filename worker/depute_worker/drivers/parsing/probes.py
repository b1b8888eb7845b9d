"""The shapes of answer that several CLIs give to a probe."""

import re
from collections.abc import Sequence

from depute_worker.drivers.driver import Probe
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.text import plain


def _read_version(code: int, stdout: str, stderr: str) -> str | None:
    found = re.search(r"\d+\.\d+[\w.+-]*", plain(stdout or stderr))
    return found[0] if found and code == 0 else None


VERSION = Probe(args=("--version",), read=_read_version)


def json_flag(args: Sequence[str], key: str) -> Probe[bool]:
    """A yes or no in a JSON object. Exit codes are no guide: some CLIs exit 0 when signed out."""
    return Probe(args=args, read=lambda code, stdout, stderr: Fields.parse(stdout.encode()).flag(key))


def model_lines(args: Sequence[str], pattern: str) -> Probe[list[str]]:
    """One model a line. The groups of `pattern`, joined by slashes, are its id."""

    def read(code: int, stdout: str, stderr: str) -> list[str] | None:
        rows = re.finditer(pattern, plain(stdout), re.MULTILINE)
        return ["/".join(row.groups()) for row in rows] or None if code == 0 else None

    return Probe(args=args, read=read)
