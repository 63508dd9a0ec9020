"""What a time means, whichever way it arrives. It is stored as milliseconds since 1970 in UTC."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import overload

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
# Stands for a missing time where times are compared. It is earlier than any, and JSON holds it exactly.
UNDATED = -(2**52)
# A local time that was sent as UTC is up to 14 hours ahead. More than a day is a mistake of unit or year.
_MAX_MILLISECONDS_AHEAD = DAY

# A number's size tells what it counts. `files.times` builds its SQL from the same ranges.
# Digits that spell a date, such as 20240531, perhaps followed by minutes or seconds. These come first.
DIGIT_DATES = (19e6, 21e6), (19e10, 21e10), (19e12, 21e12)
DIGIT_FORMAT = "%Y%m%d%H%M%S"
# A spreadsheet's days, and how many of them passed before 1970.
SERIAL_DAYS, EPOCH_SERIAL = (2e4, 8e4), 25569
# Seconds to nanoseconds since 1970, from 1973 on: each range, and its units in a second.
EPOCH_UNITS = (1e8, 1e11, 1.0), (1e11, 1e14, 1e3), (1e14, 1e17, 1e6), (1e17, 1e20, 1e9)

_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?")
_EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> int:
    return time.time_ns() // 1_000_000


def latest_allowed_time() -> int:
    return now() + _MAX_MILLISECONDS_AHEAD


@overload
def moment(milliseconds: int) -> datetime: ...
@overload
def moment(milliseconds: None) -> None: ...
def moment(milliseconds: int | None) -> datetime | None:
    return None if milliseconds is None else _EPOCH + timedelta(milliseconds=milliseconds)


def check_time(value: object) -> int:
    """Return ISO 8601 text or a number as milliseconds, or raise a ValueError that says why it is no time."""
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        try:
            milliseconds = _since_epoch(datetime.fromisoformat(value))
        except ValueError:
            raise ValueError("should be a time in ISO 8601, as in 2024-05-31T18:30:00Z") from None
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        milliseconds = _from_number(float(str(value)))
    else:
        raise ValueError("should be a time in ISO 8601, or seconds or milliseconds since 1970")
    if milliseconds < 0:
        raise ValueError("lies before 1970")
    if milliseconds > latest_allowed_time():
        raise ValueError("lies more than a day in the future")
    return math.floor(milliseconds + 0.5)


def _from_number(number: float) -> float:
    if any(low <= number < high for low, high in DIGIT_DATES) and number.is_integer():
        with suppress(ValueError):
            return _since_epoch(datetime.strptime(f"{number:.0f}".ljust(14, "0"), DIGIT_FORMAT))
    if SERIAL_DAYS[0] <= number < SERIAL_DAYS[1]:
        return 1000 * math.floor((number - EPOCH_SERIAL) * 86400 + 0.5)
    for low, _, units in reversed(EPOCH_UNITS):
        if number >= low:
            return number * 1000 / units
    raise ValueError("is too small for seconds since 1970, and spells no date. Write it in ISO 8601")


def _since_epoch(when: datetime) -> float:
    return (when.replace(tzinfo=when.tzinfo or UTC) - _EPOCH) / timedelta(milliseconds=1)
