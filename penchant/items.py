"""An entry of the catalogue: its limits, edits to it, and its form as a row."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
import orjson

from penchant.arrays import Keys, Mask, Times

MAX_TITLE_LENGTH = 1000
MAX_CATEGORIES = 100
MAX_ATTRIBUTES = 100
MAX_ATTRIBUTE_LENGTH = 10_000


class Item(NamedTuple):
    key: int
    id: str
    title: str | None
    categories: list[str]
    group: str | None
    hidden: bool
    attributes: dict[str, Any]
    added_at: int
    # What `added_at` would be if the item had no events. None means that it has no entry: events named it.
    catalogued_at: int | None = None

    @classmethod
    def blank(cls, key: int, id: str, added_at: int) -> Self:
        return cls(key, id, None, [], None, False, {}, added_at)


class Fields(TypedDict, total=False):
    title: str | None
    categories: list[str]
    group: str | None
    hidden: bool
    attributes: dict[str, Any]
    added_at: int


class Edit(NamedTuple):
    """New values for an item, which is created if need be.

    Fields that are not given stay as they are, and so do attributes; an attribute of None is removed. With
    `replace` they are cleared instead, except for `hidden` and `added_at`: a new title never unhides an item.
    """

    id: str
    fields: Fields
    replace: bool = False

    def apply(self, item: Item, now: int) -> Item:
        if self.replace:
            item = item._replace(title=None, categories=[], group=None, attributes={})
        fields = self.fields
        merged = item.attributes | fields.get("attributes", {})
        added_at, catalogued_at = item.added_at, now if item.catalogued_at is None else item.catalogued_at
        if "added_at" in fields:
            added_at = catalogued_at = min(fields["added_at"], now)
        return Item(
            item.key,
            item.id,
            fields.get("title", item.title),
            fields.get("categories", item.categories),
            fields.get("group", item.group),
            fields.get("hidden", item.hidden),
            {name: value for name, value in merged.items() if value is not None},
            added_at,
            catalogued_at,
        )


def check_attribute(value: object) -> object:
    """Return the value, or raise a ValueError that says what is wrong with it. None removes an attribute."""
    values = value if isinstance(value, list) else [] if value is None else [value]
    for one in values:
        if not isinstance(one, str | int | float):
            raise ValueError("an attribute must be text, a number, true, false, or a flat array of these")
        if not (isinstance(one, str) or abs(one) < 2**63):
            raise ValueError("an attribute's number must be finite and below 2^63")
    if len(",".join(map(str, values))) > MAX_ATTRIBUTE_LENGTH:
        raise ValueError(f"an attribute must have at most {MAX_ATTRIBUTE_LENGTH:,} characters")
    return value


class ItemColumns(NamedTuple):
    """Many items' rows, as columns. An erased or dormant item has no id."""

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
        """Take at least one row, each followed by its erased hash, and order them by key."""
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

    @classmethod
    def of_items(cls, items: Iterable[Item]) -> Self:
        return cls.of([[*to_row(item), None] for item in items])


def to_item(row: Sequence[Any]) -> Item:
    """A row has an Item's fields, with the categories and the attributes as JSON."""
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
