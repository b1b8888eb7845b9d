"""Telling whether a mended result still does all that it did before.

An agent that mends may move lines and reword them, so lines are counted over all files together, and a
passage that is gone counts as kept if half of its words are in lines that the agent has newly written.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby

from depute_worker.workspace.files import Edit, File, Files

_WORD = re.compile(rb"[\w\x80-\xff]+")


def dropped_files(
    old: Mapping[str, Edit], mended: Mapping[str, Edit], moved: Mapping[str, str], files: Files
) -> list[str]:
    """Those of the `old` paths whose change is missing, wholly or in part.

    `files` have the mended result, and `moved` says which of them have been renamed.
    """
    # What the branch itself has done to the same files counts too, as when both added one import.
    overall = [Edit(edit.before, None) for edit in old.values()]
    places = {*old, *(moved.get(path, path) for path in old)}
    overall += [Edit(None, mended[path].after if path in mended else files.read(path)) for path in places]
    overall += [edit for path, edit in mended.items() if path not in places]
    wanted = _added(old.values())
    lost = wanted - (_added(overall) | _added(mended.values()))
    restored = _removed(old.values()) - (_removed(overall) | _removed(mended.values()))
    all_new_words = _words(_added(mended.values()) - wanted)
    versions = {edit.after for edit in mended.values() if edit.after}

    def is_dropped(edit: Edit, place: str) -> bool:
        added, removed, now = _added([edit]), _removed([edit]), files.read(place)
        if not (added or (removed and now)):  # No line can say, as for a binary file or a deleted one.
            return not (place in mended or now == edit.after or edit.after in versions)
        new_words = _words(_added([mended[place]]) - wanted) if place in mended else all_new_words
        passages = map(_words, _passages(edit.after, added & lost))
        return bool(removed & restored) or any(2 * len(words & new_words) < len(words) for words in passages)

    return [path for path, edit in old.items() if is_dropped(edit, moved.get(path, path))]


def _lines(file: File | None) -> list[bytes]:
    """Those of a text that have words, without their indentation."""
    if not file or b"\0" in file.data:
        return []
    return [line.strip() for line in file.data.splitlines() if _WORD.search(line)]


def _added(edits: Iterable[Edit]) -> Counter[bytes]:
    """A line that has only moved is neither added nor removed."""
    balance: Counter[bytes] = Counter()
    for before, after in edits:
        balance.update(_lines(after))
        balance.subtract(_lines(before))
    return +balance


def _removed(edits: Iterable[Edit]) -> Counter[bytes]:
    return _added(edit.reversed() for edit in edits)


def _words(lines: Iterable[bytes]) -> set[bytes]:
    return {word for line in lines for word in _WORD.findall(line)}


def _passages(file: File | None, chosen: Counter[bytes]) -> list[list[bytes]]:
    """Each run of the chosen lines."""
    return [list(run) for is_chosen, run in groupby(_lines(file), chosen.__contains__) if is_chosen]
