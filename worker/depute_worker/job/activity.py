"""What an agent has done so far, kept small enough to store."""

from collections import deque
from collections.abc import Iterable

from depute.causes import coded, with_cause
from depute.events import Event, EventType
from depute.formats.text import one_line, shortened
from depute_worker.policy.refusals import MAX_PATHS, refused_paths

TEXT_LENGTH = 4000
RESULT_LENGTH = 500
EVENTS_A_STEP = 500
RECENT_ACTIONS = 12
MAX_NAMED_PATHS = 10_000
MAX_REMARKS = 20

_PROSE = (EventType.TEXT, EventType.THINKING)


class Activity:
    def __init__(self) -> None:
        self._open: dict[str | None, Event] = {}
        self._named: set[str] = set()
        self._ran_commands = False
        self._recent: deque[Event] = deque(maxlen=RECENT_ACTIONS)
        self.denied: list[str] = []
        #: The paths that its tools say the system refused them.
        self.refused: list[str] = []
        self.notes: list[str] = []

    def observe(self, event: Event) -> None:
        if event.type == EventType.TOOL_START:
            self._open[event.call_id] = self._brief(event)
            self._recent.append(self._open[event.call_id])
        elif event.type == EventType.TOOL_END:
            self._tool_ended(event)
        elif event.type == EventType.TEXT and event.text.strip():
            last_line = event.text.rstrip().rpartition("\n")[2]
            self._recent.append(Event(type=EventType.TEXT, text=shortened(last_line, TEXT_LENGTH)))
        elif event.type == EventType.NOTE and event.denied:
            self.denied = list(dict.fromkeys([*self.denied, with_cause(event.text, event.cause)]))[
                :MAX_REMARKS
            ]
        elif event.type == EventType.NOTE and len(self.notes) < MAX_REMARKS:
            note = with_cause(one_line(event.text, RESULT_LENGTH), event.cause)
            self.notes = list(dict.fromkeys([*self.notes, note]))

    def _tool_ended(self, end: Event) -> None:
        start = self._open.pop(end.call_id, None)
        if start is None:  # Some CLIs show a tool only when it is over.
            self._recent.append(start := self._brief(end))
        kind = end.tool_kind or start.tool_kind
        if kind != "read":
            self.refused = list(dict.fromkeys([*self.refused, *refused_paths(end.text)]))[:MAX_PATHS]
        if end.denied:
            self.denied = [*self.denied, self._describe(start)][:MAX_REMARKS]
        elif kind == "edit":
            if end.ok is not False and len(self._named) < MAX_NAMED_PATHS:
                self._named.update(start.paths or (), end.paths or ())
        elif kind != "read":
            self._ran_commands = True

    @property
    def named_paths(self) -> set[str]:
        """A tool that was cut off may have done its work."""
        unfinished = [tool for tool in self._open.values() if tool.tool_kind == "edit"]
        return self._named.union(*(tool.paths or () for tool in unfinished))

    @property
    def ran_commands(self) -> bool:
        return self._ran_commands or any(
            tool.tool_kind not in ("read", "edit") for tool in self._open.values()
        )

    @property
    def recent(self) -> list[str]:
        return [self._describe(event) for event in self._recent]

    @property
    def last_action(self) -> str | None:
        return self._describe(self._recent[-1]) if self._recent else None

    def _describe(self, event: Event) -> str:
        text = one_line(event.text, 160)
        if event.type == EventType.TEXT:
            return coded('said "{words}"', code="said", words=text.removesuffix("."))
        return with_cause(f"{event.tool} {text}".strip(), event.cause)

    def _brief(self, event: Event, **stamp: object) -> Event:
        length = RESULT_LENGTH if event.type == EventType.TOOL_END else TEXT_LENGTH
        return event.model_copy(update={**stamp, "text": shortened(event.text, length)})

    def timeline(self, events: Iterable[Event], **stamp: object) -> list[Event]:
        """One step's events as they are stored: runs of prose joined, and a flood thinned."""
        runs: list[list[Event]] = []
        for event in events:
            if runs and event.type in _PROSE and event.type == runs[-1][0].type:
                runs[-1].append(event)
            elif event.type != EventType.PROGRESS:
                runs.append([event])
        joined = [
            run[0].model_copy(update={"text": "\n".join(e.text for e in run)})
            for run in runs[-EVENTS_A_STEP:]
        ]
        if (left_out := len(runs) - EVENTS_A_STEP) > 0:
            note = coded("{count} events are only in `depute logs --raw`.", code="thinned", count=left_out)
            joined.insert(0, Event.note(note))
        return [self._brief(event, **stamp) for event in joined]
