"""Every item's id and entry by key, and the masks of those that pass a filter."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import orjson

from penchant.arrays import Keys, Mask, Times
from penchant.items import Item
from service.catalogue.entries import BLANK, Entry, exact_number_in
from service.catalogue.filters import COMPARISONS, NO_FILTER, Filter
from service.catalogue.index import AttributeIndex, Index, WordIndex

Array = TypeVar("Array", bound=np.ndarray)


class Catalogue:
    def __init__(self) -> None:
        self.keys: dict[str, int] = {}
        # The keyed hashes of deleted items' ids.
        self.deleted: set[str] = set()
        # These go by key. A deleted item has no id, and is no more visible than a hidden one.
        self.ids: list[str | None] = []
        self.entries: list[Entry] = []
        self.exists: Mask = np.empty(0, np.bool_)
        self.visible: Mask = np.empty(0, np.bool_)
        self.added_at: Times = np.empty(0, np.int64)
        self.groups: Keys = np.empty(0, np.int32)
        # Each item's categories, as a place in `combinations`.
        self.combination_of: Keys = np.empty(0, np.int32)
        self.combinations: list[tuple[str, ...]] = [()]
        self.category_edits = 0
        self.by_category = Index(self.entries, lambda entry: entry.categories)
        self.by_word = WordIndex(self.entries)
        self._by_attribute_name = Index(self.entries, lambda entry: entry.attributes)
        self._by_attribute: dict[str, AttributeIndex] = {}
        self._group_numbers: dict[str, int] = {}
        self._combination_places: dict[tuple[str, ...], int] = {(): 0}
        self._filtered = lru_cache(maxsize=16)(self._mask)
        self._newest_first: Keys | None = None

    def __len__(self) -> int:
        return len(self.entries)

    def update(self, size: int, items: Sequence[Item]) -> None:
        """Grow to `size` keys, and take in the items that were added, edited or deleted."""
        if not items:
            return
        self.ids += [None] * (size - len(self))
        self.entries += [BLANK] * (size - len(self))
        self.exists = extended(self.exists, size, False)
        self.visible = extended(self.visible, size, False)
        self.added_at = extended(self.added_at, size, 0)
        self.groups = extended(self.groups, size, -1)
        self.combination_of = extended(self.combination_of, size, 0)
        keys = np.array([item.key for item in items])
        self.exists[keys] = [item.id is not None for item in items]
        self.visible[keys] = [item.id is not None and not item.hidden for item in items]
        added_at = [item.added_at for item in items]
        if (self.added_at[keys] != added_at).any():
            self._newest_first = None
        self.added_at[keys] = added_at
        former = {}
        for item in items:
            self._name(item)
            old = self.entries[item.key]
            if item.title or item.categories or item.group or item.attributes or old is not BLANK:
                former[item.key] = old
                self._describe(item)
        indexes: list[Index[Any]] = [self.by_category, self.by_word, self._by_attribute_name]
        for index in indexes + list(self._by_attribute.values()):
            index.follow(former)
        self._filtered.cache_clear()

    def item(self, key: int) -> Item:
        entry, hidden, added_at = self.entries[key], not self.visible[key], self.added_at.item(key)
        categories = list(entry.categories)
        return Item(
            key, self.ids[key], entry.title, categories, entry.group, hidden, entry.attributes, added_at
        )

    def title(self, key: int) -> str | None:
        return self.entries[key].title if key < len(self) else None

    def newest_first(self) -> Keys:
        if self._newest_first is None or len(self._newest_first) < len(self):
            self._newest_first = np.argsort(self.added_at, kind="stable")[::-1].astype(np.int32)
        return self._newest_first

    async def prepare(self, wanted: Filter) -> None:
        """Build the indexes that `allowed` will need, without holding up other requests."""
        if wanted.any_category or wanted.all_categories or wanted.no_category:
            await self.by_category.build()
        for condition in wanted.conditions:
            await self._by_attribute_name.build()
            if index := self._attribute_index(condition.name):
                await index.build()

    def allowed(self, wanted: Filter) -> Mask:
        """Return a mask of the visible items that pass. It is shared, so do not write to it."""
        return self.visible if wanted == NO_FILTER else self._filtered(wanted)

    def _name(self, item: Item) -> None:
        # Items come in the order of their keys, so an id is deleted before it returns under a new key.
        if former := self.ids[item.key]:
            del self.keys[former]
        if item.id:
            self.keys[item.id] = item.key
        if item.erased_hash:
            self.deleted.add(item.erased_hash)
        self.ids[item.key] = item.id

    def _describe(self, item: Item) -> None:
        categories = tuple(item.categories)
        place = self._combination_places.setdefault(categories, len(self.combinations))
        if place == len(self.combinations):
            self.combinations.append(categories)
        if place != self.combination_of[item.key]:
            self.combination_of[item.key] = place
            self.category_edits += 1
        numbers = self._group_numbers
        self.groups[item.key] = -1 if item.group is None else numbers.setdefault(item.group, len(numbers))
        attributes = orjson.dumps(item.attributes).decode() if item.attributes else None
        self.entries[item.key] = Entry(item.title, self.combinations[place], item.group, attributes)

    def _mask(self, wanted: Filter) -> Mask:
        mask = self.visible.copy()
        if wanted.any_category:
            mask &= self._holding(self.by_category, wanted.any_category)
        for category in wanted.all_categories:
            mask &= self._holding(self.by_category, [category])
        for category in wanted.no_category:
            mask[self.by_category.holders(category)] = False
        choices: defaultdict[AttributeIndex, list[str]] = defaultdict(list)
        for name, sign, value in wanted.conditions:
            if not (index := self._attribute_index(name)):
                mask[:] = False
            elif sign in COMPARISONS:
                mask &= COMPARISONS[sign](index.numbers(), float(value))
            else:
                choices[index].append(value)
        for index, texts in choices.items():
            numbers = [number for text in texts if (number := exact_number_in(text)) is not None]
            mask &= self._holding(index, [*texts, *numbers]) | np.isin(index.numbers(), numbers)
        return mask

    def _holding(self, index: Index[Any], tokens: Sequence[object]) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        for token in tokens:
            mask[index.holders(token)] = True
        return mask

    def _attribute_index(self, name: str) -> AttributeIndex | None:
        # A name that no item has gets no index, so requests cannot fill the memory.
        if name not in self._by_attribute and len(self._by_attribute_name.holders(name)):
            self._by_attribute[name] = AttributeIndex(self.entries, name)
        return self._by_attribute.get(name)


def extended(values: Array, size: int, fill: float) -> Array:
    """Lengthen an array. Spare room is kept behind it, so that most calls copy nothing."""
    room: Any = values if values.base is None else values.base
    if size > len(room):
        room = np.full(size + size // 4, fill, values.dtype)
        room[: len(values)] = values
    return room[:size]  # type: ignore[no-any-return]
