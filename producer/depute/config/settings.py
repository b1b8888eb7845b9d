"""`config.toml`: its shape, its defaults, and what is wrong with it."""

import os
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from depute.causes import coded
from depute.config.backends import BUILT_IN, DRIVER_ENTRY_POINTS, DRIVERS, locate
from depute.config.home import Home
from depute.errors import BadInput, BadValue, explain
from depute.events import ALERTS
from depute.formats.files import read_text, tidy_keys
from depute.formats.units import Seconds
from depute.request import Mode, Name, Text, Texts, one_or_many, split_target

S = TypeVar("S", bound=BaseModel)

MAX_CONFIG_BYTES = 1024 * 1024
DESKTOP = "desktop"
NOTICE_TYPES = (*sorted(map(str, ALERTS)), "finished", "batch_finished", "flow_finished")
#: Dramatiq's middleware that sends a message again or interrupts its actor, and what to use in its place.
UNSAFE_MIDDLEWARE = {
    "Retries": "could start a live agent again. Remove it, and use a chain or `depute retry`",
    "TimeLimit": "interrupts a job whose agent lives on, to be started again. Remove it, and set time_limit",
    "ShutdownNotifications": "interrupts a job whose agent lives on. Remove it: stopping a worker is safe",
}

#: No shell reads these values, so a CLI would take `~` for a folder in the workspace.
_HOME_IN_WORD = re.compile(r"(?:^|(?<==))~(?=/|$)")
_HOME_IN_VARIABLE = re.compile(r"(?:^|(?<=:))(?:~|\$HOME|\$\{HOME\})(?=[/:]|$)")


def _at_home(mention: re.Pattern[str]) -> AfterValidator:
    return AfterValidator(lambda text: mention.sub(lambda _: os.path.expanduser("~"), text))


Word = Annotated[Text, _at_home(_HOME_IN_WORD)]
Variable = Annotated[Text, _at_home(_HOME_IN_VARIABLE)]
Command = Annotated[list[Word], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)]


def _anchored(path: str) -> str:
    if not os.path.isabs(os.path.expanduser(path)):
        raise ValueError(f'{path[:80]!r} is not a whole path. Begin it with "/" or "~/"')
    return path


Places = Annotated[
    list[Annotated[Text, AfterValidator(_anchored)]],
    BeforeValidator(one_or_many),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    _tidy = model_validator(mode="before")(tidy_keys)


class Limits(Section):
    """Zero turns a limit off."""

    first_output: Seconds = 90
    chain_wait: Seconds = 300
    stall: Seconds = 90
    idle: Seconds = 600
    time_limit: Seconds = 1800
    park: Seconds = 12 * 3600
    #: How long a target rests after a failure with no reset. It doubles with each that follows.
    cooldown: Seconds = 60
    #: How long a CLI may retry without progress while another target waits.
    retry_wait: Seconds = 20
    #: How long a CLI may stay after its last word.
    linger: Seconds = 5
    #: How long an ACP agent is kept after its turn, frozen, for the conversation's next one.
    standby: Seconds = 120
    #: How long a request waits for a person.
    approval: Seconds = 300
    #: What one attempt may print.
    max_output: ByteSize = ByteSize(2**30)

    def chosen(self) -> dict[str, float]:
        """The limits that the user set, which outrank a driver's defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set & Limits.model_fields.keys()}


class Backend(Limits):
    driver: str = ""
    command: Command = []
    extra_args: Command = []
    env: dict[Text, Variable] = {}
    exclusive: bool = False
    model: Text | None = None
    effort: Text | None = None
    context_window: int | None = Field(None, gt=0)
    #: For an ACP agent: the id of the way in which it is to sign in, when it says that it must.
    auth_method: Text | None = None
    #: The modes that the user vouches for, in place of those that the driver can enforce.
    modes: list[Mode] | None = None
    #: Where its CLI keeps state that the driver does not know of.
    writable: Places = []


def _address(address: str) -> str:
    if address.strip().lower() == DESKTOP:
        return DESKTOP
    if not re.match(r"\s*[\w+-]+://", address):
        raise ValueError(f'write each as "{DESKTOP}", or as an Apprise address such as "ntfy://my-topic"')
    return address.strip()


def _notice_type(name: str) -> str:
    if (tidy := name.strip().lower()) not in NOTICE_TYPES:
        raise ValueError(f"there is no alert {name[:40]!r}. Choose from {', '.join(NOTICE_TYPES)}")
    return tidy


class Notify(Section):
    #: For programs, which get JSON.
    command: Command = []
    url: str | None = Field(None, pattern="^https?://")
    #: For people: `desktop`, and Apprise's addresses.
    to: Annotated[list[Annotated[Text, AfterValidator(_address)]], BeforeValidator(one_or_many)] = []
    on: Annotated[list[Annotated[str, AfterValidator(_notice_type)]], BeforeValidator(one_or_many)] = [
        *NOTICE_TYPES
    ]


class Sandbox(Section):
    enabled: bool = True
    #: What every job may write, besides its own folder.
    writable: Places = []


class Worktree(Section):
    setup: Text | None = None
    #: Ignored files to copy in, as globs.
    copy_: Texts = Field([], alias="copy")

    def overridden(self, setup: str | None, copy: list[str] | None) -> "Worktree":
        """With what a project's config sets. An empty value there turns the user's own off."""
        given = {"setup": setup, "copy_": copy}
        return self.model_copy(update={key: value for key, value in given.items() if value is not None})


def _usable_middleware(name: str) -> str:
    if not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise ValueError(f'write {name[:80]!r} as "package.module:Class"')
    module, _, attribute = name.partition(":")
    if module.partition(".")[0] == "dramatiq" and attribute in UNSAFE_MIDDLEWARE:
        raise ValueError(f"{attribute} {UNSAFE_MIDDLEWARE[attribute]}")
    return name


class WorkerSettings(Section):
    #: Dramatiq middleware, each as `package.module:Class`.
    middleware: list[Annotated[str, AfterValidator(_usable_middleware)]] = []
    #: Hold off the machine's sleep while a job runs, or waits for a time to come.
    keep_awake: bool = True
    #: Run the code that other machines send with their jobs.
    accept_sent: bool = False


class Retention(Section):
    """Finished jobs are removed, oldest first, past any of these. Zero turns one off."""

    age: Seconds = 30 * 86400
    jobs: int = Field(100_000, ge=0)
    disk: ByteSize = ByteSize(10 * 2**30)
    #: Past this, they are not removed but moved from Redis to the archive.
    memory: ByteSize = ByteSize(2 * 2**20)


class Settings(Section):
    chain: Texts = []
    #: Names that stand for a chain wherever a target is taken.
    tiers: dict[str, Texts] = {}
    trusted: list[Text] = []
    #: On a shared Redis, the queue of the jobs that name none.
    queue: Name | None = None
    #: Dollars a day, over all jobs whose CLIs report cost. Zero is no limit.
    daily_cost: float = Field(0, ge=0, allow_inf_nan=False)
    #: Let a job submit to its own stack. With one worker, it must not wait for the result.
    allow_nested: bool = False
    cursor_quota: bool = False
    limits: Limits = Field(default_factory=Limits)
    backends: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], Backend] = {}
    notify: Notify = Field(default_factory=Notify)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    worktree: Worktree = Field(default_factory=Worktree)
    worker: WorkerSettings = Field(default_factory=WorkerSettings)
    retention: Retention = Field(default_factory=Retention)

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name in self.backends:
            backend = self.backend(name)
            if backend.driver not in DRIVERS and backend.driver not in _added_drivers():
                raise ValueError(f"backends.{name}.driver: set it to one of {', '.join(sorted(DRIVERS))}")
            if not backend.command:
                raise ValueError(f'backends.{name}.command: say what to run, as in command = ["my-agent"]')
        for key, chain in [("chain", self.chain), *((f"tiers.{n}", c) for n, c in self.tiers.items())]:
            if problem := self.chain_problem(self.expand(chain) if key == "chain" else chain):
                raise BadValue(f"{key}: {problem}", code="bad_target", known=self.backend_names)
        return self

    @property
    def backend_names(self) -> list[str]:
        return list(dict.fromkeys([*BUILT_IN, *self.backends]))

    def backend(self, name: str) -> Backend:
        """The entry for `name`, over the built-in backend of that name or driver."""
        entry = self.backends.get(name) or Backend()
        base = BUILT_IN.get(name) or BUILT_IN.get(entry.driver)
        if base is None:
            return entry
        given = {"driver": base.driver, "command": [base.program], "exclusive": base.exclusive}
        return entry.model_copy(update={k: v for k, v in given.items() if k not in entry.model_fields_set})

    def program(self, name: str, env: Mapping[str, str]) -> str | None:
        """Where the backend's CLI is installed, if it is."""
        backend = self.backend(name)
        return locate(backend.command[0], {**env, **backend.env}) if backend.command else None

    def installed(self, env: Mapping[str, str]) -> list[str]:
        return [name for name in self.backend_names if self.program(name, env)]

    def typed_command(self, name: str, command: Sequence[str]) -> list[str]:
        """What a person types to run the backend's `command`. Its `env` is needed, and may be secret."""
        return ["depute", "exec", name] if self.backend(name).env else list(command)

    def expand(self, chain: list[str]) -> list[str]:
        """Replace tiers by their targets, and drop repeats."""
        return list(dict.fromkeys(target for name in chain for target in self.tiers.get(name, [name])))

    def chain_problem(self, chain: list[str]) -> str | None:
        for target in chain:
            # A comma can also be part of a model's id, so it counts only before a backend's name.
            after_commas = {split_target(part.strip())[0] for part in target.split(",")[1:]}
            if after_commas & set(self.backend_names):
                return coded(
                    '{target!r} is several targets. Repeat -m, or write a list: ["pi", "claude:sonnet"]',
                    code="several_targets",
                    target=target,
                )
            if (name := split_target(target)[0]) not in BUILT_IN and name not in self.backends:
                known = ", ".join(self.backend_names)
                return coded(
                    "unknown backend {name!r}. Write a target as backend or backend:model, with: {known}",
                    code="bad_target",
                    name=name,
                    known=known,
                )
        return None

    def default_chain(self, env: Mapping[str, str]) -> list[str]:
        if self.chain:
            return self.expand(self.chain)
        for name in self.backend_names:  # The built-in ones first, so that adding one changes no default.
            if self.program(name, env):
                return [name]
        ways = "".join(f"\n  {BUILT_IN[name].install}" for name in ("claude", "codex", "opencode"))
        raise BadInput(
            f"No agent CLI is installed. Install one and sign in to it, for example:{ways}", code="no_cli"
        )


def _added_drivers() -> set[str]:
    from importlib.metadata import entry_points  # Slow, and seldom needed.

    return entry_points(group=DRIVER_ENTRY_POINTS).names


@lru_cache(maxsize=4)
def parse_settings(text: str, source: str) -> Settings:
    return parse_toml(Settings, text, source)


def parse_toml(model: type[S], text: str, source: str) -> S:
    try:
        return model.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{source} is not valid TOML: {error}. Mend it in an editor.",
            code="bad_toml",
            file=source,
            error=error,
        ) from None
    except RecursionError:
        raise BadInput(
            f"{source} is nested too deeply. Compare it with `depute config`.",
            code="nested_too_deeply",
            file=source,
        ) from None
    except ValidationError as error:
        raise BadInput(coded("{file}: {why}", code="bad_config", file=source, why=explain(error))) from None


def read_config(home: Home) -> str:
    return read_text(home.config_file, MAX_CONFIG_BYTES) if home.config_file.exists() else ""


def load_settings(home: Home) -> Settings:
    return parse_settings(read_config(home), str(home.config_file))
