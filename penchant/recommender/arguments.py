"""The library's arguments, and the checks that turn them into what the Recommender works with."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache
from numbers import Number
from typing import Annotated, Any, SupportsIndex, TypeAlias
from uuid import UUID

import numpy as np
from pydantic import Field, PlainValidator, StrictBool, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from penchant.errors import PenchantError, refuse_unknown
from penchant.ids import check_id, text_of
from penchant.model.query import RankBy
from penchant.progress import ReportProgress
from penchant.recommender.catalogue.filters import Condition, Filter
from penchant.recommender.lists import ListOptions
from penchant.times import check_time

# An id is text, and the integer 7 is the id "7".
Id: TypeAlias = str | SupportsIndex | UUID
# The bytes that DuckDB does not show as they are.
_ESCAPED = re.compile(rb"""[^ -~]|['"\\]""")
_SINGLE_VALUES = Number, UUID, date


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def id_of(value: Any, name: str) -> str:
    try:
        return _id(value)
    except ValueError as error:
        raise PenchantError(f"The {name} {value!r:.60} is not usable: {error}.") from None


def ids_of(values: Any, name: str) -> list[str]:
    """A column repeats its ids, so each is checked once."""
    listed = _values_of(values)
    if not set(map(type, listed)) <= {str, int, float}:
        return [id_of(value, name) for value in listed]
    ids = {value: id_of(value, name) for value in dict.fromkeys(listed)}
    return list(map(ids.__getitem__, listed))


def _id(value: Any) -> str:
    """Give a value the text that it has in a frame."""
    if type(value) is str:
        return check_id(value)
    if is_many(value):
        raise ValueError("give one id here, not several")
    if isinstance(value, bytes):
        value = _ESCAPED.sub(lambda byte: rb"\x%02X" % byte[0][0], value).decode()
    elif isinstance(value, _SINGLE_VALUES) and not isinstance(value, bool) and value == value:
        value = text_of(value)
    return str(check_id(value))


def _values_of(values: Any) -> list[Any]:
    """Take one value or many. A column of pandas, Polars or Arrow gives plain values through NumPy."""
    if not is_many(values):
        return [values]
    return np.asarray(values, object).tolist() if hasattr(values, "__array__") else list(values)


def _time(value: object) -> int:
    """A datetime without a zone is in UTC."""
    if isinstance(value, date | np.datetime64):
        value = value.isoformat() if isinstance(value, date) else str(value)
    return check_time(value.item() if isinstance(value, np.number) else value)


def time_of(value: object) -> int | None:
    return None if value is None else checked(Time, value, "at")


Time: TypeAlias = Annotated[date | np.datetime64 | str | float | None, PlainValidator(_time)]
Ids: TypeAlias = Annotated[
    Id | Iterable[Id], PlainValidator(lambda given: tuple(map(_id, _values_of(given))))
]
Conditions: TypeAlias = Annotated[
    str | Iterable[str],
    PlainValidator(lambda given: tuple(Condition.parse(str(one)) for one in _values_of(given))),
]


class ListKeywords(TypedDict, total=False):
    """The options of every list, as the routes have them."""

    offset: Annotated[int, Field(ge=0)]
    category: Ids
    require_category: Ids
    exclude_category: Ids
    exclude: Ids
    where: Conditions
    one_per_group: bool
    diversity: Annotated[float, Field(ge=0, le=1)]
    at: Time


class PersonalKeywords(ListKeywords, total=False):
    rank_by: RankBy
    include_rated: bool
    explain: bool


def list_options(k: int, keywords: ListKeywords, allowed: type, item_count: int) -> ListOptions:
    """`allowed` is the type of the keywords. None stands for one that is not given."""
    refuse_unknown(keywords, allowed)
    given = checked(allowed, {name: value for name, value in keywords.items() if value is not None})
    parts = (given.pop(name, ()) for name in ("category", "require_category", "exclude_category", "where"))
    options = ListOptions(checked(Count, k, "k"), filter=Filter(*parts), **given)
    # A search takes memory for each place in the list, even if no item can fill it.
    return options._replace(k=min(options.k, item_count), offset=min(options.offset, item_count))


Count: TypeAlias = Annotated[int, Field(ge=1)]
Progress: TypeAlias = StrictBool | ReportProgress
Seed: TypeAlias = Annotated[int, Field(ge=0)]
_adapter = cache(TypeAdapter[Any])


def checked(kind: Any, value: object, name: str = "") -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise PenchantError(f"{name or first['loc'][0]}={first['input']!r:.60}: {cause}.") from None
