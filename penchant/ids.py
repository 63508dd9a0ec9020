"""What an id may be, whichever way it arrives."""

import re
from decimal import Decimal
from numbers import Integral, Real

MAX_ID_LENGTH = 256
# A character class that Python, RE2 and Rust read alike.
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f"

_FORBIDDEN = re.compile(rf"[{CONTROL_CHARACTERS}\ud800-\udfff]")


def check_id(value: object) -> str:
    """Return `value` as an id, or raise a ValueError that says why it is none. The integer 7 is "7"."""
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("an id must be text or a whole number")
    if not 1 <= len(value) <= MAX_ID_LENGTH:
        raise ValueError(f"an id must have 1 to {MAX_ID_LENGTH} characters, not {len(value)}")
    if found := _FORBIDDEN.search(value):
        raise ValueError(f"an id must not hold a control character or half of a pair (U+{ord(found[0]):04X})")
    return value


def text_of(value: object) -> str:
    """Return a single value from a data frame or a query as text. 7.0 is "7", and None and NaN are empty."""
    if isinstance(value, Real | Decimal) and not isinstance(value, Integral) and float(value).is_integer():
        return str(int(value))  # type: ignore[arg-type]
    if isinstance(value, bytes):
        return value.hex()
    return "" if value is None or value != value else str(value)
