"""The shape of the stored ratings: over time, over the scale, and over the items."""

import math
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from penchant.scale import Scale
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.sets import fetch, gather

_DAY_MILLISECONDS = 86_400_000
_MOST_BINS = 20
_ratings = tables.ratings.c


@dataclass(frozen=True, slots=True)
class Distributions:
    """Each maps a value to how often it occurs, in ascending order of the values."""

    days: dict[int, int]  # since 1970, of the ratings that have a time
    ratings: dict[float, int]  # rounded to a step that suits the scale
    ratings_an_item: dict[int, int]


def count_distributions(store: Store) -> Distributions:
    """Read every rating, three times."""
    step = _step(store.state().scale)
    per_item = select(_ratings.item_key, func.count().label("ratings")).group_by(_ratings.item_key).subquery()
    with store.patient().read() as connection:
        steps = _frequencies(connection, func.round(_ratings.rating / step))
        return Distributions(
            days=_frequencies(connection, _ratings.rated_at // _DAY_MILLISECONDS),
            ratings={round(number * step, 10): count for number, count in steps.items()},
            ratings_an_item=_frequencies(connection, per_item.c.ratings),
        )


def _frequencies(connection: Connection, expression: ColumnElement[Any]) -> dict[Any, int]:
    value = expression.label("value")
    counted = select(value, func.count().label("times")).group_by(value).subquery()
    rows = fetch(connection, select(gather(*counted.c)))
    return dict(sorted((value, times) for value, times in rows if value is not None))


def _step(scale: Scale) -> float:
    least = scale.span / _MOST_BINS
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2.5, 5, 10) if power * factor >= least)
