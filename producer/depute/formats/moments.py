"""A moment as people write it. One without a zone is in this process's."""

from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from depute.formats.units import MAX_SECONDS, parse_seconds

_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p")


def parse_moment(value: object, now: datetime | None = None) -> datetime:
    """Read `"23:00"` or `"11pm"` (the next one), `"+2h"`, or an ISO date and time."""
    text, now = str(value).strip()[:64], now or datetime.now(UTC)
    with suppress(ValueError, OverflowError, OSError):
        moment = _read(text, now).astimezone(UTC)
        if abs(moment - now) <= timedelta(seconds=MAX_SECONDS):
            return moment
    raise ValueError(f'{text!r} is not a time; write it as "23:00", "11pm", "+2h" or "2030-01-31 23:00"')


def _read(text: str, now: datetime) -> datetime:
    if text.startswith("+"):
        return now + timedelta(seconds=parse_seconds(text[1:]))
    if "-" not in text:
        for clock_format in _CLOCK_FORMATS:
            with suppress(ValueError):
                return _next(datetime.strptime(text.replace(" ", ""), clock_format).time(), now)  # noqa: DTZ007
    return datetime.fromisoformat(text.upper())


def _next(clock: time, now: datetime) -> datetime:
    """The zone is looked up for each day by itself, since the clocks may change tonight."""
    today = now.astimezone().date()
    moment = datetime.combine(today, clock).astimezone()
    return moment if moment > now else datetime.combine(today + timedelta(days=1), clock).astimezone()


Moment = Annotated[datetime, BeforeValidator(parse_moment), WithJsonSchema({"type": "string"})]
