"""The values that requests share."""

import math
from datetime import UTC, datetime
from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from penchant import ids

# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11
_ID_SCHEMA = {
    "type": "string",
    "minLength": 1,
    "maxLength": ids.MAX_ID_LENGTH,
    "pattern": f"^[^{ids.CONTROL_CHARACTERS}]+$",
}


class Closed(BaseModel):
    """A mistyped name is refused, because ignoring it would drop a date or a filter in silence."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def _milliseconds(value: object) -> int:
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise ValueError("should be a time in ISO 8601, as in 2024-05-31T18:30:00Z") from None
        value = 1000 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    elif isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        raise ValueError("should be a time in ISO 8601, or seconds or milliseconds since 1970")
    elif value < _MILLISECONDS_FROM:
        value *= 1000
    if value < 0:
        raise ValueError("lies before 1970")
    if value > ids.latest_allowed_time():
        raise ValueError("lies more than a day in the future")
    return math.floor(value + 0.5)


# Schemas show only the text form of ids and times, since a choice of types makes generated clients awkward.
Id: TypeAlias = Annotated[str, PlainValidator(ids.check_id), WithJsonSchema(_ID_SCHEMA)]
Stars: TypeAlias = Annotated[float, Field(allow_inf_nan=False, description="On the installation's scale.")]
Time: TypeAlias = Annotated[
    int,
    PlainValidator(_milliseconds),
    WithJsonSchema(
        {
            "type": "string",
            "format": "date-time",
            "description": "ISO 8601 (UTC without a zone), or a number of epoch seconds or milliseconds.",
        }
    ),
]
