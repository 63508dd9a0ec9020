"""Reading the latest events of a few items, for the trends."""

from collections.abc import Collection

import numpy as np
import orjson
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Table,
    bindparam,
    func,
    literal_column,
    null,
    select,
)

from penchant.model.trends import EVENTS_AN_ITEM, DatedEvents
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.dialects import each_number, fetch, gather

_ITEM = each_number("items")
_AFTER, _REVISION = (bindparam(name, type_=BigInteger) for name in ("after", "revision"))


def latest_events(store: Store, revision: int, items: Collection[int], after: int) -> DatedEvents:
    """Return those among each item's latest events that are dated after a time, and written after a revision.

    Dismissals are left out, and so is a seen event whose pair has a rating.
    """
    rows = []
    if items:
        with store.connect() as connection:
            found = fetch(connection, _LATEST, items=items, after=after, revision=revision)
        for _, *texts in found:
            own = [row for text in texts for row in orjson.loads(text or "[]")]
            rows += sorted(own, reverse=True)[:EVENTS_AN_ITEM] if len(own) > EVENTS_AN_ITEM else own
    times, users, keys, values = np.array(rows, np.float64).reshape(-1, 4).T
    return DatedEvents.of(keys, users, values, times)


def _latest(table: Table, time: Column[int]) -> ColumnElement[str]:
    # The planner matches an index on an expression only to one that is spelled out.
    dated: ColumnElement[int] = func.coalesce(time, literal_column("0"))
    rows = select(table, dated.label("time")).where(table.c.item_key == _ITEM, dated > _AFTER)
    latest = (
        rows.order_by(dated.desc(), table.c.user_key.desc())
        .limit(EVENTS_AN_ITEM)
        .correlate_except(table)
        .subquery()
        .c
    )
    counts, ratings = [latest.revision > _REVISION], tables.ratings.c
    if table is tables.seen:
        # Given NOT EXISTS, PostgreSQL may scan all the ratings for each item.
        rating = select(ratings.rating).where(
            ratings.user_key == latest.user_key, ratings.item_key == latest.item_key
        )
        counts += [~latest.dismissed, rating.scalar_subquery().is_(None)]
    columns = latest.time, latest.user_key, latest.item_key, latest.get("rating", null())
    # Joining nothing to an item's rows makes them text in both dialects.
    return select(gather(*columns)).where(*counts).scalar_subquery().concat("")


_LATEST = select(
    gather(
        _ITEM, _latest(tables.ratings, tables.ratings.c.rated_at), _latest(tables.seen, tables.seen.c.seen_at)
    )
)
