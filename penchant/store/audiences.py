"""How many people rated or saw each item: in all, and day by day. A dismissal does not count."""

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    Select,
    Table,
    Text,
    bindparam,
    case,
    cast,
    func,
    literal,
    select,
    union,
    union_all,
)

from penchant.arrays import Keys
from penchant.model.item_graph import MIN_SUPPORT
from penchant.recommender.daily_counts import DayCounts
from penchant.recommender.public import Audiences
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.dialects import each_number, fetch, gather
from penchant.times import DAY

_ITEMS_A_QUERY = 5_000
_ratings, _seen = tables.ratings.c, tables.seen.c


def audiences(store: Store, items: Keys) -> Audiences:
    items = np.sort(items)
    raters, people = np.full((2, len(items)), MIN_SUPPORT, np.uint8)
    for start in range(0, len(items), _ITEMS_A_QUERY):
        with store.connect() as connection:
            rows = fetch(connection, _WITH_FEW_RATERS, items=items[start : start + _ITEMS_A_QUERY].tolist())
        if rows:
            keys, rated, reached = np.array(rows, np.int32).T
            at = items.searchsorted(keys)
            raters[at], people[at] = rated, reached.clip(rated, MIN_SUPPORT)
    return Audiences(items, raters, people)


def daily_counts(store: Store, now: int, days: int, least_rating: float) -> dict[int, DayCounts]:
    """Count ratings and seen events by day, latest first. Day 0 ends now.

    A pair with a lower rating than the least does not count. This reads them all: keep the answer.
    """
    with store.patient().connect() as connection:
        rows = connection.execute(_BY_DAY, {"now": now, "since": now - days * DAY, "least": least_rating})
        return {
            day: DayCounts(np.fromstring(items, np.int32, sep=","), _counts_in(events), _counts_in(people))
            for day, items, events, people in rows
        }


def _counts_in(text: str) -> np.ndarray:
    counts = np.fromstring(text, np.int64, sep=",")
    # There is room to add a few.
    return counts.astype(np.min_scalar_type(counts.max() + MIN_SUPPORT))


_ITEM = each_number("items")


def _first_people(table: Table, *conditions: ColumnElement[bool]) -> Select[int]:
    # Given an equality, PostgreSQL expects a scan of the table to meet the item soon, and it may never.
    rows = select(table.c.user_key).where(table.c.item_key.between(_ITEM, _ITEM), *conditions)
    return rows.order_by(table.c.item_key).limit(MIN_SUPPORT).correlate_except(table)


def _count(*parts: Select[int]) -> ColumnElement[int]:
    rows = union(*(select(part.subquery()) for part in parts)).subquery()
    return select(func.count()).select_from(rows).scalar_subquery()


_RATERS, _VIEWERS = _first_people(tables.ratings), _first_people(tables.seen, ~_seen.dismissed)
# A union is costly, and without a viewer the raters are all there are.
_WITH_VIEWERS = case((_VIEWERS.exists(), _count(_RATERS, _VIEWERS)), else_=0)
_WITH_FEW_RATERS = select(gather(_ITEM, _count(_RATERS), _WITH_VIEWERS)).where(
    _RATERS.offset(MIN_SUPPORT - 1).limit(1).scalar_subquery().is_(None)
)

_NOW, _SINCE = (bindparam(name, type_=BigInteger) for name in ("now", "since"))


def _cells(
    item: ColumnElement[int], time: ColumnElement[int], events: int, people: ColumnElement[int]
) -> Select[int, int, int, int]:
    day = case((time >= _NOW, 0), else_=(_NOW - 1 - time) // DAY)
    counts = literal(events).label("events"), people.label("people")
    return select(day.label("day"), item.label("item"), *counts).where(time >= _SINCE)


_EARLIER = case((_ratings.rated_at < _seen.seen_at, _ratings.rated_at), else_=_seen.seen_at)
_IS_ONE_PAIR = (_ratings.user_key == _seen.user_key) & (_ratings.item_key == _seen.item_key)
_IS_NO_DISLIKE, _IS_UNRATED = _ratings.rating >= bindparam("least", type_=Double), _ratings.rating.is_(None)
# Anybody may see the counts of people, so raters are left out, whatever their stars, while an item has few.
_OTHERS = tables.ratings.alias("others").c
_WELL_RATED = select(
    select(_OTHERS.item_key).group_by(_OTHERS.item_key).having(func.count() >= MIN_SUPPORT).cte()
)
_SHOWS = case((_IS_UNRATED | _ratings.item_key.in_(_WELL_RATED), 1), else_=0)
_CELLS = union_all(
    _cells(_ratings.item_key, _ratings.rated_at, 1, _SHOWS).where(_IS_NO_DISLIKE),
    _cells(_seen.item_key, _seen.seen_at, 1, _SHOWS)
    .select_from(tables.seen.outerjoin(tables.ratings, _IS_ONE_PAIR))
    .where(~_seen.dismissed, _IS_UNRATED | _IS_NO_DISLIKE),
    _cells(_seen.item_key, _EARLIER, 0, -_SHOWS).where(
        ~_seen.dismissed, _seen.seen_at >= _SINCE, _ratings.rated_at >= _SINCE, _IS_ONE_PAIR, _IS_NO_DISLIKE
    ),
).subquery()
_DAY, *_SUMS = (
    select(_CELLS.c.day, _CELLS.c.item, func.sum(_CELLS.c.events), func.sum(_CELLS.c.people))
    .group_by(_CELLS.c.day, _CELLS.c.item)
    .subquery()
    .c
)
_BY_DAY = (
    select(_DAY, *(func.aggregate_strings(cast(one, Text), ",") for one in _SUMS))
    .group_by(_DAY)
    .order_by(_DAY)
)
