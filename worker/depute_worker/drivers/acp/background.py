"""Commands and subagents that an ACP agent leaves running when it ends its turn.

Its model has been told that it will hear of their end, so its answer is not yet the last. The protocol has no
words for this, and each agent has its own.
"""

import re
from collections.abc import Iterator

from depute.events import Event, EventType
from depute_worker.drivers.json_lines import JsonLinesDriver
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.pending import WAIT

GO_ON = "A background task has ended. Do what is left, if anything, and give your whole final answer."
COPILOT = "github.com/copilot"
COPILOTS_SIGNS = [
    "assistant.idle",
    "assistant.turn_start",
    "subagent.started",
    "subagent.completed",
    "subagent.failed",
]

_QWENS_COMMAND = re.compile(r"Background shell (bg_[\w-]+) started")
_QWENS_SUBAGENT = re.compile(r"task_id: (\S+)")
_KIMIS_MESSAGE = re.compile(r"msg_(\d+)_")
_COPILOTS_COMMAND = re.compile(r"<command (started in background|with shellId: .* is still running)")


class BackgroundWork:
    """Reads Qwen Code's and Copilot's own words, which no other agent uses."""

    def __init__(self, driver: JsonLinesDriver) -> None:
        self._driver = driver
        #: Whether each is a command, by id. One stays here until the model has been told of its end.
        self.tasks: dict[str, bool] = {}
        #: One has ended, and it takes a prompt to learn what the model makes of that.
        self.needs_prompt = False
        #: The agent has answered for now, and does nothing.
        self.is_resting = False
        self._stops: dict[str, str] = {}
        self._copilot_has_commands = False
        self._copilots_subagents = 0

    def rest(self, answer: str) -> Iterator[Event]:
        """The answer stands if all that is left proves to be servers."""
        self._driver.succeed(answer, last_word=False)
        self._driver.awaits_commands = all(self.tasks.values())
        if not self.is_resting:
            self.is_resting = True
            yield WAIT.model_copy(update={"text": "for work in the background"})

    def wake(self) -> Iterator[Event]:
        if self.is_resting:
            self.is_resting = self._driver.awaits_commands = False
            self._driver.reopen()
            yield WAIT.model_copy(update={"type": EventType.TOOL_END, "ok": True})

    def end_turn(self) -> None:
        """The answer to a prompt has come."""

    def begins_turn(self, update: Fields) -> bool:
        """Whether this is the first of a turn that nothing else sets apart from the last."""
        return False

    def read_update(self, update: Fields) -> None:
        meta, call, status = update["_meta"], update.name("toolCallId"), update.text("status")
        if meta.text("source") == "background_notification":
            self.tasks.pop(meta["backgroundTask"].name("taskId"), None)
        if "parentToolCallId" in meta:
            return
        if meta.text("toolName") == "task_stop" and (task := update["rawInput"].name("task_id")):
            self._stops[call] = task
        if status != "completed":
            return
        said = "".join(block["content"].text("text") for block in update.objects("content"))
        self.tasks.pop(self._stops.pop(call, ""), None)
        if command := _QWENS_COMMAND.match(update.text("rawOutput")):
            self.tasks[command[1]] = True
        elif update["rawOutput"].text("status") == "background" and (agent := _QWENS_SUBAGENT.search(said)):
            self.tasks[agent[1]] = False
        self._copilot_has_commands |= bool(_COPILOTS_COMMAND.search(said))

    def is_at_work(self, method: str, params: Fields) -> bool | None:
        """What a message says of the agent's model, if it says anything. Copilot keeps its prompt open."""
        kind = params.text("type") if method == f"{COPILOT}/sessionEvent" else ""
        if kind.startswith("subagent."):
            self._copilots_subagents += 1 if kind == "subagent.started" else -1
        if method == "_qwencode/start_turn" or kind == "assistant.turn_start":
            return True
        is_idle = kind == "assistant.idle" and "agentId" not in params and self._copilots_subagents <= 0
        return False if is_idle and self._copilot_has_commands else None

    def turn_of_its_own(self, method: str, params: Fields) -> Fields | None:
        """At the end of a turn that no prompt began: what a prompt's result would have been."""
        return Fields({"stopReason": params.name("reason")}) if method == "_qwencode/end_turn" else None


class OpenCalls(BackgroundWork):
    """Kimi Code leaves the call of a background task open, and never says when its own next turn ends."""

    def __init__(self, driver: JsonLinesDriver) -> None:
        super().__init__(driver)
        self._running: dict[str, bool] = {}
        self._turn = ""

    def begins_turn(self, update: Fields) -> bool:
        last, turn = self._turn, _KIMIS_MESSAGE.match(update.text("messageId"))
        self._turn = turn[1] if turn else last
        return self._turn != last

    def end_turn(self) -> None:
        self.tasks |= self._running

    def read_update(self, update: Fields) -> None:
        call, status = update.name("toolCallId"), update.text("status")
        if status in ("completed", "failed"):
            self._running.pop(call, None)
            # With another call's result, the model hears of all that has ended before.
            self.needs_prompt = self.tasks.pop(call, None) is not None
        elif "parentToolCallId" in update["_meta"]:
            return
        elif status == "in_progress":
            self._running.setdefault(call, update.name("kind") == "execute")
        elif update.text("sessionUpdate") in ("agent_message_chunk", "agent_thought_chunk"):
            self.end_turn()  # The model has gone on without these.
