"""What notifications say, and what each service is sent."""

import json
from datetime import UTC, datetime

import pytest
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from depute.config.settings import Notify, parse_settings
from depute.errors import BadInput
from depute.events import Event, Question
from depute.job import Attempt, Job
from depute.outcome import Change, Failure, NotLanded, Usage
from depute_worker.policy.alerts import question_alert
from depute_worker.stack.notify.channels import NotSent, channels_of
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


@pytest.mark.parametrize("status", [301, 302, 307])
def test_a_redirect_is_no_delivery(hook, status, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    hook.status = status
    with pytest.raises(NotSent, match=f"status {status}, a redirect"):
        channels_of(Notify(url=hook.url))[0].send(ending())
    assert send(hook.url.replace("http", "json"), "a", "b", "info") == f"it answered with status {status}"


@pytest.mark.parametrize(("filler", "is_cut"), [("x", True), (" ", False)])
def test_a_request_is_shown_whole_or_the_alert_says_that_it_is_not(filler, is_cut):
    attempt = Attempt(number=1, target="a", purpose="task", mode="agent", started_at=datetime.now(UTC))
    question = Question(id="1", kind="permission", text=f"shell: echo {filler * 9000}; rm notes")
    text = question_alert(job(attempts=[attempt]), question).text
    assert ("rm notes" not in text, "only the start of 9,022 characters" in text) == (is_cut, is_cut)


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
