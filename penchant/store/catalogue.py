"""Reading and editing what is known about items."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from penchant.errors import PenchantError
from penchant.items import MAX_ATTRIBUTES, Edit, Item, to_item, to_row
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
        before = to_item(stored[key]) if key in stored else Item.blank(key, edit.id, change.now)
        items[key] = applied(edit, items.get(key, before), change.now)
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
