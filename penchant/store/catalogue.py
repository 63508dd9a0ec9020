"""Reading and editing what is known about items."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from sqlalchemy import select

from penchant.arrays import Keys, Mask, Times
from penchant.errors import PenchantError
from penchant.items import MAX_ATTRIBUTES, Edit, Item
from penchant.store import tables
from penchant.store.database import Change, Store
from penchant.store.dialects import among, fetch, gather, upsert
from penchant.store.id_allocator import IdAllocator, stamps

_NAMES = (
    "key",
    "id",
    "title",
    "categories",
    "group_name",
    "hidden",
    "attributes",
    "added_at",
    "catalogued_at",
)
ITEM_COLUMNS = [tables.items.c[name] for name in _NAMES]
_BY_KEY = select(gather(*ITEM_COLUMNS)).where(among(tables.items.c.key, "keys"))


class TooManyAttributes(PenchantError):
    """Edits have added up to more attributes than an item may have."""


class ItemColumns(NamedTuple):
    """Many items' values of ITEM_COLUMNS and `erased_hash`. An erased or dormant item has no id."""

    keys: Keys
    ids: Sequence[str | None]
    titles: Sequence[str | None]
    categories: Sequence[str | None]  # JSON
    groups: Sequence[str | None]
    hidden: Mask
    attributes: Sequence[str | None]  # JSON
    added_at: Times
    catalogued_at: Times  # -1 for none
    erased_hashes: list[str]  # of those that have one

    @classmethod
    def of(cls, rows: list[Any]) -> Self:
        """Take at least one row, and put them in the order of their keys."""
        rows.sort()
        keys, ids, titles, categories, groups, hidden, attributes, added_at, catalogued_at, hashes = zip(
            *rows, strict=True
        )
        share = dict[Any, Any]().setdefault
        return cls(
            np.array(keys, np.int32),
            ids,
            titles,
            list(map(share, categories, categories)),
            list(map(share, groups, groups)),
            np.array(hidden, np.bool_),
            list(map(share, attributes, attributes)),
            np.array(added_at, np.int64),
            np.nan_to_num(np.array(catalogued_at, np.float64), nan=-1).astype(np.int64),
            list(filter(None, hashes)),
        )


def edit(store: Store, edits: Sequence[Edit]) -> list[Item]:
    """Apply all the edits in order, or none. Return each item as its edit left it."""
    with store.change() as change:
        return edit_within(change, IdAllocator(change, tables.items, {edit.id for edit in edits}), edits)


def edit_within(change: Change, allocator: IdAllocator, edits: Sequence[Edit]) -> list[Item]:
    stored = stored_rows(change, allocator)
    items: dict[int, Item] = {}
    results = []
    for edit in edits:
        key = allocator.keys[edit.id] if edit.id in allocator.keys else allocator.touch(edit.id)
        blank = key, edit.id, None, None, None, False, None, change.now, None
        items[key] = applied(edit, items.get(key) or to_item(stored.get(key, blank)), change.now)
        results.append(items[key])
    allocator.save()
    save_rows(change, [row for key, item in items.items() if (row := to_row(item)) != stored.get(key)])
    return results


def applied(edit: Edit, item: Item, now: int) -> Item:
    if len((item := edit.apply(item, now)).attributes) > MAX_ATTRIBUTES:
        raise TooManyAttributes(f"The item {edit.id!r} would have more than {MAX_ATTRIBUTES} attributes.")
    return item


def stored_rows(change: Change, allocator: IdAllocator) -> dict[int, list[Any]]:
    return {row[0]: row for row in fetch(change.connection, _BY_KEY, keys=allocator.keys.values())}


def save_rows(change: Change, rows: Sequence[list[Any]]) -> None:
    upsert(change.connection, tables.items, _NAMES, rows, **stamps(change, tables.items))


def edited_since(change: Change, revision: int) -> set[int]:
    """Return the keys of the items that were added, edited or erased after a revision."""
    items = tables.items.c
    query = select(gather(items.key)).where(items.revision > revision, items.edit_revision > revision)
    return {key for (key,) in fetch(change.connection, query)}


def to_item(row: Sequence[Any]) -> Item:
    """Make an Item from the values of ITEM_COLUMNS."""
    key, id, title, categories, group, hidden, attributes, *times = row
    categories = orjson.loads(categories) if categories else []
    attributes = orjson.loads(attributes) if attributes else {}
    return Item(key, id, title, categories, group, bool(hidden), attributes, *times)


def to_row(item: Item) -> list[Any]:
    """To see if an item has changed, compare rows: Python holds True equal to 1, and JSON does not."""
    key, id, title, categories, group, hidden, attributes, *times = item
    return [key, id, title, _to_json(categories), group, hidden, _to_json(attributes), *times]


def _to_json(value: object) -> str | None:
    return orjson.dumps(value).decode() if value else None
