"""What a scripted model does, in no provider's or CLI's words. One step answers one request."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Say:
    """Answer, which ends the turn."""

    text: str
    #: Whether the model stopped at its output limit.
    cut: bool = False
    #: More tokens than the usual, for a conversation that has grown or a model that has thought.
    extra_input: int = 0
    thinking: int = 0


@dataclass(frozen=True)
class Write:
    """Write a file with the CLI's own tool. Some CLIs insist on an absolute path."""

    path: object
    content: str


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Call:
    """Call a tool. CLIs prefix an MCP tool's name, each in its own way, so the end of a name is enough."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    #: Codex alone groups its tools.
    namespace: str | None = None


@dataclass(frozen=True)
class Refuse:
    """Answer with an HTTP error."""

    status: int = 429
    message: str = "Rate limit reached. Try again later."
    retry_after: int | None = None
    #: More of the body's error object, as one provider has it.
    fields: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Hang:
    """Take the request and never answer."""
