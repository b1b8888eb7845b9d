"""What notifications say, and what each service is sent."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from depute.config.settings import Notify, parse_settings
from depute.errors import BadInput
from depute.events import Event
from depute.job import Job
from depute.outcome import Change, Failure, NotLanded, Usage
from depute_worker.stack.notify.channels import channels_of
from depute_worker.stack.notify.notices import notice_of, summary_of
from depute_worker.stack.notify.services import send


def job(**fields):
    usual = {"id": "abc", "title": "Add CSV export", "workspace": "/home/user/app", "state": "succeeded"}
    return Job(created_at=datetime.now(UTC), **usual | fields)


def ending(**fields):
    return notice_of(Event(type="finished", id="abc:finished", job="abc", text="succeeded"), job(**fields))


def test_an_ending_has_the_title_the_outcome_and_the_next_step():
    change = Change(path="a.py", operation="added", added=3, removed=0)
    notice = ending(answer="Added\nit.", changes=[change], review="pending")
    assert notice.subject == "Succeeded: Add CSV export"
    assert notice.message.splitlines()[:3] == ["Job abc in app", "Added it.", "1 file, +3 −0, pending"]
    assert notice.message.splitlines()[3].startswith("Next: depute ")
    assert json.loads(notice.json())["text"] == f"{notice.subject}\n{notice.message}"
    failed = ending(state="failed", failure=Failure(kind="timeout", message="It ran for 30 min."))
    assert (failed.subject, failed.tone) == ("Failed: Add CSV export", "failure")
    assert "It ran for 30 min." in failed.message


def test_a_summary_counts_every_job_and_names_those_that_need_a_person():
    jobs = [job(review="landed", usage=Usage(cost_usd=0.5))] * 3 + [job(id="bad", state="failed")] * 7
    notice = summary_of("/home/user/app/TODO.md", jobs, last=jobs[-1])
    assert notice.subject == "TODO.md has ended: 7 failed, 3 landed"
    assert notice.message.splitlines() == [
        "In app, for $1.50",
        *["bad failed: Add CSV export"] * 5,
        "… and 2 more",
        "Next: depute review",
    ]
    assert not ending(batch="night").for_people


@pytest.fixture
def hook():
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.reply)

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.bodies, server.status, server.reply = [], 200, b"ok"
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


SERVICES = {
    "https://hooks.slack.com/services/T0000/B0000/SECRET": (NotifySlack, "webhook_url"),
    "https://discord.com/api/webhooks/1234567890/SECRET": (NotifyDiscord, "notify_url"),
    "tgram://123456789:SECRET/12": (NotifyTelegram, "notify_url"),
    "feishu://SECRET": (NotifyFeishu, "notify_url"),
    "dingtalk://SECRET": (NotifyDingTalk, "notify_url"),
}


@pytest.mark.parametrize("address", SERVICES)
def test_each_service_gets_a_message_that_mentions_nobody(address, hook, monkeypatch):
    monkeypatch.setattr(*SERVICES[address], hook.url)
    monkeypatch.setenv("NO_PROXY", "*")
    if "slack" not in address:
        hook.reply = b'{"ok": true, "code": 0, "errcode": 0}'
    notice = ending(title="Tell @everyone", answer="<!channel> <@U1> [sign in](https://example.com) <b>x</b>")
    assert send(address, notice.subject, notice.message, notice.tone) is None
    sent = json.dumps(hook.bodies, ensure_ascii=False)
    assert all(part in sent for part in ("Succeeded: Tell", "Next: depute run"))
    assert not any(markup in sent for markup in ("@everyone", "<!channel", "<@U1", "](http", "<b>x"))
    hook.status = 400
    assert send(address, notice.subject, notice.message, notice.tone) == "it answered with status 400"


def test_a_chats_hook_given_as_url_is_for_people_and_no_name_holds_an_address():
    channels = channels_of(Notify(url=next(iter(SERVICES)), to=["Desktop", " feishu://SECRET"]))
    assert [(channel.name, channel.to_people) for channel in channels] == [
        ("notify.url", True),
        ("notify.to 1 (desktop)", True),
        ("notify.to 2 (feishu)", True),
    ]


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/hooks.slack.com",
        "https://discord.com/api/webhooks/123/SECRET/slack",
        "https://hooks.slack.com/triggers/T0A/123/SECRET",
        "https://ntfy.sh/SECRET?auth=key",
        "https://ntfy.sh/SECRET/publish",  # To Apprise, that is a second and public topic.
    ],
)
def test_any_other_url_still_gets_the_json(url):
    assert not channels_of(Notify(url=url))[0].to_people


def test_a_result_that_did_not_land_is_no_plain_success():
    why = NotLanded(reason="conflict", text="It conflicts with main.")
    notice = ending(not_landed=why, review="pending")
    assert (notice.subject, notice.tone) == ("Not landed: Add CSV export", "warning")
    assert why.text in notice.message


@pytest.mark.parametrize(
    ("line", "advice"), [('to = "SECRET"', "Apprise address"), ('on = ["done"]', "Choose from .*finished")]
)
def test_a_wrong_setting_says_what_is_right(line, advice):
    with pytest.raises(BadInput, match=advice) as refusal:
        parse_settings(f"[notify]\n{line}", "config.toml")
    assert "SECRET" not in str(refusal.value)
