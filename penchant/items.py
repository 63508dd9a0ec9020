"""An entry of the catalogue, and its limits."""

from typing import Any, NamedTuple, TypedDict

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
