"""Holding the terminal for a while, and giving it back as it was however that ends."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click
from prompt_toolkit import Application
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.key_binding import KeyBindings, KeyBindingsBase, merge_key_bindings
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import AnyContainer, FormattedTextControl, Layout, Window
from prompt_toolkit.output.vt100 import Vt100_Output

T = TypeVar("T")

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
#: How long Escape waits to see whether it began a longer key.
ESCAPE_SECONDS = 0.05


class Screen(Application[T]):
    def __init__(
        self,
        content: AnyContainer,
        keys: KeyBindingsBase,
        *,
        on_resume: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> None:
        own = KeyBindings()
        for key in (Keys.ControlC, Keys.SIGINT, Keys.ControlBackslash):
            own.add(key)(lambda _: self.end(signal.SIGINT))
        own.add(Keys.ControlZ)(lambda _: self._suspend(0))
        output = Vt100_Output.from_pty(sys.stdout, term=os.environ.get("TERM"))
        output.enable_cpr = False  # A late reply would be typed into the shell.
        bindings = merge_key_bindings([own, keys])
        super().__init__(
            Layout(content), key_bindings=bindings, output=output, erase_when_done=True, **options
        )
        self.ttimeoutlen = ESCAPE_SECONDS
        self._on_resume, self._modes = on_resume, termios.tcgetattr(sys.stdin)

    def hold(self) -> T:
        try:
            return self.run(pre_run=self._take_over, set_exception_handler=False)
        except EOFError:  # The terminal is gone.
            raise click.exceptions.Exit(128 + signal.SIGHUP) from None

    def finish(self, result: T) -> None:
        if self.is_running and not self.is_done:
            self.exit(result=result)

    def end(self, number: int) -> None:
        """End the command as this signal would have."""
        self._fail(click.exceptions.Exit(128 + number))

    def _fail(self, error: BaseException) -> None:
        if self.is_running and not self.is_done:
            self.exit(exception=error)

    def _take_over(self) -> None:
        loop = asyncio.get_running_loop()
        # An error while a key is handled then ends the command as any other does, with no traceback.
        loop.set_exception_handler(lambda _, met: self._fail(met.get("exception") or OSError(met["message"])))
        for number in _ENDING_SIGNALS:
            loop.add_signal_handler(number, self.end, number)
        loop.add_signal_handler(signal.SIGTSTP, self._suspend, os.getpid())

    def _suspend(self, target: int) -> None:
        """A `target` of 0 is the whole process group, which is what Ctrl-Z stops."""

        def stop() -> None:
            termios.tcsetattr(sys.stdin, termios.TCSANOW, self._modes)  # The library leaves Ctrl-S off.
            handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            os.kill(target, signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, handler)
            self._on_resume()

        run_in_terminal(stop)


def wants_to_go_on(invitation: str) -> bool:
    keys = KeyBindings()
    line = Window(FormattedTextControl([("bold", invitation)]), height=1, always_hide_cursor=True)
    screen: Screen[bool] = Screen(line, keys)

    for key, goes_on in {"enter": True, "c-j": True, " ": True, "q": False, "escape": False}.items():
        keys.add(key)(partial(lambda answer, _: screen.finish(answer), goes_on))
    return screen.hold()
