"""What every driver is: it builds a command, turns lines into events, and gives a verdict.

A driver touches neither Redis nor processes, and never reads a clock. After a crash a new one is given
the same turn and the same lines, and must reach the same state.
"""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from depute.events import Event, Question, Reply
from depute.outcome import Failure, Record, Usage
from depute.request import Mode
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.plan_setting import PlanSetting
from depute_worker.drivers.state import CliState, usual_state

T = TypeVar("T")


class Image(Record):
    """A file in the run folder, whose name ends as its type demands. It lasts as long as the run."""

    path: Path
    #: `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
    media_type: str

    def encoded(self) -> str:
        """In Base64."""
        return base64.b64encode(self.path.read_bytes()).decode()


class ProposedTurn(NamedTuple):
    """What is known of a turn before its target is chosen. The fields are those of `Turn`."""

    command: Sequence[str]
    mode: Mode
    sandboxed: bool
    workspace: Path
    extra_args: Sequence[str]
    #: The environment that the CLI would get.
    env: Mapping[str, str]


class Turn(Record):
    """What one attempt asks of a CLI."""

    #: Empty only to load the conversation `resume` without a model call (see `Driver.can_import`).
    prompt: str
    #: To be shown to the model with the prompt. Only a driver with `images` among its `options` gets any.
    images: tuple[Image, ...] = ()
    workspace: Path
    mode: Mode = Mode.AGENT
    model: str | None = None
    effort: str | None = None
    context_window: int | None = None
    #: The conversation to continue.
    resume: str | None = None
    #: What that conversation has used so far, for CLIs that report running totals.
    spent: Usage = Usage()
    #: Dollars left to spend.
    max_cost: float | None = None
    #: Put the agent's requests to a person, rather than settle them by the mode.
    approvals: bool = False
    #: No target comes after this one and the job cannot park, so the CLI is left to retry as it likes.
    last_target: bool = False
    #: The CLI runs inside depute's sandbox, so it need not guard the files outside the workspace itself.
    sandboxed: bool = False
    #: The places outside the workspace that the user has allowed the job to write.
    writable: tuple[Path, ...] = ()
    #: The backend's `command`, which shows what CLI an `acp` backend runs.
    command: tuple[str, ...] = ()
    #: The backend's `auth_method`: how an ACP agent is to sign in, if it says that it must.
    auth_method: str | None = None
    #: The backend's `extra_args`. The driver places them, since some CLIs care where.
    extra_args: tuple[str, ...] = ()
    #: If the agent is a standby, with `resume` still open: what its last driver left for this one.
    memo: dict[str, Any] | None = None
    #: This attempt's own folder, and one that lasts for all attempts of the backend.
    run_folder: Path
    backend_folder: Path


@dataclass(frozen=True, kw_only=True)
class Launch:
    #: What follows the backend's command.
    args: Sequence[str]
    #: All that the CLI reads on stdin. A two-way driver leaves it empty and fills its `outbox`.
    stdin: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    #: Files to write, privately, before the start.
    files: Mapping[Path, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Exit:
    """How the process ended. With neither a code nor a signal, nobody knows."""

    code: int | None = None
    signal: int | None = None
    #: Whether it was depute that stopped it.
    stopped: bool = False


@dataclass(frozen=True, kw_only=True)
class Probe(Generic[T]):
    """A quick question to a CLI, which calls no model."""

    args: Sequence[str]
    #: From the exit code, stdout and stderr to the answer, or to `None` where they do not tell.
    read: Callable[[int, str, str], T | None]


class Driver(ABC):
    #: The modes that the CLI can be made to keep to.
    modes: ClassVar[frozenset[Mode]] = frozenset(Mode)
    #: Which of the turn's `effort`, `context_window`, `approvals` and `images` reach the CLI.
    options: ClassVar[frozenset[str]] = frozenset()
    #: A driver may find out that the agent which it speaks to cannot.
    can_resume = True
    #: Whether it can load a conversation without a model call.
    can_import: ClassVar[bool] = False
    #: Whether a conversation still holds a turn that was interrupted.
    keeps_interrupted_turn: ClassVar[bool] = True
    #: Whether anything is printed when the model starts to think, and when a tool starts to run.
    shows_thinking: ClassVar[bool] = True
    shows_running_tools: ClassVar[bool] = True
    #: Whether it says at all what it does. If not, it could have changed any file.
    shows_tools: ClassVar[bool] = True
    #: Whether the system itself keeps the CLI's shell from writing in `ask` and `plan`.
    sandboxes_reading: ClassVar[bool] = False
    #: False for plain text, which is handed over many whole lines at a time.
    line_by_line: ClassVar[bool] = True
    #: Whether the CLI reads stdin all along, as a protocol.
    two_way: ClassVar[bool] = False
    #: Whether, as an ACP agent, it has saved its turn once it is at rest, and keeps nobody from resuming it.
    can_stand_by: ClassVar[bool] = False
    #: A glob for the files of conversation `{id}` in its state folders, by which a standby is seen to have
    #: missed a turn. `None` if it cannot miss one, since it reads the conversation anew for each.
    conversation_files: ClassVar[str | None] = "**/*"
    #: The flag that gives it a port, if as an ACP agent it would take one that others want.
    port_flag: ClassVar[str | None] = None
    #: Whether, as an ACP agent, it asks leave only where a rule in its settings says to.
    asks_only_by_rule: ClassVar[bool] = False
    #: Whether it shows such a request by not offering to allow the call for good.
    marks_requests_by_rule: ClassVar[bool] = False
    #: Whether, as an ACP agent, it writes outside the workspace unasked, unless its client writes for it.
    writes_anywhere: ClassVar[bool] = False
    plan_setting: ClassVar[PlanSetting | None] = None

    version_probe: ClassVar[Probe[str] | None] = None
    sign_in_probe: ClassVar[Probe[bool] | None] = None
    models_probe: ClassVar[Probe[list[str]] | None] = None
    #: What to type after the CLI's name to sign in.
    sign_in_args: ClassVar[Sequence[str] | None] = None

    @classmethod
    def needs_sign_in(cls, env: Mapping[str, str]) -> bool:
        """False where it has a key that its sign-in probe overlooks."""
        return True

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.conversation_id: str | None = None
        #: The model that the CLI says it used.
        self.model: str | None = None
        #: The final answer. It counts only when `verdict` finds no failure.
        self.answer = ""
        #: The CLI has said its last word, good or bad. If it lingers now, it is stopped.
        self.closed = False
        #: It has answered, and stays only for commands that it left running in the background.
        self.awaits_commands = False
        #: Two-way only: every byte for the CLI's stdin so far. It only ever grows.
        self.outbox = bytearray()
        #: Two-way only: what the agent waits to hear from a person, oldest first.
        self.questions: list[Question] = []

    @abstractmethod
    def launch(self, env: Mapping[str, str]) -> Launch:
        """The command for this turn, to be run in `env`. Not called again after a crash."""

    @abstractmethod
    def read_stdout(self, line: bytes, at: datetime) -> Iterable[Event]:
        """Take one line, without its newline, printed at the time `at`. No line makes this raise."""

    @abstractmethod
    def read_stderr(self, line: bytes, at: datetime) -> Iterable[Event]:
        """The same for stderr."""

    @abstractmethod
    def verdict(self, ended: Exit) -> Failure | None:
        """Why the attempt failed, or `None` if the CLI's closing event shows that it succeeded."""

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        """What the backend's `command` must be able to write for itself when it runs in `env`."""
        return usual_state(env, Path(command[0]).name)

    def acp_launch(self, env: Mapping[str, str]) -> Launch:
        """What keeps its user's rules in force where an `acp` backend runs this CLI with nobody to ask."""
        return Launch(args=())

    def acp_mode(self) -> str | None:
        """The id of the ACP mode that keeps those rules in force, where the modes' names would mislead."""
        return None

    def flush(self) -> Iterable[Event]:
        """Events that were held back for more lines, now that none will come."""
        return ()

    def steer(self, text: str) -> bool:
        """Redirect the running turn through the protocol. False if the CLI must be interrupted instead."""
        return False

    def reply(self, reply: Reply) -> Iterable[Event]:
        """Settle one of `questions`."""
        return ()

    def memo(self) -> dict[str, Any] | None:
        """Once closed: what the next turn's driver must know to go on with this very process, if it can."""
        return None

    def resume_args(self) -> Sequence[str] | None:
        """What a person types after the CLI's name to pick this conversation up."""
        return None

    def resume_env(self) -> Mapping[str, str]:
        """Variables that they need for it."""
        return {}

    @classmethod
    def settings_files(cls, workspace: Path, env: Mapping[str, str]) -> Sequence[Path]:
        """The CLI's own, in JSON or TOML. A later one outranks those before it."""
        return ()

    @classmethod
    def own_settings(cls, workspace: Path, env: Mapping[str, str]) -> Fields:
        return Fields.merged(Fields.read(file).raw for file in cls.settings_files(workspace, env))

    @classmethod
    def objection(cls, proposed: ProposedTurn) -> str | None:
        """Why such a job could run only by loosening a rule in the CLI's own settings, and what to do."""
        if not (cls.plan_setting and proposed.mode.writes):
            return None
        return cls.plan_setting.objection(
            cls.own_settings(proposed.workspace, proposed.env), proposed.extra_args
        )

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        """Whether two names mean one model, so that a conversation can go on."""
        return one == other
