"""What an ACP agent stops to ask: how each request is put to a person, and how it is settled without one."""

import difflib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from depute.events import Event, Question, Reply
from depute.request import Mode
from depute_worker.drivers.acp.rpc import Json
from depute_worker.drivers.acp.transcript import ToolCall, Transcript, command_in
from depute_worker.drivers.driver import Turn
from depute_worker.drivers.parsing.fields import Fields

CANCELLED = {"outcome": "cancelled"}

_READING_KINDS = ("read", "search", "fetch", "think")
_EDITING_KINDS = ("edit", "delete", "move")


def _is_inside(path: str, turn: Turn) -> bool:
    """By name alone. Links on the disk can change, and a replay must settle each request as before."""
    in_a_home = path.partition("/")[0] == "~"
    whole = Path(os.path.normpath(turn.workspace / path))
    return not in_a_home and any(map(whole.is_relative_to, (turn.workspace, *turn.writable)))


def _unified(edit: Fields) -> str:
    before, after = (
        edit.text(side).split("\n") if edit.text(side) else [] for side in ("oldText", "newText")
    )
    path = edit.text("path")
    return "".join(f"{line}\n" for line in difflib.unified_diff(before, after, path, path, lineterm=""))


class Request(ABC):
    @abstractmethod
    def question(self, question_id: str) -> Question: ...

    @abstractmethod
    def settle(self, reply: Reply) -> tuple[Json, Iterable[Event]]:
        """The outcome to tell the agent, and what to show of it."""

    @property
    def is_for_a_tool(self) -> bool:
        """Whether a permission rule could be its cause, as it cannot of a plan or a question."""
        return False

    @property
    def offers_always(self) -> bool:
        """Whether the agent would stop asking, if it were told to."""
        return True

    def forbidden(self, turn: Turn) -> bool:
        """Whether the mode rules it out. Then nobody is asked: an approval does not widen a mode."""
        return False

    def strays(self, turn: Turn) -> bool:
        """Whether it may change something outside the workspace. Without a sandbox, that takes a person."""
        return False


class Permission(Request):
    def __init__(self, params: Fields, call: ToolCall, transcript: Transcript) -> None:
        self._call = call
        self._transcript = transcript
        # By kind, since ids differ between agents. Never `always`, which would outlast this one request.
        options = {option.text("kind"): option.name("optionId") for option in params.objects("options")[::-1]}
        self._allow, self._reject = options.get("allow_once"), options.get("reject_once")
        self._always = "allow_always" in options

    def question(self, question_id: str) -> Question:
        """Nothing is cut, since an approval allows all of it."""
        call = self._call
        subject = command_in(call.arguments) or ", ".join(call.files) or call.whole_title
        diff = "".join(_unified(Fields(edit)) for edit in call.diffs)
        rest = {name: value for name, value in call.arguments.raw.items() if value != subject}
        return Question(
            id=question_id,
            kind="permission",
            text=f"{call.tool}: {subject}",
            diff=diff,
            arguments=json.dumps(rest, indent=2, ensure_ascii=False) if rest and not diff else "",
        )

    @property
    def is_for_a_tool(self) -> bool:
        return self._call.kind != "switch_mode"

    @property
    def offers_always(self) -> bool:
        return self._always

    def forbidden(self, turn: Turn) -> bool:
        call = self._call
        if turn.mode is Mode.AGENT or call.kind in _READING_KINDS:
            return False
        if turn.mode is not Mode.EDIT or call.kind not in _EDITING_KINDS or not call.reach:
            return True
        return not all(_is_inside(path, turn) for path in call.reach)

    def strays(self, turn: Turn) -> bool:
        call = self._call
        return call.kind not in _READING_KINDS and not all(_is_inside(path, turn) for path in call.paths)

    def settle(self, reply: Reply) -> tuple[Json, Iterable[Event]]:
        approved = reply.decision == "approve"
        if approved and self._allow:
            return {"outcome": "selected", "optionId": self._allow}, ()
        reason = "the agent offered no way to allow it only once" if approved else reply.text
        outcome = {"outcome": "selected", "optionId": self._reject} if self._reject else CANCELLED
        return outcome, self._transcript.end(self._call, reason or "denied", ok=False, denied=True)
