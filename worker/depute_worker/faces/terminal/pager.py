"""The screen on which one job after another is read, until a key decides one."""

import asyncio
import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import click
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import ConditionalContainer, Dimension, FormattedTextControl, HSplit, Window
from prompt_toolkit.widgets import TextArea
from rich.cells import cell_len, set_cell_size

from depute.formats.text import printable
from depute_worker.faces.tables import cut
from depute_worker.faces.terminal.card import Card, Move, Page
from depute_worker.faces.terminal.gate import ALONE_SECONDS, Gate
from depute_worker.faces.terminal.screen import Screen

#: The heading, and the two lines at the foot.
FRAME_LINES = 3
NARROWEST = 20
REDRAW_SECONDS = 0.25
HINTS = "↑↓ space scroll · n p next, previous file · g G top, end · b previous job"
TOO_SOON = "That key came too soon, or with others. Read this one, then press it alone."
UNREAD = "The request goes on below. Scroll to its end to approve it."


@dataclass(frozen=True)
class Chosen:
    choice: Move
    #: What was typed for a follow-up.
    text: str = ""


class Pager:
    """`step` moves to the next job or the one before, and gives `None` past the last."""

    def __init__(self, step: Callable[[int], tuple[str, Card] | None], first: tuple[str, Card]) -> None:
        self._step, self._gate = step, Gate()
        self._due: asyncio.TimerHandle | None = None
        self._box = TextArea(prompt="> ", multiline=True, height=Dimension(1, 6), dont_extend_height=True)
        self._typing = False
        self._text = Window(FormattedTextControl(self._visible, focusable=True), always_hide_cursor=True)
        content = HSplit(
            [
                Window(FormattedTextControl(self._heading), height=1, style="reverse"),
                self._text,
                Window(FormattedTextControl(self._message_line), height=1),
                ConditionalContainer(self._box, Condition(lambda: self._typing)),
                Window(FormattedTextControl(self._key_line), height=1, style="reverse"),
            ]
        )
        self._screen: Screen[Chosen | None] = Screen(
            content,
            self._keys(),
            on_resume=self._gate.shut,
            full_screen=True,
            refresh_interval=REDRAW_SECONDS,
            after_render=lambda _: self._gate.shown(time.monotonic()),
        )
        self.show(*first)

    def show(self, position: str, card: Card, message: str = "") -> None:
        self._position, self.card, self._message, self._top = position, card, message, 0
        self._laid_out: tuple[int, Page] | None = None
        self._gate.shut()

    def read(self) -> Chosen | None:
        """`None` if the reader has left, or skipped the last job."""
        self._gate.shut()
        return self._screen.hold()

    def keep_draft(self, text: str) -> None:
        self._box.text = text

    # What is drawn.

    @property
    def _width(self) -> int:
        return max(self._screen.output.get_size().columns, NARROWEST)

    @property
    def _height(self) -> int:
        return max(self._screen.output.get_size().rows - FRAME_LINES, 1)

    @property
    def _page(self) -> Page:
        if not self._laid_out or self._laid_out[0] != self._width:
            self._laid_out = self._width, self.card.page(self._width)
        return self._laid_out[1]

    def _visible(self) -> ANSI:
        self._top = min(self._top, max(len(self._page.lines) - 1, 0))
        return ANSI("\n".join(self._page.lines[self._top : self._top + self._height]))

    def _heading(self) -> str:
        """The task's title or, within the patch, the file's name."""
        job, page = self.card.job, self._page
        names = [name for line, name in page.files.items() if line <= self._top]
        subject = names[-1] if names else printable(" ".join(self.card.turns[0].title.split()))
        state = "asking" if job.open_questions else job.review or job.state
        seen = (self._top + self._height) / max(len(page.lines), 1)
        right = f" {math.floor(seen * 100)}% ↓ " if seen < 1 else " end "
        room = self._width - cell_len(right)
        return set_cell_size(cut(f" {self._position} · {job.id} · {state} · {subject}", room), room) + right

    def _message_line(self) -> ANSI:
        if self._message:
            return ANSI(click.style(cut(f" {self._message}", self._width), fg="yellow"))
        return ANSI(
            click.style("─" * self._width if self._typing else cut(f" {HINTS}", self._width), dim=True)
        )

    def _key_line(self) -> StyleAndTextTuples:
        if self._typing:
            return [("bold", " Enter"), ("", " send   "), ("bold", "Esc"), ("", " back")]
        ready = bool(self._due) or self._gate.is_open(time.monotonic())
        keys = [(choice.value, name, ready) for choice, name in self.card.choices().items()]
        line: StyleAndTextTuples = []
        for key, name, live in [*keys, ("s", "skip", True), ("q", "quit", True)]:
            line += [("bold" if live else "dim", f" {key}"), ("" if live else "dim", f" {name}  ")]
        return line

    # What keys do.

    def _keys(self) -> KeyBindings:
        keys, typing = KeyBindings(), Condition(lambda: self._typing)
        moves: dict[tuple[str, ...], Callable[[], object]] = {
            ("j", "down", "enter"): lambda: self._scroll(1),
            ("k", "up"): lambda: self._scroll(-1),
            (" ", "pagedown", "c-f"): lambda: self._scroll(self._height - 1),
            ("u", "pageup", "c-b"): lambda: self._scroll(1 - self._height),
            ("g", "home"): lambda: self._scroll(-self._top),
            ("G", "end"): lambda: self._scroll(len(self._page.lines)),
            ("n",): self._next_file,
            ("p",): self._previous_file,
            ("s", "right"): lambda: self._turn(1),
            ("b", "left"): lambda: self._turn(-1),
            ("q",): lambda: self._screen.finish(None),
            (Keys.Any, Keys.BracketedPaste): lambda: None,
        }
        for names, move in moves.items():
            for name in names:
                keys.add(name, filter=~typing)(partial(self._move, move))
        for choice in Move:
            keys.add(choice.value, filter=~typing)(partial(self._choose, choice))
        keys.add("enter", filter=typing)(self._send)
        for name in ("escape", "c-c"):
            keys.add(name, filter=typing, eager=True)(lambda _: self._type(False))
        return keys

    def _move(self, move: Callable[[], object], event: KeyPressEvent) -> None:
        self._message = ""
        self._call_off()
        if len(event.data) == 1:  # Not an arrow, which a mouse's wheel sends on after the hand has left it.
            self._gate.typed(time.monotonic())
        move()

    def _scroll(self, lines: int) -> None:
        last = max(len(self._page.lines) - self._height, self._top)
        self._top = max(min(self._top + lines, last), 0)

    def _next_file(self) -> None:
        starts = list(self._page.files)
        self._top = next(iter(starts[bisect_right(starts, self._top) :]), self._top)

    def _previous_file(self) -> None:
        starts = [0, *self._page.files]
        self._top = starts[max(bisect_left(starts, self._top) - 1, 0)]

    def _turn(self, direction: int) -> None:
        following = self._step(direction)
        if following:
            self._box.text = ""
            self.show(*following)
        elif direction > 0:
            self._screen.finish(None)

    def _choose(self, choice: Move, event: KeyPressEvent) -> None:
        if choice not in self.card.choices():
            self._move(lambda: None, event)
        elif not self._gate.admits(time.monotonic()):
            self._call_off()
            self._message = TOO_SOON
        elif choice == Move.APPROVE and self._top + self._height < len(self._page.lines):
            self._message = UNREAD
        elif choice == Move.FOLLOW_UP:
            self._type(True)
        else:
            self._due = asyncio.get_running_loop().call_later(ALONE_SECONDS, self._decide, Chosen(choice))

    def _call_off(self) -> None:
        if self._due:
            self._due.cancel()
            self._due, self._message = None, TOO_SOON

    def _decide(self, decided: Chosen) -> None:
        self._due = None
        self._screen.finish(decided)

    def _type(self, typing: bool) -> None:
        self._typing, self._message = typing, ""
        self._screen.layout.focus(self._box if typing else self._text)

    def _send(self, _: KeyPressEvent) -> None:
        if text := self._box.text.strip():
            self._box.text = ""
            self._type(False)
            self._decide(Chosen(Move.FOLLOW_UP, text))
