"""One life of a run. To resume is to start again: `main` is called, and the journal spares what is done."""

import asyncio
import traceback
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from pydantic_core import to_jsonable_python

from depute.aio import AsyncClient
from depute.causes import cause_of
from depute.errors import DeputeError, Unreachable
from depute.flow.api import Asker, Flow, FlowFailed
from depute.flow.branches import cancel_all
from depute.flow.calls import Calls
from depute.flow.folder import FlowFolder, FlowRun, Terms
from depute.flow.journal import Journal, JournalEntry
from depute.flow.scope import SCOPE, Scope
from depute.flow.summary import summarise
from depute.formats.files import write_whole

WATCH_SECONDS = 0.5


async def carry_out(
    client: AsyncClient,
    folder: FlowFolder,
    terms: Terms,
    *,
    show: Callable[[JournalEntry], None],
    asker: Asker | None = None,
    retry_failed: bool = False,
    refusal: DeputeError | None = None,
) -> tuple[FlowRun, DeputeError | None]:
    """Returns the run as it ended, and why if it failed. The caller holds its lock, and runs a `FlowLoop`.

    With a `refusal`, the run fails of that, and none of its code is run.
    """
    run = folder.read()
    run = run.model_copy(
        update={
            "terms": terms,
            "lives": run.lives + 1,
            "state": "running",
            "error": None,
            "error_cause": None,
        }
    )
    folder.save(run)
    journal = Journal(folder.events, show)
    calls = Calls(client, run, journal)
    if retry_failed:
        calls.forget_failures()
    SCOPE.set(Scope())
    watch = _CancelWatch(folder)
    error, bystanders = None, asyncio.all_tasks()
    end: dict[str, Any]
    try:
        if folder.cancelled.exists():
            raise asyncio.CancelledError
        if refusal:
            raise refusal
        result = await folder.workflow().load(run.input)(Flow(run, journal, calls, asker))
        end = {"state": "succeeded", "result": _as_json(result)}
    except asyncio.CancelledError:
        end = {"state": "cancelled"}
    except (Exception, SystemExit) as raised:
        error = _as_depute_error(raised, run, folder)
        end = {"state": "failed", "error": _escaped(str(error)), "error_cause": cause_of(str(error))}
    watch.stop()
    # A task that `main` left behind would take its job's cancellation for a result, and go on from it.
    await cancel_all(asyncio.all_tasks() - bystanders)
    if not isinstance(error, Unreachable):
        await calls.stop()
    run = run.model_copy(update=end)
    write_whole(folder.summary, summarise(run, journal.entries).encode())
    folder.save(run)
    return run, error


class _CancelWatch:
    """Cancels the current task when another process asks. A task of its own would look like a workflow's."""

    def __init__(self, folder: FlowFolder) -> None:
        self._marker, self._task = folder.cancelled, asyncio.current_task()
        self._look_later()

    def _look_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(WATCH_SECONDS, self._look)

    def _look(self) -> None:
        if self._task and self._marker.exists():
            self._task.cancel()
        else:
            self._look_later()

    def stop(self) -> None:
        self._timer.cancel()


def _escaped(text: str) -> str:
    """A file name that is not UTF-8 decodes to lone surrogates, which cannot be saved."""
    return text.encode(errors="backslashreplace").decode()


def _storable(value: Any) -> Any:
    match value:
        case str() | PurePath() if (text := _escaped(str(value))) != str(value):
            return text
        case dict():
            return {
                _storable(key) if isinstance(key, str | PurePath) else key: _storable(item)
                for key, item in value.items()
            }
        case list() | tuple() | set() | frozenset():
            return [_storable(item) for item in value]
    return value


def _as_json(result: object) -> Any:
    """Escaped before, since pydantic refuses such a key or path, and after, for what objects held."""
    return _storable(to_jsonable_python(_storable(result), fallback=str))


def _as_depute_error(error: BaseException, run: FlowRun, folder: FlowFolder) -> DeputeError:
    if isinstance(error, DeputeError):
        return error
    file = folder.path / "traceback.txt"
    write_whole(file, _escaped("".join(traceback.format_exception(error))).encode())
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == run.path
    ]
    place = f"{run.path}, line {lines[-1]}" if lines else run.path
    said = f"{place}: {type(error).__name__}: {error}"
    return FlowFailed(f"{said}. The traceback is in {file}.", code="workflow_raised", said=said, file=file)
