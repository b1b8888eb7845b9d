"""Which changed paths `--protect` forbids."""

from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec


def protected(globs: Sequence[str], paths: Iterable[str]) -> list[str]:
    """The paths that the globs match, read as the lines of a `.gitignore` in the job's folder."""
    try:
        spec = GitIgnoreSpec.from_lines(globs)
    except ValueError as error:
        raise ValueError(f"{error}. Write --protect as you would a line of a .gitignore.") from None
    return sorted({path for path in paths if spec.match_file(path)})
