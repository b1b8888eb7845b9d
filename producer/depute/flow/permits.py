"""Which flag each call of a workflow needs. A run enforces this, and `flow check` reports it."""

from collections.abc import Collection
from dataclasses import dataclass

from depute.causes import coded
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
            raise Forbidden(
                f"The workflow wants to {self.deed}. To let it, add {self.flag}.",
                code="not_permitted",
                deed=self.deed,
                flag=self.flag,
            )


SHELL = Permit(coded("run shell commands", code="run_shell"), ("allow_shell",))
FILES = Permit(coded("read and write files", code="use_files"), ("allow_files",))
REVIEW = Permit(coded("apply, land, revert or discard a result", code="decide_results"), ("allow_write",))
CHECK = Permit(coded("run a check", code="run_check"), ("allow_shell", "allow_write"))
BY_METHOD = {"shell": SHELL} | dict.fromkeys(("read_file", "write_file", "append_file", "list_files"), FILES)
BY_METHOD |= dict.fromkeys(("apply", "land", "revert", "discard"), REVIEW)


def for_agent(request: JobRequest) -> Permit | None:
    if request.mode and request.mode.writes:
        deed = coded("run an agent in mode {mode}", code="run_agent", mode=request.mode)
        return Permit(deed, ("allow_write",))
    if request.lands:
        return REVIEW
    return CHECK if request.check else None


def flags_for(permits: Collection[Permit]) -> list[str]:
    """The fewest flags that grant them all."""
    asked = {permit.terms[0] for permit in permits}
    return sorted({permit.flag for permit in permits if asked.isdisjoint(permit.terms[1:])})
