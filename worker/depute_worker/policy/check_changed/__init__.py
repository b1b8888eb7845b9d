"""Whether a job changed the check that judges it: what the command runs, or the tests themselves.

`reach` follows the command, with `shell`, `tasks` and `config` to read what it meets.
`weakened` compares the tests, which `suite` finds in a file's `outline`.
"""

from collections.abc import Callable, Sequence

from depute.causes import coded
from depute.formats.text import joined
from depute_worker.policy.check_changed.files import MAX_BYTES, ChangedFile, FileStates
from depute_worker.policy.check_changed.reach import changed_settings
from depute_worker.policy.check_changed.weakened import weakened_tests

__all__ = ["MAX_BYTES", "ChangedFile", "check_changes"]

MAX_REASONS = 10
MAX_REASON_CHARACTERS = 300


def check_changes(
    check: str | None, changed: Sequence[ChangedFile], read: Callable[[str], bytes | None]
) -> list[str]:
    """The reasons for a `check_changed` caution, each with a path. `read` gives an unchanged file."""
    files = FileStates(changed, read)
    found = [*changed_settings(check or "", files), *weakened_tests(changed, files)]
    reasons = [joined([reason], length=MAX_REASON_CHARACTERS) for reason in dict.fromkeys(found)]
    if len(reasons) > MAX_REASONS:
        return [
            *reasons[:MAX_REASONS],
            coded("and {count} more", code="more_reasons", count=len(reasons) - MAX_REASONS),
        ]
    return reasons
