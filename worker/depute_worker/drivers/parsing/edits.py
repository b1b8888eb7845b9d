"""What an edit tool was told to write, whatever a CLI names its arguments."""

from collections.abc import Iterator
from typing import NamedTuple

from depute_worker.drivers.parsing.fields import Fields

_OLD_AND_NEW = (("old_string", "new_string"), ("oldString", "newString"), ("oldText", "newText"))


class Replacement(NamedTuple):
    #: Empty where the new text is the whole file.
    old: str
    new: str
    everywhere: bool = False


class FileEdit(NamedTuple):
    """One call of an edit tool that succeeded."""

    paths: tuple[str, ...]
    #: Empty where the CLI does not tell.
    replacements: list[Replacement]


def replacements_in(arguments: Fields) -> Iterator[Replacement]:
    everywhere = bool(arguments.flag("replace_all") or arguments.flag("replaceAll"))
    for old, new in _OLD_AND_NEW:
        if new in arguments:
            yield Replacement(arguments.text(old), arguments.text(new), everywhere)
    if isinstance(arguments.raw.get("content"), str):
        yield Replacement("", arguments.text("content"))
    for each in arguments.objects("edits"):
        yield from replacements_in(each)
