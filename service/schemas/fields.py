"""The values that requests share."""

from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from penchant import ids
from penchant.times import check_time

_ID_SCHEMA = {
    "type": "string",
    "minLength": 1,
    "maxLength": ids.MAX_ID_LENGTH,
    "pattern": f"^[^{ids.CONTROL_CHARACTERS}]+$",
}


class RequestModel(BaseModel):
    """A mistyped name is refused, because ignoring it would drop a date or a filter in silence."""

    model_config = ConfigDict(extra="forbid", frozen=True)


# Schemas show only the text form of ids and times, since a choice of types makes generated clients awkward.
Id: TypeAlias = Annotated[str, PlainValidator(ids.check_id), WithJsonSchema(_ID_SCHEMA)]
RatingValue: TypeAlias = Annotated[
    float, Field(allow_inf_nan=False, description="On the installation's scale.")
]
Time: TypeAlias = Annotated[
    int,
    PlainValidator(check_time),
    WithJsonSchema(
        {
            "type": "string",
            "format": "date-time",
            "description": "ISO 8601 (UTC without a zone), or a number of epoch seconds or milliseconds.",
        }
    ),
]
