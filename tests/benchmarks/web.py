"""The HTTP API and the dashboard under load: `python -m tests.benchmarks.web [api] [pages]`."""

import os
import selectors
import socket
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from unittest import mock

import psutil

from depute.operations.submission import MAX_BATCH
from depute.store.keys import Key
from tests.browser.chromium import chromium, new_page, sign_in
from tests.integration.web.served import Served, hide_real_clis
from tests.stack import Stack, until

WAKE_TARGET_MS = 20
PAGE_TARGET_MS = 500
STREAMS = 200
EVENTS_A_SECOND = 10
JOBS, EVENTS, FILES = 100_000, 50_000, 2000
ROUNDS, PAGE_ROUNDS = 20, 5

#: Notes when the page first holds `selector`, counted from the start of the navigation to the next frame.
STOPWATCH = """selector => window.usable = new Promise(done => {
    const stop = () => done(performance.now());
    const look = () => document.querySelector(selector) && requestAnimationFrame(stop);
    new MutationObserver(look).observe(document, {childList: true, subtree: true});
})"""


def milliseconds(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def show(name, times, target=None):
    """Whether the median meets the target."""
    median = statistics.median(times)
    goal = f"   target {target} ms: {'met' if median < target else 'MISSED'}" if target else ""
    print(f"  {name:<46} median {median:6.1f} ms   worst {max(times):6.1f} ms{goal}", flush=True)
    return not target or median < target


def wake_delay(web):
    job = web.get(f"/jobs/{web.submit(chain=['brief'])['id']}/wait")
    return (datetime.now(UTC) - datetime.fromisoformat(job["finished_at"])).total_seconds() * 1000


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


def bench_api(stack, web):
    stack.agent("brief", "time.sleep(0.1); ok()")
    stack.agent("quick")
    stack.agent("talker", f"while True: tool_start('Read', file_path='a'); time.sleep({1 / EVENTS_A_SECOND})")
    print("A job's end reaching a waiter")
    met = show("GET /wait", [wake_delay(web) for _ in range(ROUNDS)], WAKE_TARGET_MS)

    print(f"Streams that follow a job of {EVENTS_A_SECOND} events a second")
    stack.cli("up", "--workers", 2)
    talker = stack.until_job(stack.submit(chain=["talker"], mode="ask"), lambda job: job.last_action)
    for count in 0, STREAMS:
        with open_streams(web, talker, count):
            busy = psutil.Process(web.process.pid).cpu_percent(2)
            print(f"  {count} streams: the server uses {busy:.0f}% of a core")
            status = [milliseconds(lambda: web.get("/status")) for _ in range(5 * ROUNDS)]
            show(f"{count} streams: GET /status", status)
            jobs = [milliseconds(lambda: stack.run(chain=["quick"])) for _ in range(ROUNDS)]
            show(f"{count} streams: another job, start to end", jobs)
    stack.clear()
    return met


def times_to_usable(browser, web, address, selector):
    """In a tab that is open already, with nothing in its cache."""
    with sign_in(new_page(browser, web), web.new_link()) as page:
        page.add_init_script(f"({STOPWATCH})({selector!r})")
        devtools, times = page.context.new_cdp_session(page), []
        for _ in range(PAGE_ROUNDS):
            page.goto("/healthz")
            devtools.send("Network.clearBrowserCache")
            page.goto(address, wait_until="commit")
            times.append(page.evaluate("window.usable"))
        return times


def bench_pages(stack, web):
    # Results are long enough that the worker reads few at a time, and so stores every one.
    stack.agent("long", f"for n in range({EVENTS // 2}): tool_end(tool_start('Read'), 'word ' * 200)\nok()")
    stack.agent("wide", f"for n in range({FILES}): write(f'file{{n}}.py', f'value = {{n}}\\n' * 50)\nok()")
    stack.configure(retention={"jobs": 0})
    long, wide = (stack.client.wait(stack.submit(name, chain=[name]).id) for name in ("long", "wide"))
    stack.client.pause()
    for start in range(0, JOBS, MAX_BATCH // 10):
        tasks = (f"Task {number}" for number in range(start, start + MAX_BATCH // 10))
        stack.client.submit_batch({"task": t, "workspace": stack.workspace, "chain": ["wide"]} for t in tasks)

    events = stack.store.link.send(lambda redis: redis.xlen(Key.EVENTS + long.id))
    print(f"A usable page, with {sum(stack.store.jobs.counts().values()):,} jobs")
    pages = {
        "all jobs": ("/", ".job .badge.succeeded"),
        "queued jobs, from the middle": (f"/?state=queued&before={JOBS // 2}", ".pages a"),
        "a search with recent matches": ("/?search=task+99", ".pages a"),
        f"a job of {events:,} events": (f"/jobs/{long.id}", ".event"),
        f"a diff of {len(wide.changes):,} files": (f"/jobs/{wide.id}?tab=changes", ".file"),
    }
    with chromium() as browser:
        times = partial(times_to_usable, browser, web)
        show("for scale, a page of one line", times("/healthz", "pre"))
        met = [show(name, times(*page), PAGE_TARGET_MS) for name, page in pages.items()]
        show("the answer to a search that reads every job", times("/?search=nowhere", ".empty"))
    one_file = [
        milliseconds(lambda: web.get(f"/jobs/{wide.id}/diff", path="file7.py")) for _ in range(ROUNDS)
    ]
    show("GET one file of that diff", one_file)
    return all(met)


def main():
    benches = {"api": bench_api, "pages": bench_pages}
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(folder)
        hide_real_clis(stack)
        try:
            with mock.patch.dict(os.environ, stack.env, clear=True), Served(stack) as web:
                met = [benches[name](stack, web) for name in sys.argv[1:] or benches]
        finally:
            stack.close()
    print(f"The load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
