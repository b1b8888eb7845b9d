"""The jobs of a chaos run, and what must become of each when nothing is lost."""

import itertools
from dataclasses import dataclass

FOLDERS = ("a", "a/inner", "b", "c")


@dataclass(frozen=True)
class Kind:
    #: The actors that must be launched, in order. The agents among them are the chain.
    launches: tuple[str, ...]
    #: The job's failure kind. `None` is success.
    failure: str | None = None
    flags: tuple[str, ...] = ()


KINDS = {
    "write": Kind(("agent",)),
    "read": Kind(("agent",), flags=("--mode", "ask")),
    "worktree": Kind(("agent", "check"), flags=("--worktree",)),
    "exclusive": Kind(("solo",), flags=("--worktree",)),
    "failover": Kind(("refuser", "agent")),
    # Its second target is often taken, so it goes back to the queue in between.
    "requeue": Kind(("refuser", "solo")),
    # It edits, meets a usage limit, and keeps its folder while it is parked.
    "park": Kind(("limited", "limited")),
    "check": Kind(("agent", "check")),
    "repair": Kind(("refuser", "agent", "check", "agent", "check")),
    "hopeless": Kind(("agent", "check"), "check_failed", ("--repairs", "0")),
    "acp": Kind(("acp",)),
    "stall": Kind(("quiet",)),
    "crash": Kind(("agent",), "crashed"),
    "hang": Kind(("agent",), "cancelled"),
}


@dataclass(frozen=True)
class Part:
    """One job to submit."""

    name: str
    kind: str
    folder: str = "a"
    #: How long each of its actors takes.
    seconds: float = 0
    #: The name of a job that must succeed first.
    after: str | None = None
    #: Seconds from its submission to its cancellation.
    cancel_in: float | None = None

    @property
    def script(self):
        return KINDS[self.kind]

    @property
    def holds(self):
        """The folder that it must have to itself."""
        return None if {"ask", "--worktree"} & {*self.script.flags} else self.folder


def mix(random):
    for number in itertools.count(1):
        kind = random.choice([*KINDS, "acp"])
        yield Part(
            name=f"job{number}",
            kind=kind,
            folder=random.choice(FOLDERS),
            seconds=random.uniform(0, 0.4),
            after=f"job{number - random.randint(1, 3)}" if number > 3 and random.random() < 0.2 else None,
            cancel_in=random.uniform(0, 3) if kind == "hang" or random.random() < 0.08 else None,
        )
