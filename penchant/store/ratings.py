"""Reading the ratings of a few users or items."""

import sys
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Integer,
    Select,
    Text,
    bindparam,
    case,
    cast,
    func,
    literal,
    literal_column,
    select,
    tuple_,
    union_all,
)

from penchant.arrays import Floats, Keys
from penchant.interactions import History, Kind
from penchant.model.query import OverBudget
from penchant.recommender.new_items import RATINGS_A_NEW_ITEM
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.dialects import among, each_number, fetch, gather
from penchant.times import UNDATED

_ratings, _seen = tables.ratings.c, tables.seen.c
# The planner matches an index on an expression only to one that is spelled out.
_ZERO: ColumnElement[int] = literal_column("0")
KIND_OF_SEEN = case((_seen.dismissed, Kind.DISMISSAL.value), else_=Kind.SEEN.value)
_EVENTS = (
    union_all(
        select(
            _ratings.user_key,
            literal(Kind.RATING.value).label("kind"),
            _ratings.item_key,
            _ratings.rating,
            _ratings.rated_at,
        ).where(among(_ratings.user_key, "users")),
        select(_seen.user_key, KIND_OF_SEEN, _seen.item_key, literal(0), _seen.seen_at).where(
            among(_seen.user_key, "users")
        ),
    )
    .limit(bindparam("limit", type_=BigInteger))
    .subquery()
)
# A run is one user's events of one kind.
_RUN = len(Kind) * cast(_EVENTS.c.user_key, BigInteger) + _EVENTS.c.kind
_EVENT_COUNT = select(func.count()).select_from(_EVENTS)
_HISTORIES = _EVENT_COUNT.add_columns(
    *(
        func.aggregate_strings(cast(one, Text), ",")
        for one in (_RUN, _EVENTS.c.item_key, _EVENTS.c.rating, func.coalesce(_EVENTS.c.rated_at, -1))
    )
)
_ITEM = each_number("items")
_FIRST_RATERS = (
    select(_ratings.item_key, _ratings.user_key, _ratings.rating)
    .where(_ratings.item_key == _ITEM)
    .order_by(func.coalesce(_ratings.rated_at, _ZERO), _ratings.user_key)
    .limit(RATINGS_A_NEW_ITEM)
    .correlate_except(tables.ratings)
    .subquery()
)
# Joining nothing to an item's rows makes them text in both dialects.
_OF_NEW_ITEMS = select(gather(_ITEM, select(gather(*_FIRST_RATERS.c)).scalar_subquery().concat("")))


class Entry(NamedTuple):
    """One line of a page: the pair's other member, its rating (or whether it was dismissed) and its time."""

    key: int
    id: str
    value: float
    at: int | None

    @property
    def cursor(self) -> tuple[int, int]:
        """What to pass as `after` for the page that follows this line."""
        return self.at or 0, self.key


def histories(store: Store, users: Collection[int], budget: int = sys.maxsize) -> dict[int, History]:
    """Return each user's history. The budget is in rows, for all of them."""
    with store.connect() as connection:
        count, *texts = connection.execute(_HISTORIES, _first_events(users, budget)).one()
    if count > budget:
        raise OverBudget
    # A flat list of numbers holds the GIL for a tenth as long as a list of rows.
    runs, keys, values, times = (np.array(orjson.loads(f"[{text or ''}]"), np.float64) for text in texts)
    values[runs % len(Kind) != Kind.RATING], times[times < 0] = np.nan, UNDATED
    order = np.lexsort((keys, runs))
    items, values, times = keys[order].astype(np.int32), values[order], times[order].astype(np.int64)
    wanted = np.add.outer(len(Kind) * np.fromiter(users, np.int64), [0, Kind.DISMISSAL, len(Kind)])
    return {
        user: History.of(items[start:end], values[start:end], times[start:end], items[end:last])
        for user, (start, end, last) in zip(users, runs[order].searchsorted(wanted).tolist(), strict=True)
    }


def ratings_of_items(store: Store, items: Collection[int]) -> tuple[Keys, Keys, Floats]:
    """Return the items, users and values of these items' ratings, ordered by item and then by user.

    This serves items that are newer than a model, and takes the earliest RATINGS_A_NEW_ITEM of each.
    """
    with store.connect() as connection:
        found = fetch(connection, _OF_NEW_ITEMS, items=items)
    rows = _sorted_columns([row for _, text in found for row in orjson.loads(text or "[]")], 3)
    return rows[0].astype(np.int32), rows[1].astype(np.int32), rows[2].astype(np.float32)


def user_ratings(
    store: Store, user: int, after: tuple[int, int] | None, limit: int, budget: int = sys.maxsize
) -> list[Entry]:
    """Return a page of the user's ratings, newest first. It reads them all, if the budget allows."""
    _require_at_most(store, user, budget)
    return _page(store, _RATED_BY, user, after, limit)


def user_seen(
    store: Store, user: int, after: tuple[int, int] | None, limit: int, budget: int = sys.maxsize
) -> list[Entry]:
    _require_at_most(store, user, budget)
    return _page(store, _SEEN_BY, user, after, limit)


def item_ratings(
    store: Store, item: int, after: tuple[int, int] | None, limit: int, budget: int = sys.maxsize
) -> list[Entry]:
    if limit > budget:
        raise OverBudget
    return _page(store, _RATERS_OF, item, after, limit)


def _first_events(users: Collection[int], budget: int) -> dict[str, object]:
    return {"users": users, "limit": min(budget + 1, sys.maxsize)}


def _require_at_most(store: Store, user: int, budget: int) -> None:
    if budget < sys.maxsize:
        with store.connect() as connection:
            if connection.execute(_EVENT_COUNT, _first_events([user], budget)).scalar_one() > budget:
                raise OverBudget


def _sorted_columns(rows: list[list[Any]], width: int) -> NDArray[np.float64]:
    rows.sort()
    return np.array(rows, np.float64).reshape(-1, width).T


def _page(
    store: Store, query: Select[str], owner: int, after: tuple[int, int] | None, limit: int
) -> list[Entry]:
    time, key = after or (2**62, 0)
    with store.connect() as connection:
        rows = fetch(connection, query, owner=owner, after_time=time, after_key=key, limit=limit)
    rows.sort(reverse=True)
    return [Entry(*row[1:]) for row in rows]


def _page_query(
    chosen: ColumnElement[bool], key: Column[int], value: Column[Any], time: Column[int]
) -> Select[str]:
    age = func.coalesce(time, _ZERO)
    after_time, after_key = (bindparam(name, type_=BigInteger) for name in ("after_time", "after_key"))
    # SQLite seeks in an index on an expression by the first condition, and not by the second.
    is_after = age <= after_time, tuple_(age, key) < tuple_(after_time, after_key)
    rows = select(age.label("age"), key, value, time).where(chosen, *is_after)
    page = rows.order_by(age.desc(), key.desc()).limit(bindparam("limit")).subquery().c
    id_table = tables.users if key is _ratings.user_key else tables.items
    id = select(id_table.c.id).where(id_table.c.key == page[1]).scalar_subquery()
    return select(gather(page[0], page[1], id, page[2], page[3]))


_OWNER = bindparam("owner", type_=Integer)
_RATED_BY = _page_query(_ratings.user_key == _OWNER, _ratings.item_key, _ratings.rating, _ratings.rated_at)
_SEEN_BY = _page_query(_seen.user_key == _OWNER, _seen.item_key, _seen.dismissed, _seen.seen_at)
_RATERS_OF = _page_query(_ratings.item_key == _OWNER, _ratings.user_key, _ratings.rating, _ratings.rated_at)
