"""When a provider will serve again, from the many ways in which errors say so."""

import re
import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from email.utils import parsedate_to_datetime
from io import BytesIO
from pathlib import Path
from zoneinfo import ZoneInfo

#: A reset further off than this is a misreading.
FURTHEST = timedelta(days=62)
#: A time of day that passed no longer ago than this is a reset that is late, and not tomorrow's.
LATE = timedelta(hours=1)

#: RFC 8536: two blocks, each with no transitions and one nameless offset.
_EMPTY_ZONE_FILE = struct.pack(">5s31x2l7x", b"TZif2", 1, 1) * 2

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}

_LEAD = r"(?:try again|retry(?:ing)?|resets?|available again)"
_IS = r"[\\\"':= ]{1,6}"
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|millis\w*|s(?:ec\w*)?|m(?:in\w*)?|h(?:ours?|rs?)?|d(?:ays?)?)(?![a-z])"

_EPOCH = rf"(?:resets?_?at{_IS}|limit reached\||ratelimit-reset{_IS})(\d{{10}})(?:\d{{3}})?\b"
_SECONDS = rf"(?:retry[-_]?after|retry_?delay|resets_in_seconds){_IS}(\d{{1,9}}(?:\.\d+)?)s?(?![\w-])"
_HTTP_DATE = rf"retry-after{_IS}(\w{{3}}, [\w :]{{20}} GMT)"
_ISO_DATE = rf"{_LEAD}[ _]?(?:at|on)?{_IS}(\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]* ?(?:Z|UTC|[+-]\d\d:?\d\d))"
#: Z.ai names no zone, and means Beijing's.
_BEIJING_DATE = r"limit will reset at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)"
_DURATION = rf"{_LEAD} (?:in|after) ~?((?:{_SPAN}(?:,? and |,? )?)+)"
_CLOCK = (
    rf"{_LEAD} (?:at |on )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})\w* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)\b"
    r"(?: \(?(?P<zone>(?<=\()[\w/+-]+|(?-i:[A-Z]{3,4})\b))?"
)


def zone_of(tz: str | None) -> tzinfo:
    """The zone of a process whose `TZ` variable is `tz`. As for the C library, nonsense means UTC."""
    name = "/etc/localtime" if tz is None else tz.removeprefix(":")
    with suppress(OSError, KeyError, ValueError):
        return ZoneInfo.from_file(BytesIO(Path(name).read_bytes())) if name[:1] == "/" else ZoneInfo(name)
    with suppress(ValueError):  # A rule such as `JST-9`, with which a zone's file may end.
        return ZoneInfo.from_file(BytesIO(_EMPTY_ZONE_FILE + f"\n{name}\n".encode()))
    return UTC


def reset_time(text: str, at: datetime) -> datetime | None:
    """The reset that `text`, printed at the time `at`, states. `None` unless it is plain and plausible."""
    try:
        reset = _stated(text, at)
        return reset.astimezone(UTC) if reset and at < reset <= at + FURTHEST else None
    except (ValueError, OverflowError, KeyError, OSError):  # No such date, or no such time zone.
        return None


def _stated(text: str, at: datetime) -> datetime | None:
    def find(pattern: str) -> re.Match[str] | None:
        return re.search(pattern, text, re.IGNORECASE)

    if found := find(_EPOCH):
        return datetime.fromtimestamp(int(found[1]), UTC)
    if found := find(_SECONDS):
        return at + timedelta(seconds=float(found[1]))
    if found := find(_HTTP_DATE):
        return parsedate_to_datetime(found[1]).replace(tzinfo=UTC)
    if found := find(_ISO_DATE):
        return datetime.fromisoformat(found[1].upper().replace("UTC", "Z")).astimezone(UTC)
    if found := find(_BEIJING_DATE):
        return datetime.fromisoformat(f"{found[1]}+08:00")
    if found := find(_DURATION):
        return at + _duration(found[1].lower())
    if found := find(_CLOCK):
        return _next_on_the_clock(found, at)
    return None


def _duration(text: str) -> timedelta:
    seconds = 0.0
    for amount, unit in re.findall(_SPAN, text):
        seconds += float(amount) * _UNIT_SECONDS.get(unit[:3], _UNIT_SECONDS[unit[0]])
    return timedelta(seconds=seconds)


def _next_on_the_clock(found: re.Match[str], at: datetime) -> datetime:
    # A CLI that names no zone prints its own time. Naive times keep the hour across DST.
    zone = ZoneInfo(found["zone"]) if found["zone"] else at.tzinfo
    now = at.astimezone(zone).replace(tzinfo=None)
    hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "pm" else 0)
    reset = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        reset = reset.replace(year=now.year + (month < now.month), month=month, day=int(found["day"]))
    else:
        earliest = now - LATE
        reset = earliest + (reset - earliest) % timedelta(days=1)
    if reset <= now < reset + timedelta(minutes=1):
        reset += timedelta(minutes=1)  # Its seconds were dropped: it means this minute.
    return reset.replace(tzinfo=zone).astimezone(UTC)
