"""Which flag each call of a workflow needs. A run enforces this, and `flow check` reports it."""

from collections.abc import Collection
from dataclasses import dataclass

from depute.errors import Forbidden
from depute.flow.folder import Terms
from depute.request import JobRequest


@dataclass(frozen=True)
class Permit:
    deed: str
    #: Fields of `Terms`. Any of them will do, and the first is the one to ask for.
    terms: tuple[str, ...]

    @property
    def flag(self) -> str:
        return "--" + self.terms[0].replace("_", "-")

    def require(self, granted: Terms) -> None:
        if not any(getattr(granted, term) for term in self.terms):
            raise Forbidden(f"The workflow wants to {self.deed}. To let it, add {self.flag}.")


SHELL = Permit("run shell commands", ("allow_shell",))
FILES = Permit("read and write files", ("allow_files",))
REVIEW = Permit("apply, land, revert or discard a result", ("allow_write",))
BY_METHOD = {"shell": SHELL} | dict.fromkeys(("read_file", "write_file", "append_file", "list_files"), FILES)
BY_METHOD |= dict.fromkeys(("apply", "land", "revert", "discard"), REVIEW)


def for_agent(request: JobRequest) -> Permit | None:
    if request.mode and request.mode.writes:
        return Permit(f"run an agent in mode {request.mode}", ("allow_write",))
    if request.land or request.pr:
        return REVIEW
    return Permit("run a check", ("allow_shell", "allow_write")) if request.check else None


def flags_for(permits: Collection[Permit]) -> list[str]:
    """The fewest flags that grant them all."""
    asked = {permit.terms[0] for permit in permits}
    return sorted({permit.flag for permit in permits if asked.isdisjoint(permit.terms[1:])})
