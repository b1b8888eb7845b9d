"""macOS's way to keep a command from writing: a profile for `sandbox-exec`. It has not been run on a Mac."""

from collections.abc import Sequence

from depute_worker.process.boundary import Boundary

#: By its whole path, so that a job's PATH has no say.
PROGRAM = "/usr/bin/sandbox-exec"
#: Terminals come and go, so no list of paths covers them.
_TERMINALS = '(allow file-write* (regex #"^/dev/ttys[0-9]+$"))'


def command(boundary: Boundary, argv: Sequence[str]) -> list[str]:
    """Of the rules that match, the last decides. Paths are parameters, so none is read as the profile."""
    lines, parameters = ["(version 1)", "(allow default)", "(deny file-write*)", _TERMINALS], []
    for number, (path, writable) in enumerate(boundary.rules):
        lines.append(f'({"allow" if writable else "deny"} file-write* (subpath (param "PATH_{number}")))')
        parameters += ["-D", f"PATH_{number}={path}"]
    # Or a protected folder could be carried off with one that holds it.
    for number, path in enumerate(boundary.split):
        lines.append(f'(deny file-write-unlink (literal (param "ABOVE_{number}")))')
        parameters += ["-D", f"ABOVE_{number}={path}"]
    return [PROGRAM, "-p", "\n".join(lines), *parameters, "--", *argv]
