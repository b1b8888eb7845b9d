import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from depute_worker.drivers.errors import classify
from depute_worker.drivers.parsing.reset_times import zone_of
from tests.unit.drivers.playback import NOW

#: Error texts from public bug reports and from the CLIs' own code, each with its source. The kinds and
#: resets are model-labelled, for a reading at `READ_AT`.
MESSAGES = [*map(json.loads, Path(__file__).with_name("provider_messages.jsonl").read_bytes().splitlines())]
READ_AT = datetime(2027, 1, 4, 8, tzinfo=UTC)


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message["text"][:50])
def test_a_providers_real_message_is_read_rightly(message):
    failure = classify(message["text"], status=message.get("status"), at=READ_AT)
    reset = datetime.fromisoformat(f"{message['reset']}Z") if "reset" in message else None
    assert (failure.kind, failure.resets_at) == (message["kind"], reset)


@pytest.mark.parametrize(
    ("message", "fields", "kind"),
    [
        ("Please sign in to raise your limits", {"status": 429}, "rate_limit"),
        ("Rate limit: session not found", {"status": 402}, "quota"),
        ("Too many requests", {"hint": "insufficient_quota"}, "quota"),
        ("You've hit your usage limit", {"hint": "context_length_exceeded"}, "context_overflow"),
        ("You've hit your weekly limit", {"hint": "rate_limit"}, "quota"),
        ("Overloaded", {"hint": "server_error", "status": 401}, "auth"),
    ],
)
def test_a_code_or_a_status_outranks_the_wording_which_can_only_narrow_it(message, fields, kind):
    assert classify(message, at=NOW, **fields).kind == kind


def test_a_reset_in_a_field_outranks_one_in_the_wording():
    failure = classify("Rate limit|resetsAt: 1898900000", hint="retry-after: 90", at=NOW)
    assert failure.resets_at == NOW + timedelta(seconds=90)


@pytest.mark.parametrize(
    ("read_at", "clock", "hours"),
    [("08:43", "8:40am", None), ("00:02", "11:59pm", None), ("10:40", "8:40am", 22), ("23:00", "1am", 2)],
)
def test_a_time_of_day_that_has_just_passed_is_not_taken_for_tomorrows(read_at, clock, hours):
    at = datetime.fromisoformat(f"2030-03-04T{read_at}Z")
    reset = classify(f"You've hit your limit · resets {clock} (UTC)", at=at).resets_at
    assert reset == (hours and at + timedelta(hours=hours))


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


@pytest.mark.parametrize(
    ("tz", "utc_hour"),
    [("Asia/Dubai", 15), (":America/Sao_Paulo", 22), ("CET-1", 18), ("", 19), ("junk", 19)],
)
def test_a_time_without_a_zone_is_on_the_clis_own_clock(tz, utc_hour):
    failure = classify("You’ve hit your usage limit; try again at 7:14 PM.", at=NOW.astimezone(zone_of(tz)))
    assert failure.resets_at == datetime(2030, 3, 4, utc_hour, 14, tzinfo=UTC)


def test_a_message_is_shown_plain_and_short_and_never_ends_in_half_a_word():
    message = classify("\x1b[31mBad\x1b[0m " + "secret-key " * 10_000, at=NOW).message
    assert message.startswith("Bad secret-key")
    assert message.endswith("secret-key…")
    assert len(message) < 2000
