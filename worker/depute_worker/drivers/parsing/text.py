"""Text from a CLI, which may be coloured, badly encoded and of any length."""

import re

MAX_GATHERED_BYTES = 1024 * 1024
#: In ASCII, since one wider character would double the memory of the whole text.
CUT_NOTICE = "[...]\n[depute cut this at 1 MiB; `depute logs --raw` has the rest]"

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?)|[\x00-\x08\x0b-\x1f\x7f]")


def plain(text: str) -> str:
    """Without colours and other terminal controls."""
    return _ANSI.sub("", text)


def clip(text: str, limit: int) -> str:
    """The start of a text, up to a word's end. The mark lets masking find half a secret."""
    if len(text) <= limit:
        return text
    start = text[:limit]
    boundary = max(start.rfind(" "), start.rfind("\n"))
    return (start[:boundary] if boundary > 0 else start) + "…"


class Gathered:
    """Fragments on their way to one text. It stops growing at 1 MiB, and says so."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, fragment: str) -> None:
        room = MAX_GATHERED_BYTES + 1 - len(self._bytes)
        if room > 0:
            self._bytes += fragment[:room].encode()[:room]

    def __str__(self) -> str:
        text = str(memoryview(self._bytes)[:MAX_GATHERED_BYTES], errors="ignore")
        if len(self._bytes) > MAX_GATHERED_BYTES:
            text += CUT_NOTICE
        return text

    def take(self) -> str:
        """The text so far, after which it starts afresh."""
        text = str(self)
        self._bytes.clear()
        return text
