"""Counts that read whole tables: totals, and the ratings over time, the scale and the items."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from penchant.scale import Scale
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.dialects import fetch, gather

_DAY_MILLISECONDS = 86_400_000
_MOST_BINS = 20
_ratings = tables.ratings.c


@dataclass(frozen=True, slots=True)
class Totals:
    users: int
    items: int
    ratings: int
    seen: int


@dataclass(frozen=True, slots=True)
class Distributions:
    """Each maps a value to how often it occurs, in ascending order of the values."""

    days: dict[int, int]  # since 1970, of the ratings that have a time
    ratings: dict[float, int]  # rounded to a step that suits the scale
    ratings_an_item: dict[int, int]


def count_totals(store: Store) -> Totals:
    """Count the rows of the large tables, which takes time in proportion to them."""
    counts = [select(func.count(table.c.id)) for table in (tables.users, tables.items)]
    counts += [select(func.count()).select_from(table) for table in (tables.ratings, tables.seen)]
    with store.patient().connect() as connection:
        return Totals(*connection.execute(select(*(count.scalar_subquery() for count in counts))).one())


def count_distributions(store: Store) -> Distributions:
    """Read every rating, and the index by item."""
    step = _step(store.state().scale)
    per_item = select(_ratings.item_key, func.count().label("ratings")).group_by(_ratings.item_key).subquery()
    with store.patient().read() as connection:
        both = _frequencies(
            connection, _ratings.rated_at // _DAY_MILLISECONDS, func.round(_ratings.rating / step)
        )
        ratings_an_item = dict(sorted(map(tuple, _frequencies(connection, per_item.c.ratings))))
    days, ratings = Counter[int](), Counter[float]()
    for day, steps, count in both:
        ratings[round(steps * step, 10)] += count
        if day is not None:
            days[day] += count
    return Distributions(dict(sorted(days.items())), dict(sorted(ratings.items())), ratings_an_item)


def _frequencies(connection: Connection, *expressions: ColumnElement[Any]) -> list[list[Any]]:
    """Return each combination of values that occurs, followed by how often."""
    values = [expression.label(f"value_{n}") for n, expression in enumerate(expressions)]
    counted = select(*values, func.count().label("times")).group_by(*values).subquery()
    return fetch(connection, select(gather(*counted.c)))


def _step(scale: Scale) -> float:
    least = scale.span / _MOST_BINS
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2.5, 5, 10) if power * factor >= least)
