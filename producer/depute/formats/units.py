"""Durations and times as people write and read them."""

import math
import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, WithJsonSchema

from depute.causes import coded
from depute.errors import BadValue

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = (
    r"(\d+(?:\.\d+)?)\s*(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)"
)
MAX_SECONDS = 100 * 365 * 86400


def parse_seconds(value: object) -> float:
    """Read `90`, `"90"`, `"30m"` or `"1h 30min"`."""
    text = str(value).strip().lower()[:64]
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
        if re.fullmatch(rf"(?:{_PART}\s*)+", text):
            parts = re.findall(_PART, text)
            seconds = sum(float(n) * _UNIT_SECONDS[unit if unit == "ms" else unit[0]] for n, unit in parts)
    if not 0 <= seconds <= MAX_SECONDS:
        raise BadValue(
            f'{text!r} is not a duration; give seconds, or text such as "30m" or "1h30m"', code="not_duration"
        )
    return seconds


Seconds = Annotated[float, BeforeValidator(parse_seconds), WithJsonSchema({"type": ["number", "string"]})]


def written(seconds: float) -> str:
    """`90` is "1m30s". Unlike `spoken`, it rounds nothing away, and so suits a file of settings."""
    parts = []
    for unit in "dhm":
        amount, seconds = divmod(seconds, _UNIT_SECONDS[unit])
        parts += [f"{amount:.0f}{unit}"] if amount else []
    if seconds or not parts:
        parts.append(f"{seconds:f}".rstrip("0").rstrip(".") + "s")
    return "".join(parts)


_MS, _S = coded("ms", code="milliseconds"), coded("s", code="seconds")
_MIN, _H, _D = coded("min", code="minutes"), coded("h", code="hours"), coded("d", code="days")


def spoken(seconds: float) -> str:
    """`72` is "1 min 12 s"."""
    if 0 < seconds < 0.095:
        return _amount(f"{seconds * 1000:.0f}", _MS)
    if seconds < 9.95:
        return _amount(f"{seconds:.1f}".removesuffix(".0"), _S)
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, _D), (hours, _H), (minutes, _MIN), (rest, _S)]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    large, *small = [_amount(amount, unit) for amount, unit in parts[first : first + 2] if amount]
    return coded("{large} {small}", code="two_amounts", large=large, small=small[0]) if small else large


def _amount(number: object, unit: str) -> str:
    return coded("{number} {unit}", code="amount", number=number, unit=unit)


def time_of_day(moment: datetime) -> str:
    local = moment.astimezone()
    today = local.date() == datetime.now(UTC).astimezone().date()
    return f"{local:%H:%M:%S %Z}" if today else f"{local:%a %d %b %H:%M %Z}"


def roughly(seconds: float) -> str:
    """In its largest unit alone: `4000` is "1 h"."""
    return " ".join(spoken(max(round(seconds), 0)).split()[:2])


def abridged(number: int) -> str:
    """`1234567` is "1.2M"."""
    for unit, worth in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if number >= worth * 0.9995:
            return f"{number / worth:.{int(number < worth * 9.95)}f}{unit}"
    return str(number)
