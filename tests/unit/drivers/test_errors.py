import time
from datetime import UTC, datetime, timedelta

import pytest

from depute_worker.drivers.errors import classify
from tests.unit.drivers.playback import NOW


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("401: no", None, "auth"),
        ("API key not valid", 400, "auth"),
        ("Please sign in to continue", None, "auth"),
        ("slow down", 429, "rate_limit"),
        ("Resource has been exhausted (e.g. check quota)", None, "rate_limit"),
        ("You have hit your rate limit", None, "rate_limit"),
        ("You exceeded your current quota", 429, "quota"),
        ("You’ve hit your weekly limit", 429, "quota"),
        ("no", 402, "quota"),
        ("Overloaded", None, "unavailable"),
        ("request failed with status code 503", None, "unavailable"),
        ("The model `x` does not exist", 404, "unknown_model"),
        ("prompt is too long: 401 tokens over", 400, "context_overflow"),
        ("No conversation found", None, "resume_failed"),
        ("404 Not Found", None, "crashed"),
        ("TypeError in main.js:429:17, port 401, id 500-abc", None, "crashed"),
        ("OSError: [Errno 122] Disk quota exceeded", None, "crashed"),
        ("", None, "crashed"),
    ],
)
def test_an_error_is_known_by_its_words_and_then_its_status(message, status, kind):
    assert classify(message, status=status, at=NOW).kind == kind


@pytest.mark.parametrize(
    ("words", "wait"),
    [
        ("Retry-After: 3600", timedelta(hours=1)),
        ("retry-after: Mon, 04 Mar 2030 12:30:00 GMT", timedelta(minutes=30)),
        ('{"retryDelay": "34s"}', timedelta(seconds=34)),
        (f'"resetsAt":{int(NOW.timestamp()) + 90}', timedelta(seconds=90)),
        (f"limit reached|{int(NOW.timestamp()) + 90}", timedelta(seconds=90)),
        ("try again in 1 day, 2 hours and 3 minutes", timedelta(days=1, hours=2, minutes=3)),
        ("will reset after 22h54m12s", timedelta(hours=22, minutes=54, seconds=12)),
        ("Please retry in 250ms", timedelta(milliseconds=250)),
        ("retry after 5 minutes", timedelta(minutes=5)),
        ("resets at 2030-03-04T14:00:00+01:00", timedelta(hours=1)),
        ("resets 5:44pm (UTC)", timedelta(hours=5, minutes=44)),
        ("resets 12am (UTC)", timedelta(hours=12)),
        ("resets 9pm (Asia/Tokyo)", timedelta(minutes=1)),
        ("resets Mar 6, 12pm (UTC)", timedelta(days=2)),
        ("try again at Mar 5th, 2030 1:00 PM UTC", timedelta(days=1, hours=1)),
    ],
)
def test_a_stated_reset_is_read(words, wait):
    assert classify(words, status=429, at=NOW).resets_at == NOW + wait


@pytest.mark.parametrize(
    "words",
    [
        "try again later",
        "retry-after: 999999999",
        "resetsAt: 1000000000",
        "resets 5pm (Mars/Base)",
        "resets Feb 31, 5pm",
    ],
)
def test_a_vague_or_impossible_reset_stays_unknown(words):
    assert classify(words, status=429, at=NOW).resets_at is None


def test_a_time_without_a_zone_is_on_this_machines_clock(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        failure = classify("You’ve hit your usage limit; try again at 5:47 PM.", at=NOW)
    time.tzset()
    assert failure.resets_at == datetime(2030, 3, 4, 22, 47, tzinfo=UTC)


def test_a_message_is_shown_plain_and_short_and_never_ends_in_half_a_word():
    message = classify("\x1b[31mBad\x1b[0m " + "secret-key " * 10_000, at=NOW).message
    assert message.startswith("Bad secret-key")
    assert message.endswith("secret-key…")
    assert len(message) < 2000
