"""Tool calls in one shape, whatever a CLI names its tools and their arguments."""

from collections.abc import Sequence

from depute.events import Event, EventType, ToolKind
from depute_worker.drivers.parsing.edits import FileEdit, replacements_in
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.text import clip

MAX_OPEN_CALLS = 256
MAX_PATHS = 500
MAX_PATH_CHARS = 4096
PREVIEW_CHARS = 4000

# In lower case, without underscores. An unlisted tool is `other`, which is assumed to change anything.
_NAMES: dict[ToolKind, str] = {
    "read": "read readfile readmanyfiles grep grepsearch searchfilecontent glob find ls list listdirectory "
    "semsearch readlints webfetch websearch googlewebsearch toolsearch "
    "todoread todowrite writetodos updatetodos createplan",
    "edit": "write writefile edit multiedit notebookedit replace delete patch applypatch",
    "shell": "bash shell powershell runshellcommand",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "path")
_MAIN_KEYS = ("command", "pattern", "globPattern", "query", "url", *PATH_KEYS, "description")


class ToolCalls:
    """Pairs each call's end with its start, and counts the refusals."""

    def __init__(self) -> None:
        self._open: dict[str, Event] = {}
        self._any_allowed = False
        self._first_denied: Event | None = None
        #: Set this to a list to have the edits noted in it. They can be large, so a running job does not.
        self.edits: list[FileEdit] | None = None
        self._arguments: dict[str, Fields] = {}

    def start(self, call_id: str, tool: str, arguments: Fields, paths: Sequence[str] = ()) -> Event:
        kind = _KINDS.get(tool.lower().replace("_", ""), "other")
        named = [*paths, *map(arguments.text, PATH_KEYS)]
        files = tuple(dict.fromkeys(path for path in named if 0 < len(path) <= MAX_PATH_CHARS))[:MAX_PATHS]
        main = next(filter(None, map(arguments.text, _MAIN_KEYS)), ", ".join(files))
        event = Event(
            type=EventType.TOOL_START,
            text=clip(main, PREVIEW_CHARS),
            tool=tool,
            # An edit promises to change only its paths, which one that names none cannot keep.
            tool_kind="other" if kind == "edit" and not files else kind,
            call_id=call_id or None,
            paths=files or None,
        )
        self._open[call_id] = event
        if self.edits is not None and kind == "edit":
            self._arguments[call_id] = arguments
        if len(self._open) > MAX_OPEN_CALLS:
            del self._open[next(iter(self._open))]
        return event

    def is_open(self, call_id: str) -> bool:
        return call_id in self._open

    def end(self, call_id: str, result: str, *, ok: bool, denied: bool = False) -> Event:
        start = self._open.pop(call_id, None) or Event(type=EventType.TOOL_START, tool_kind="other")
        event = Event(
            type=EventType.TOOL_END,
            text=clip(result, PREVIEW_CHARS),
            tool=start.tool,
            tool_kind=start.tool_kind,
            call_id=call_id or None,
            paths=start.paths,
            ok=ok and not denied,
            denied=denied or None,
        )
        arguments = self._arguments.pop(call_id, None)
        if self.edits is not None and arguments is not None and event.ok:
            self.edits.append(FileEdit(start.paths or (), list(replacements_in(arguments))))
        if denied:
            self._first_denied = self._first_denied or event
        else:
            self._any_allowed = True
        return event

    def refused(self, tool: str, reason: str) -> Event:
        """The end of a call that the CLI mentions only to say that it refused it."""
        self.start("", tool, Fields())
        return self.end("", reason, ok=False, denied=True)

    def wholly_denied(self) -> Event | None:
        """The first refusal, if there were calls and every one was refused."""
        return None if self._any_allowed else self._first_denied
