"""Every wait says why, and alerts reach whoever is listening."""

import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import StreamRequestHandler, TCPServer

import pytest

from depute_worker.stack.notify.channels import SEND_SECONDS
from tests.stack import until


@pytest.mark.slow
def test_a_stall_alert_shows_everywhere_and_ends_a_second_wait_only_later(stack):
    stack.agent(
        "a", f"tool_start('Bash', command='npm test'); wait_for({str(stack.gate())!r}); ok()", stall=1
    )
    job = stack.until_job(stack.submit(), lambda job: job.stalled and job.last_action)
    alert = stack.cli("wait", job.id, "--alerts", code=4).stderr
    assert all(part in alert for part in ("silent for", "Bash npm test", f"depute cancel {job.id}"))
    for command in (["status"], ["status", job.id], ["logs", job.id]):
        assert "silent for" in stack.cli(*command).stdout
    stack.cli("wait", job.id, "--alerts", "--timeout", "0.2", code=124)
    assert "still silent" in stack.cli("wait", job.id, "--alerts", "--timeout", "20", code=4).stderr
    stack.gate().touch()
    assert stack.cli_job("wait", job.id).state == "succeeded"


@pytest.mark.slow
def test_a_question_that_nobody_can_answer_shows_in_the_stall_alert(stack):
    stack.agent(
        "a",
        "assert not os.isatty(1); print('Trust this folder? [y/N] ', end='', flush=True); hang()",
        stall=1.5,
    )
    job = stack.until_job(stack.submit(), lambda job: job.stalled)
    assert "Trust this folder? [y/N]" in job.alerts[0].text


@pytest.mark.slow
def test_alerts_are_posted_in_order_with_their_ids_and_sent_again_after_a_failure(stack):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if alert.get("title") == "Tell me" and self.headers["User-Agent"].startswith("depute/"):
                received.append(alert)
            self.send_response(500 if len(received) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            stack.configure(notify={"url": f"http://127.0.0.1:{server.server_port}/"})
            job = stack.run("Tell me", chain=[stack.agent("a", "refused(401)"), stack.agent("b")])
            until(lambda: len(received) == 3)
        finally:
            server.shutdown()
    assert [alert["id"] for alert in received] == [f"{job.id}:1:failover:2"] * 2 + [f"{job.id}:finished"]
    assert received[-1]["text"].startswith("Succeeded: Tell me\n")
    assert "it answered with status 500" in (stack.client.home.folder("logs") / "worker-1.log").read_text()


@pytest.fixture
def mailbox():
    """A mail server on loopback that keeps its letters, and what it is told around them."""

    class Smtp(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                server.told.append(line.decode().strip().lower())
                if server.told[-1] == "data":
                    self.wfile.write(b"354 go on\r\n")
                    letter = b"".join(iter(self.rfile.readline, b".\r\n"))
                    server.letters.append(email.message_from_bytes(letter, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if server.told[-1] == "quit" else b"250 ok\r\n")

    with TCPServer(("127.0.0.1", 0), Smtp) as server:
        server.letters, server.told = [], []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_mail_brings_a_test_and_a_readable_ending(new_stack, mailbox):
    stack, port = new_stack(), mailbox.server_address[1]
    stack.configure(notify={"to": [f"mailto://127.0.0.1:{port}?from=depute@example.com&to=me@example.com"]})
    stack.agent("a", "write('a.txt', 'x'); ok('Done: 好')")
    assert "it took a test" in stack.cli("doctor", "--notify").stdout

    job = stack.run("Add CSV export for 鷺")

    test, ending = until(lambda: len(mailbox.letters) > 1 and mailbox.letters)
    assert (test["Subject"], ending["Subject"]) == ("A test from depute", "Succeeded: Add CSV export for 鷺")
    assert ending.get_content_type() == "text/plain"  # So an answer's markup stays text.
    text = ending.get_content()
    assert all(part in text for part in ("Done: 好", "1 file", f"Next: depute diff {job.id}"))
    assert "rcpt to:<me@example.com>" in mailbox.told


@pytest.mark.slow
def test_only_the_chosen_alerts_are_sent_and_a_batch_is_summed_up_once(stack):
    notified = stack.scratch / "notified"
    stack.configure(notify={"command": ["sh", "-c", f"cat >> {notified}"], "on": "batch_finished"})
    stack.agent("a")
    for batch in ("first", "second"):
        stack.client.pause()
        jobs = [stack.submit(batch=batch, mode="ask") for _ in range(3)]
        stack.client.resume()
        stack.wait(jobs[-1])
    until(lambda: notified.exists() and notified.read_text().count("\n") > 1)
    told = [json.loads(line) for line in notified.read_text().splitlines()]
    assert [(each["batch"], each["counts"]) for each in told] == [
        ("first", {"succeeded": 3}),
        ("second", {"succeeded": 3}),
    ]


def test_a_summary_counts_a_failed_job_as_the_follow_up_that_mended_it(stack):
    notified = stack.scratch / "notified"
    stack.configure(notify={"command": ["sh", "-c", f"cat >> {notified}"], "on": "batch_finished"})
    stack.agent("a", "sys.exit(1) if launch == 1 else ok()")
    stack.client.pause()
    failed, later = stack.submit(batch="mended", park=0), stack.submit(batch="mended", at="+1h")
    stack.client.resume()
    assert (stack.wait(failed).state, stack.run(from_=failed.id).state) == ("failed", "succeeded")
    stack.client.cancel(later.id)
    until(lambda: notified.exists() and notified.read_text().endswith("\n"))
    assert json.loads(notified.read_text())["counts"] == {"succeeded": 1, "cancelled": 1}


def test_a_hanging_notifier_holds_up_no_job_and_no_other_notifier(stack, hook):
    called = stack.scratch / "called"
    hang = f"touch {called}; until [ -e {stack.gate()} ]; do sleep 0.05; done"
    stack.configure(notify={"command": ["sh", "-c", hang], "url": hook.url})
    stack.agent("a")
    try:
        stack.run()
        until(called.exists)
        assert [stack.run().state for _ in range(3)] == ["succeeded"] * 3
        until(lambda: len(hook.bodies) >= 4, SEND_SECONDS - 1)
    finally:
        stack.gate().touch()


def test_queued_jobs_say_what_they_wait_for(stack):
    stack.agent("a", "hang()")
    running = stack.until_job(stack.submit(), lambda job: job.attempts)
    jobs = [stack.submit(), stack.submit(), stack.submit(after=[running.id]), stack.submit(queue="gpu")]
    reasons = [stack.client.get(job.id).waiting_for for job in jobs]
    assert reasons[:3] == [
        "a free worker: it is next",
        "its turn: 1 queued ahead",
        f"job {running.id} to end",
    ]
    assert "depute worker --queue gpu" in reasons[3]
