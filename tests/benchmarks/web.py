"""The HTTP API and the dashboard under load: `python -m tests.benchmarks.web [api] [review] [pages]`."""

import os
import selectors
import socket
import tempfile
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from unittest import mock

import psutil

from depute.request import MAX_BATCH
from tests.benchmarks.copies import copy_finished_job
from tests.benchmarks.rig import TASK_BODY, chosen, timed
from tests.benchmarks.verdicts import conclude, judge_no_slower, judge_seconds, note, spread
from tests.browser.chromium import chromium, new_page, sign_in
from tests.integration.web.served import Served, hide_real_clis
from tests.landing import Project
from tests.stack import Stack, until

WAKE_TARGET_SECONDS = 0.02
PAGE_TARGET_SECONDS = 0.5
STREAMS = 200
EVENTS_A_SECOND = 10
JOBS, EVENTS, FILES, RESULTS = 100_000, 50_000, 2000, 1000
WIDE = f"for n in range({FILES}): write(f'file{{n}}.py', f'value = {{n}}\\n' * 50)\nok()"
ROUNDS, PAGE_ROUNDS = 20, 5

#: Notes when the page first holds `selector`, counted from the start of the navigation to the next frame.
STOPWATCH = """selector => window.usable = new Promise(done => {
    const stop = () => done(performance.now());
    const look = () => document.querySelector(selector) && requestAnimationFrame(stop);
    new MutationObserver(look).observe(document, {childList: true, subtree: true});
})"""


def wake_delay(web):
    job = web.get(f"/jobs/{web.submit(chain=['brief'])['id']}/wait")
    return (datetime.now(UTC) - datetime.fromisoformat(job["finished_at"])).total_seconds()


@contextmanager
def open_streams(web, job, count):
    """Bare sockets, so that reading them takes little from the processes that are measured."""
    [last] = web.get(f"/jobs/{job.id}/timeline", limit=1)
    request = (
        f"GET /api/jobs/{job.id}/events?after={last['cursor']} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: {web.headers['Authorization']}\r\n\r\n"
    )
    lines = [socket.create_connection(("127.0.0.1", web.port)) for _ in range(count)]
    heard, stop = set(), threading.Event()

    def drain():
        with selectors.DefaultSelector() as selector:
            for line in lines:
                selector.register(line, selectors.EVENT_READ)
            while not stop.wait(0.05):
                heard.update(key.fd for key, _ in selector.select(0) if b"data:" in key.fileobj.recv(2**16))

    (reader := threading.Thread(target=drain)).start()
    try:
        for line in lines:
            line.sendall(request.encode())
        until(lambda: len(heard) == count)
        yield
    finally:
        stop.set()
        reader.join()
        for line in lines:
            line.close()


def api(stack, web):
    stack.agent("brief", "time.sleep(0.1); ok()")
    stack.agent("quick")
    stack.agent("talker", f"while True: tool_start('Read', file_path='a'); time.sleep({1 / EVENTS_A_SECOND})")
    judge_seconds(
        "A job's end to an HTTP waiter", [wake_delay(web) for _ in range(ROUNDS)], WAKE_TARGET_SECONDS
    )

    stack.cli("up", "--workers", 2)
    talker = stack.until_job(stack.submit(chain=["talker"], mode="ask"), lambda job: job.last_action)
    statuses, jobs = {0: [], STREAMS: []}, {0: [], STREAMS: []}
    for _ in range(ROUNDS):  # In turn, so that a change in the machine's load falls on both alike.
        for count in 0, STREAMS:
            with open_streams(web, talker, count):
                statuses[count] += [timed(web.get, "/status") for _ in range(5)]
                stack.run(
                    chain=["quick"]
                )  # By its end the server has dealt with the streams' coming or going.
                jobs[count].append(timed(lambda: stack.run(chain=["quick"])))
    with open_streams(web, talker, STREAMS):
        busy = psutil.Process(web.process.pid).cpu_percent(2)
    crowd = f"{STREAMS} streams on a job of {EVENTS_A_SECOND} events a second"
    note(f"The server with {crowd}", f"{busy:.0f}% of a core")
    note("GET /status with no stream", spread(statuses[0]))
    # A request is starved if it alone takes as long as a whole page may.
    judge_seconds(f"GET /status with {STREAMS} streams", statuses[STREAMS], PAGE_TARGET_SECONDS)
    judge_no_slower(
        f"Another job from start to end with {STREAMS} streams", jobs[STREAMS], "with none", jobs[0]
    )
    stack.clear()


def times_to_usable(browser, web, address, selector):
    """In a tab that is open already, with nothing in its cache."""
    with sign_in(new_page(browser, web), web.new_link()) as page:
        page.add_init_script(f"({STOPWATCH})({selector!r})")
        devtools, times = page.context.new_cdp_session(page), []
        for _ in range(PAGE_ROUNDS):
            page.goto("/healthz")
            devtools.send("Network.clearBrowserCache")
            page.goto(address, wait_until="commit")
            times.append(page.evaluate("window.usable") / 1000)
        return times


def judge_pages(web, addresses):
    with chromium() as browser:
        times = partial(times_to_usable, browser, web)
        note("For scale, a page of one line", spread(times("/healthz", "pre")))
        for name, page in addresses.items():
            judge_seconds(f"A page of {name}", times(*page), PAGE_TARGET_SECONDS)


def review(stack, web):
    Project(stack).run("Small", "seq 200 > new.py", check="seq 200", chain=["agent"])
    copy_finished_job(stack, RESULTS - 2)
    wide = stack.run(chain=[stack.agent("wide", WIDE)], worktree=True)
    pending = len(stack.client.night(None).standings["pending"])
    print(f"A usable page, with {pending:,} pending results: two real ones, and copies")
    addresses = {
        "what awaits a decision": ("/", ".desk .job"),
        f"a result of {len(wide.changes):,} files": (f"/jobs/{wide.id}", ".line.added"),
    }
    judge_pages(web, addresses)
    stack.clear()


def pages(stack, web):
    # Results are long enough that the worker reads few at a time, and so stores every one.
    stack.agent("long", f"for n in range({EVENTS // 2}): tool_end(tool_start('Read'), 'word ' * 200)\nok()")
    stack.agent("wide", WIDE)
    stack.configure(retention={"jobs": 0})
    long, wide = (stack.client.wait(stack.submit(name, chain=[name]).id) for name in ("long", "wide"))
    stack.client.pause()
    for start in range(0, JOBS, MAX_BATCH // 10):
        tasks = (f"Task {number}\n\n{TASK_BODY}" for number in range(start, start + MAX_BATCH // 10))
        stack.client.submit_batch({"task": t, "workspace": stack.workspace, "chain": ["wide"]} for t in tasks)

    events = len(stack.events(long))
    print(f"A usable page, with {sum(stack.store.jobs.counts().values()):,} jobs")
    addresses = {
        "all jobs": ("/", ".job .badge.succeeded"),
        "queued jobs, from the middle": (f"/?state=queued&before={JOBS // 2}", ".pages a"),
        "a search with recent matches": ("/?search=task+99", ".pages a"),
        f"a job of {events:,} events": (f"/jobs/{long.id}", ".event"),
        f"a diff of {len(wide.changes):,} files": (f"/jobs/{wide.id}?tab=changes", ".line.added"),
        "a search that reads every job": ("/?search=nowhere", ".empty"),
    }
    judge_pages(web, addresses)
    one_file = [timed(lambda: web.get(f"/jobs/{wide.id}/diff", path="file7.py")) for _ in range(ROUNDS)]
    note("GET one file of that diff", spread(one_file))


def main():
    benchmarks = chosen(api, review, pages)
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder)
        hide_real_clis(stack)
        try:
            with mock.patch.dict(os.environ, stack.env, clear=True), Served(stack) as web:
                for benchmark in benchmarks:
                    benchmark(stack, web)
        finally:
            stack.close()
    conclude()


if __name__ == "__main__":
    main()
