"""Reading and editing what is known about items."""

from collections.abc import Sequence
from typing import Any

import orjson
from sqlalchemy import select

from penchant.errors import PenchantError
from penchant.items import MAX_ATTRIBUTES, Edit, Item
from penchant.store import tables
from penchant.store.database import Change, Store
from penchant.store.roster import Roster
from penchant.store.sets import among, fetch, gather, upsert

_NAMES = ("key", "id", "title", "categories", "group_name", "hidden", "attributes", "added_at")
ITEM_COLUMNS = [tables.items.c[name] for name in (*_NAMES, "erased_hash")]
_BY_KEY = select(gather(*ITEM_COLUMNS)).where(among(tables.items.c.key, "keys"))


class TooManyAttributes(PenchantError):
    """Edits have added up to more attributes than an item may have."""


def edit(store: Store, edits: Sequence[Edit]) -> list[Item]:
    """Apply all the edits in order, or none. Return each item as its edit left it."""
    with store.change() as change:
        return edit_within(change, edits)


def edit_within(change: Change, edits: Sequence[Edit]) -> list[Item]:
    roster = Roster(change, tables.items, {edit.id for edit in edits})
    stored = stored_items(change, roster)
    items = dict(stored)
    results = []
    for edit in edits:
        key = roster.keys[edit.id] if edit.id in roster.keys else roster.touch(edit.id)
        item = edit.apply(items.get(key) or Item(key, edit.id, None, [], None, False, {}, change.now))
        if len(item.attributes) > MAX_ATTRIBUTES:
            raise TooManyAttributes(f"The item {edit.id!r} would have more than {MAX_ATTRIBUTES} attributes.")
        items[key] = item
        results.append(item)
    roster.save()
    # Rows are compared, since Python holds True equal to 1 and JSON does not.
    unchanged = set(map(to_row, stored.values()))
    rows = [row for row in map(to_row, items.values()) if row not in unchanged]
    stamped = [(*row, change.revision, change.revision) for row in rows]
    upsert(change.connection, tables.items, [*_NAMES, "revision", "edit_revision"], stamped)
    return results


def stored_items(change: Change, roster: Roster) -> dict[int, Item]:
    return {row[0]: to_item(row) for row in fetch(change.connection, _BY_KEY, keys=roster.keys.values())}


def to_item(row: Sequence[Any]) -> Item:
    """Make an Item from the values of ITEM_COLUMNS."""
    key, id, title, categories, group, hidden, attributes, added_at, erased_hash = row
    categories = orjson.loads(categories) if categories else []
    attributes = orjson.loads(attributes) if attributes else {}
    return Item(key, id, title, categories, group, bool(hidden), attributes, added_at, erased_hash)


def to_row(item: Item) -> tuple[object, ...]:
    categories, attributes = _to_json(item.categories), _to_json(item.attributes)
    return item.key, item.id, item.title, categories, item.group, item.hidden, attributes, item.added_at


def _to_json(value: object) -> str | None:
    return orjson.dumps(value).decode() if value else None
