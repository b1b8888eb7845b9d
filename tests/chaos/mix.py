"""The jobs of a chaos run, and what must become of each when nothing is lost."""

import itertools
from dataclasses import dataclass, field, replace

#: The user's repository, in which they go on working. The other folders are plain ones.
PROJECT = "project"
FOLDERS = ("a", "a/inner", "b", "c")
#: The first is checked out in the project.
BRANCHES = ("main", "night")


@dataclass(frozen=True)
class Kind:
    #: The actors that must be launched, in order. The agents among them are the chain.
    launches: tuple[str, ...]
    #: The job's failure kind. `None` is success.
    failure: str | None = None
    #: Job options.
    options: dict = field(default_factory=dict)


_CHECKED = ("agent", "check")
_WORKTREE = {"worktree": True}

#: These end with no word from the user.
UNATTENDED = {
    "write": Kind(("agent",)),
    "read": Kind(("agent",), options={"mode": "ask"}),
    "worktree": Kind(_CHECKED, options=_WORKTREE),
    "exclusive": Kind(("solo",), options=_WORKTREE),
    "failover": Kind(("refuser", "agent")),
    # Its second target is often taken, so it goes back to the queue in between.
    "requeue": Kind(("refuser", "solo")),
    # It edits, meets a usage limit, and keeps its folder while it is parked.
    "park": Kind(("limited", "limited")),
    "check": Kind(_CHECKED),
    "repair": Kind(("refuser", *_CHECKED, *_CHECKED)),
    "hopeless": Kind(_CHECKED, "check_failed", {"repairs": 0}),
    "acp": Kind(("acp",)),
    "stall": Kind(("quiet",)),
    "crash": Kind(("agent",), "crashed"),
}
ATTENDED = {
    "hang": Kind(("agent",), "cancelled"),
    # These two do nothing until they are steered.
    "steer": Kind(("agent", "agent")),
    "steer acp": Kind(("acp",)),
    # It asks to run a command, which the user denies, and then to edit, which they approve.
    "approvals": Kind(("acp",), options={"approvals": True}),
}
#: Mending rounds and the checks of landing come on top of these launches.
IN_PROJECT = {
    **{f"land on {branch}": Kind(_CHECKED, options={"land": branch}) for branch in BRANCHES},
    # The user decides on its result.
    "review": Kind(_CHECKED, options=_WORKTREE),
    # A detached workflow submits it, and lands it.
    "workflow": Kind(_CHECKED, options=_WORKTREE),
    "beside the user": Kind(("agent",)),
}
KINDS = UNATTENDED | ATTENDED | IN_PROJECT

PROJECT_SHARE = 0.5
PROJECT_WEIGHTS = {"land on main": 4, "land on night": 3, "review": 8, "workflow": 2, "beside the user": 1}
#: The commands that the user may give for a result. With none, it has to stay pending.
DECISIONS = (
    (),
    ("discard",),
    ("apply",),
    ("apply --mend",),
    ("apply", "revert"),
    ("land",),
    ("land --onto night",),
    ("land", "revert"),
    ("land --onto night", "revert"),
)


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
    #: What it contests with the project's other jobs. See `cast/craft.py`.
    contests: tuple[str, ...] = ()
    #: The name of the job that it follows up.
    follows: str | None = None
    #: Whether it gets a follow-up, by when its checkout has often gone to another job.
    is_followed: bool = False
    decisions: tuple[str, ...] = ()

    @property
    def script(self):
        return KINDS[self.kind]

    @property
    def in_worktree(self):
        return bool(self.script.options.keys() & {"worktree", "land"})

    @property
    def holds(self):
        """The folder that it must have to itself."""
        return None if self.in_worktree or self.kind == "read" else self.folder

    @property
    def conversation(self):
        """The names of its turns so far."""
        return [*filter(None, [self.follows]), self.name]

    def follow_up(self):
        return replace(self, name=f"{self.name}b", follows=self.name, is_followed=False, cancel_in=None)


def mix(random):
    plain = []
    for number in itertools.count(1):
        name = f"job{number}"
        if random.random() < PROJECT_SHARE:
            yield _in_project(random, name)
        else:
            yield _in_plain_folder(random, name, plain[-3:])
            plain.append(name)


def _in_plain_folder(random, name, earlier):
    kind = random.choice([*UNATTENDED, *ATTENDED, "steer", "approvals"])
    return Part(
        name=name,
        kind=kind,
        folder=random.choice(FOLDERS),
        seconds=random.uniform(0, 0.4),
        after=random.choice(earlier) if earlier and random.random() < 0.2 else None,
        cancel_in=random.uniform(0, 3) if kind == "hang" or random.random() < 0.08 else None,
    )


def _in_project(random, name):
    [kind] = random.choices([*PROJECT_WEIGHTS], PROJECT_WEIGHTS.values())
    return Part(
        name=name,
        kind=kind,
        folder=PROJECT,
        seconds=random.uniform(0, 0.4),
        cancel_in=random.uniform(0, 6) if kind != "workflow" and random.random() < 0.08 else None,
        contests=tuple(thing for thing in ("line", "number") if random.random() < 0.5),
        is_followed=kind not in ("workflow", "beside the user") and random.random() < 0.25,
        decisions=random.choice(DECISIONS) if kind == "review" else (),
    )
