"""Noticing that a CLI's own sandbox cannot start. Every command then fails, yet the CLI reports success."""

import re

from depute.causes import coded
from depute.events import Event, EventType
from depute.outcome import Failure, FailureKind

_PROGRAMS = "bwrap|sandbox-exec"
_OWN_ERROR = re.compile(rf"(?:Exit code \d+\n)?((?:{_PROGRAMS}): .{{1,400}})")
_INSIDE_DEPUTES = coded(
    "The CLI's settings turn on its own sandbox, which cannot start inside depute's."
    " Give --no-sandbox to keep its own, or turn that off",
    code="sandbox_in_sandbox",
)
_ALONE = coded(
    "The CLI's own sandbox needs user namespaces, and cannot start here. Give --sandbox to use depute's",
    code="no_user_namespaces",
)


class OwnSandbox:
    """Judged by the first command, since a later one shows that commands can run."""

    def __init__(self, *, inside_deputes: bool) -> None:
        self._advice = _INSIDE_DEPUTES if inside_deputes else _ALONE
        self._judged = False
        self.failure: Failure | None = None

    def fails_at(self, event: Event) -> bool:
        if self._judged or event.tool_kind != "shell" or event.denied:
            return False
        if event.type is EventType.TOOL_START:  # The agent may be trying such a program itself.
            self._judged = bool(re.search(_PROGRAMS, event.text))
            return False
        self._judged = True
        if not event.ok and (error := _OWN_ERROR.fullmatch(event.text.strip())):
            message = coded("{advice}. It said: {said}", code="it_said", advice=self._advice, said=error[1])
            self.failure = Failure(kind=FailureKind.UNSUPPORTED, message=message)
        return self.failure is not None
