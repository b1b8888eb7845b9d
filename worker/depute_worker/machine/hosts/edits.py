"""What some steps would make of one file, and writing that."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Self

from depute.errors import BadInput
from depute.formats.files import decode_text, read_bytes, write_whole
from depute_worker.machine.hosts.documents import Keys, open_document
from depute_worker.machine.hosts.seals import is_untouched
from depute_worker.machine.hosts.steps import OwnFile, Step

MAX_CONFIG_BYTES = 256 * 2**20
_LINE_ENDING = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class HostEdit:
    file: Path
    old: bytes
    new: str
    #: For a person, what each step changes. Empty if there is nothing to write.
    changes: list[str]
    #: It is a file of depute's that the user has edited.
    kept: bool

    @classmethod
    def of(cls, steps: Sequence[Step], *, undo: bool = False) -> Self:
        file = steps[0].file
        old = read_bytes(file, MAX_CONFIG_BYTES) if file.exists() else b""
        if (
            isinstance(steps[0], OwnFile)
            and file.exists()
            and not is_untouched(old.decode(errors="replace"), file)
        ):
            return cls(file, old, "", [], kept=True)
        before = text = decode_text(old, str(file))
        changes = []
        for step in steps:
            changed = step.removed(text) if undo else step.added(text)
            if changed != text:
                changes.append(step.shown(text if undo else changed))
                text = changed
        places = [tuple(step.keys) for step in steps if not isinstance(step, OwnFile)]
        if places and changes and _rest(file, text, places) != _rest(file, before, places):
            raise BadInput(
                f"{file} is laid out so that an edit would change your other settings."
                f" Make it by hand: {'; '.join(changes)}"
            )
        return cls(file, old, text, changes, kept=False)

    def write(self) -> None:
        if not self.new and not self.file.is_symlink():
            self.file.unlink()
            if self.file.parent.name == "depute":
                with suppress(OSError):
                    self.file.parent.rmdir()
            return
        text = self.new or ("{}\n" if self.file.suffix.startswith(".json") else "")
        data = _with_line_endings_of(self.old.decode("utf-8-sig"), text).encode()
        target = self.file.resolve()  # Through a symlink, as a dotfiles manager makes, and not over it.
        mode = target.stat().st_mode if target.exists() else None
        write_whole(target, codecs.BOM_UTF8 + data if self.old.startswith(codecs.BOM_UTF8) else data)
        if mode:
            target.chmod(mode)


def _with_line_endings_of(old: str, new: str) -> str:
    """A line that stays or is changed keeps its ending, and an added one gets the commonest."""
    endings = _LINE_ENDING.findall(old)
    usual = Counter(endings).most_common(1)[0][0] if endings else "\n"
    if len(set(endings)) < 2:
        return new.replace("\n", usual)
    *lines, last = new.split("\n")
    kept: dict[int, str] = {}
    matcher = SequenceMatcher(None, _LINE_ENDING.split(old)[:-1], lines)
    for _, old_start, old_end, start, end in matcher.get_opcodes():
        kept |= zip(range(start, end), endings[old_start:old_end], strict=False)
    return "".join(line + kept.get(number, usual) for number, line in enumerate(lines)) + last


def _rest(file: Path, text: str, places: Sequence[Keys]) -> dict[Keys, str]:
    """Each setting outside those places."""

    def settings(value: object, keys: Keys) -> Iterator[tuple[Keys, str]]:
        if keys in places:
            return
        if not isinstance(value, dict):
            yield keys, repr(value)
            return
        for key, inner in value.items():
            yield from settings(inner, (*keys, key))

    return dict(settings(open_document(file, text).values(), ()))
