"""Any executable: the prompt on stdin, text on stdout, and the exit code decides."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from depute.events import Event, EventType
from depute.outcome import Failure
from depute.request import Mode
from depute_worker.drivers.driver import Driver, Exit, Launch, Turn
from depute_worker.drivers.known_clis import state_of_command
from depute_worker.drivers.parsing.stderr import StderrTail, describe, readable
from depute_worker.drivers.parsing.text import Gathered
from depute_worker.drivers.state import CliState


class CommandDriver(Driver):
    modes = frozenset({Mode.AGENT})
    options = frozenset({"effort"})
    can_resume = False
    line_by_line = False
    shows_thinking = False
    shows_tools = False
    shows_running_tools = False

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._stdout = Gathered()
        self._stderr = StderrTail()

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return state_of_command(self.turn, command, env)

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        # Set even when empty, so that a value inherited from an outer job is never taken for this one's.
        settings = {
            "DEPUTE_MODEL": turn.model or "",
            "DEPUTE_MODE": turn.mode.value,
            "DEPUTE_EFFORT": turn.effort or "",
        }
        return Launch(args=turn.extra_args, stdin=turn.prompt, env=settings)

    def read_stdout(self, line: bytes, at: datetime) -> Iterable[Event]:
        text = line.decode(errors="replace")
        self._stdout.add(text + "\n")
        return (Event(type=EventType.TEXT, text=text),)

    def read_stderr(self, line: bytes, at: datetime) -> Iterable[Event]:
        self._stderr.add(readable(line), at)
        return ()

    def verdict(self, ended: Exit) -> Failure | None:
        self.answer = self._stdout.take().rstrip("\r\n")
        if ended.code == 0 and ended.signal is None:
            return None
        return self._stderr.explain(f"the command {describe(ended)}", ended)
