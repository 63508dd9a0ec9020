"""What an item's attribute may hold, whichever way it arrives."""

from penchant.items import MAX_ATTRIBUTE_LENGTH


def check_attribute(value: object) -> object:
    """Return the value, or raise a ValueError that says what is wrong with it. None removes an attribute."""
    values = value if isinstance(value, list) else [] if value is None else [value]
    for one in values:
        if not isinstance(one, str | int | float):
            raise ValueError("an attribute must be text, a number, true, false, or a flat array of these")
        if not (isinstance(one, str) or abs(one) < 2**63):
            raise ValueError("an attribute's number must be finite and below 2^63")
    if len(",".join(map(str, values))) > MAX_ATTRIBUTE_LENGTH:
        raise ValueError(f"an attribute must have at most {MAX_ATTRIBUTE_LENGTH:,} characters")
    return value
