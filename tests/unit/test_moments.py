"""What `at` takes."""

import time
from datetime import datetime

import pytest

from depute.formats.moments import parse_moment

#: Berlin's, written out so that no zone database is needed.
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", BERLIN)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "now", "meant"),
    [
        ("23:00", "2027-01-04T18:00+01", "2027-01-04T22:00Z"),
        (" 11 PM ", "2027-01-04T18:00+01", "2027-01-04T22:00Z"),
        ("2:30am", "2027-01-04T18:00+01", "2027-01-05T01:30Z"),
        ("23:00", "2027-01-04T23:01+01", "2027-01-05T22:00Z"),
        ("00:45", "2027-01-05T00:30+01", "2027-01-04T23:45Z"),
        ("06:00", "2027-03-27T22:00+01", "2027-03-28T04:00Z"),  # The clocks go forward in between.
        ("+1h30m", "2027-01-04T18:00Z", "2027-01-04T19:30Z"),
        ("2027-07-01 23:00", "2027-01-04T18:00Z", "2027-07-01T21:00Z"),
        ("2027-07-01t23:00z", "2027-01-04T18:00Z", "2027-07-01T23:00Z"),
    ],
)
def test_a_time_is_the_next_such_moment_in_the_submitters_zone(text, now, meant):
    assert parse_moment(text, datetime.fromisoformat(now)) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    "text", ["", "23", "2300", "25:00", "2h", "01/02/2027", "9999-12-31", "0001-01-01", 5]
)
def test_what_is_unclear_is_refused(text):
    with pytest.raises(ValueError, match='write it as "23:00"'):
        parse_moment(text)
