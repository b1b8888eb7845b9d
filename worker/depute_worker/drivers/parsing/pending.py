"""What will make Claude Code take another turn after it has answered: background tasks, and a wake-up."""

from collections.abc import Iterator
from datetime import UTC, datetime

from depute.causes import cause_of, coded, together
from depute.events import Event, EventType
from depute_worker.drivers.parsing.fields import Fields

#: The wait is shown as a call of a tool, which it is like: the agent is silent, and yet not stuck.
WAIT = Event(type=EventType.TOOL_START, tool="wait", tool_kind="read", call_id="wait")


class PendingWork:
    def __init__(self) -> None:
        self._tasks: list[Fields] = []
        #: In milliseconds since the epoch.
        self._wakeup: int | None = None
        self.waiting = False

    def __bool__(self) -> bool:
        return bool(self._tasks or self._wakeup)

    @property
    def only_commands(self) -> bool:
        kinds = {task.text("task_type") for task in self._tasks}
        return kinds == {"local_bash"} and not self._wakeup

    def learn_tasks(self, tasks: list[Fields]) -> None:
        self._tasks = tasks

    def learn_wakeup(self, due: int | None) -> None:
        """Each call of `ScheduleWakeup` replaces the last. One that cancels it gives the time 0."""
        self._wakeup = due

    def begin_wait(self) -> Iterator[Event]:
        unnamed = coded("a background task", code="background_task")
        awaited = [task.name("description") or unnamed for task in self._tasks]
        if self._wakeup:
            due = datetime.fromtimestamp(min(self._wakeup / 1000, 2**32), UTC)
            awaited.append(coded("a wake-up at {time} UTC", code="wake_up", time=f"{due:%H:%M}"))
        if awaited and not self.waiting:
            self.waiting = True
            text = coded("for {what}", code="waits_for", what=together(awaited, ", "))
            yield WAIT.model_copy(update={"text": text, "cause": cause_of(text)})

    def end_wait(self, at: datetime) -> Iterator[Event]:
        """A turn begins. One that a task brought about leaves the wake-up to come."""
        if self._wakeup and at.timestamp() * 1000 >= self._wakeup:
            self._wakeup = None
        if self.waiting:
            self.waiting = False
            yield WAIT.model_copy(update={"type": EventType.TOOL_END, "ok": True})
