"""When a key may decide a result: only if it was pressed alone, by someone who had the result before them."""

import math

#: Longer than a keyboard usually waits before it repeats a key that is held.
READING_SECONDS = 1.0
#: A key with another this close before or after it is part of a word, or is being repeated.
ALONE_SECONDS = 0.2


class Gate:
    """It is handed the time. Keys that were typed ahead all arrive as a result is shown, and find it shut."""

    def __init__(self) -> None:
        self._opens_at = math.inf

    def shut(self) -> None:
        """Until `shown`."""
        self._opens_at = math.inf

    def shown(self, now: float) -> None:
        """The result is on the screen. Only the first time since `shut` counts."""
        if self._opens_at == math.inf:
            self._opens_at = now + READING_SECONDS

    def is_open(self, now: float) -> bool:
        return now >= self._opens_at

    def admits(self, now: float) -> bool:
        """Whether this press counts. Either way it shuts the gate again, so a held key never gets through."""
        was_open = self.is_open(now)
        self._opens_at = max(self._opens_at, now + READING_SECONDS)
        return was_open

    def typed(self, now: float) -> None:
        """A letter that decides nothing."""
        self._opens_at = max(self._opens_at, now + ALONE_SECONDS)
