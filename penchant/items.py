"""An entry of the catalogue, and its limits."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

MAX_TITLE_LENGTH = 1000
MAX_CATEGORIES = 100
MAX_ATTRIBUTES = 100
MAX_ATTRIBUTE_LENGTH = 10_000


class Item(NamedTuple):
    key: int
    id: str | None  # None once the item is erased
    title: str | None
    categories: list[str]
    group: str | None
    hidden: bool
    attributes: dict[str, Any]
    added_at: int
    erased_hash: str | None = None  # what `roster.hash_id` makes of the erased id


class Fields(TypedDict, total=False):
    title: str | None
    categories: list[str]
    group: str | None
    hidden: bool
    attributes: dict[str, Any]
    added_at: int


@dataclass(frozen=True, slots=True)
class Edit:
    """New values for an item, which is created if need be.

    Fields that are not given stay as they are, and so do attributes; an attribute of None is removed. With
    `replace` they are cleared instead, except for `hidden` and `added_at`: a new title never unhides an item.
    """

    id: str
    fields: Fields
    replace: bool = False

    def apply(self, item: Item) -> Item:
        if self.replace:
            item = item._replace(title=None, categories=[], group=None, attributes={})
        merged = item.attributes | self.fields.get("attributes", {})
        attributes = {name: value for name, value in merged.items() if value is not None}
        return item._replace(**self.fields)._replace(attributes=attributes)
