"""Whole tables by id, streamed from one consistent view."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Select, select

from penchant.items import Item, to_item
from penchant.store import tables
from penchant.store.bulk.merging import Target
from penchant.store.catalogue import ITEM_COLUMNS
from penchant.store.database import Store


def all_pairs(store: Store, target: Target) -> Iterator[Sequence[Any]]:
    """Yield each row's user, item, value and time."""
    pairs, users, items = target.table, tables.users, tables.items
    # Outer joins keep SQLite to the table's own order, which needs no sorting.
    joined = pairs.outerjoin(users, users.c.key == pairs.c.user_key).outerjoin(
        items, items.c.key == pairs.c.item_key
    )
    columns = users.c.id, items.c.id, pairs.c[target.value], pairs.c[target.time]
    return _stream(store, select(*columns).select_from(joined).order_by(*pairs.primary_key))


def all_items(store: Store) -> Iterator[Item]:
    query = select(*ITEM_COLUMNS).where(tables.items.c.id.is_not(None)).order_by(tables.items.c.key)
    return map(to_item, _stream(store, query))


def _stream(store: Store, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[Any]]:
    with store.read() as connection, connection.execute(query.execution_options(yield_per=20_000)) as result:
        for rows in result.partitions():
            yield from rows
