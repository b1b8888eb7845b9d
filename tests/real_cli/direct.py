"""Runs one driver against a process, with no queue, worker or monitor in between."""

import contextlib
import queue
import subprocess
import threading
import time
from datetime import UTC, datetime

import psutil

from depute_worker.drivers.driver import Exit
from tests.unit.drivers.playback import Run

PATIENCE_SECONDS = 90
LINGER_SECONDS = 5


def run_directly(driver, command, env, on_event=lambda event: None):
    """Until the process ends or `on_event` returns true. It is given `None` for a line without events."""
    turn, launch = driver.turn, driver.launch(env)
    prompt = turn.run_folder / "stdin"
    for path, text in {**launch.files, prompt: launch.stdin}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    with (
        prompt.open() as stdin,
        psutil.Popen(
            [*command, *launch.args],
            cwd=turn.workspace,
            env={**env, "PWD": str(turn.workspace), **launch.env},
            stdin=subprocess.PIPE if driver.two_way else stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        try:
            events = _follow(driver, process, on_event)
        finally:
            _kill_tree(process)
    code = int(process.wait())
    events += driver.flush()
    return Run(driver, events, driver.verdict(Exit(code=code) if code >= 0 else Exit(signal=-code)))


def _follow(driver, process, on_event):
    lines = queue.Queue()
    for pipe, read in ((process.stdout, driver.read_stdout), (process.stderr, driver.read_stderr)):
        threading.Thread(target=_pump, args=(pipe, read, lines), daemon=True).start()
    events, sent, open_pipes = [], 0, 2
    deadline = time.monotonic() + PATIENCE_SECONDS
    while open_pipes and not (driver.two_way and driver.closed):
        if len(driver.outbox) > sent:
            process.stdin.write(driver.outbox[sent:])
            process.stdin.flush()
            sent = len(driver.outbox)
        read, line = lines.get(timeout=max(0, deadline - time.monotonic()))
        if line is None:
            open_pipes -= 1
            continue
        new = list(read(line.removesuffix(b"\n"), datetime.now(UTC)))
        events += new
        if any(map(on_event, new or [None])):
            return events
    if driver.two_way:  # As in a job, it gets to save its conversation.
        process.stdin.close()
    with contextlib.suppress(psutil.TimeoutExpired):
        process.wait(LINGER_SECONDS if open_pipes else PATIENCE_SECONDS)
    return events


def _pump(pipe, read, lines):
    with contextlib.suppress(ValueError):  # The pipe was closed.
        for line in pipe:
            lines.put((read, line))
    lines.put((read, None))


def _kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
