"""What is known of every item, in columns by key, and the masks of those that pass a filter."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import orjson

from penchant.arrays import Keys, Mask, Times
from penchant.items import Item
from penchant.store.catalogue import ItemColumns
from service.catalogue.entries import attributes_in, exact_number_in
from service.catalogue.filters import COMPARISONS, NO_FILTER, Filter
from service.catalogue.index import AttributeIndex, Index, WordIndex

Array = TypeVar("Array", bound=np.ndarray)
_SIGNLESS = 2**63 - 1


class Catalogue:
    def __init__(self) -> None:
        self.keys: dict[str, int] = {}
        # The keyed hashes of deleted items' ids.
        self.deleted: set[str] = set()
        # These go by key. A deleted item has no id, and is no more visible than a hidden one.
        self.ids, self.titles = np.empty(0, object), np.empty(0, object)
        self._group_names = np.empty(0, object)
        # As JSON, which takes a fraction of a dictionary's memory.
        self._attributes = np.empty(0, object)
        self.exists: Mask = np.empty(0, np.bool_)
        self.visible: Mask = np.empty(0, np.bool_)
        self.added_at: Times = np.empty(0, np.int64)
        # A hash of the group's name, or -1.
        self.groups = np.empty(0, np.int64)
        # Each item's categories, as a place in `combinations`.
        self.combination_of: Keys = np.empty(0, np.int32)
        self.combinations: list[tuple[str, ...]] = [()]
        self.category_edits = 0
        self.by_category: Index[str] = Index(lambda: self.combination_of, self.combinations.__getitem__)
        self.by_word = WordIndex(lambda: self.titles)
        self._by_attribute_name: Index[str] = Index(lambda: self._attributes, attributes_in)
        self._by_attribute: dict[str, AttributeIndex] = {}
        self._combination_places: dict[str | None, int] = {None: 0}
        self._filtered = lru_cache(maxsize=16)(self._mask)
        self._newest_first: Keys | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def update(self, size: int, items: ItemColumns) -> None:
        """Grow to `size` keys, and take in the items that were added, edited or deleted."""
        self._grow(size)
        keys = items.keys
        indexes: list[Index[Any]] = [self.by_category, self.by_word, self._by_attribute_name]
        formers = [(index, index.values_of(keys)) for index in (*indexes, *self._by_attribute.values())]
        self._name(items)
        self.exists[keys] = self.ids[keys].astype(np.bool_)
        self.visible[keys] = self.exists[keys] & ~items.hidden
        if (self.added_at[keys] != items.added_at).any():
            self._newest_first = None
        places = self._places_of(items.categories)
        if (self.combination_of[keys] != places).any():
            self.category_edits += 1
        self.added_at[keys], self.combination_of[keys] = items.added_at, places
        self.titles[keys], self._attributes[keys] = items.titles, items.attributes
        self._group_names[keys] = items.groups
        self.groups[keys] = [-1 if name is None else hash(name) & _SIGNLESS for name in items.groups]
        for index, former in formers:
            index.follow(former)
        self._filtered.cache_clear()

    def item(self, key: int) -> Item:
        described = self.titles[key], list(self.categories(key)), self._group_names[key]
        attributes = attributes_in(self._attributes[key])
        return Item(
            key, self.ids[key], *described, not self.visible[key], attributes, self.added_at.item(key)
        )

    def title(self, key: int) -> str | None:
        return self.titles[key] if key < len(self) else None

    def categories(self, key: int) -> tuple[str, ...]:
        return self.combinations[self.combination_of.item(key)]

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

    def _grow(self, size: int) -> None:
        self.ids, self.titles = extended(self.ids, size, None), extended(self.titles, size, None)
        self._group_names = extended(self._group_names, size, None)
        self._attributes = extended(self._attributes, size, None)
        self.exists, self.visible = extended(self.exists, size, False), extended(self.visible, size, False)
        self.added_at, self.groups = extended(self.added_at, size, 0), extended(self.groups, size, -1)
        self.combination_of = extended(self.combination_of, size, 0)

    def _name(self, items: ItemColumns) -> None:
        # Pages come in the order of their keys, so an id is deleted before it returns under a new key.
        for former in filter(None, self.ids[items.keys].tolist()):
            del self.keys[former]
        self.keys.update(compress(zip(items.ids, items.keys.tolist(), strict=True), items.ids))  # type: ignore[arg-type]
        self.deleted.update(items.erased_hashes)
        self.ids[items.keys] = items.ids

    def _places_of(self, categories: Sequence[str | None]) -> Keys:
        places = self._combination_places
        for text in dict.fromkeys(categories):
            if text and text not in places:
                places[text] = len(self.combinations)
                self.combinations.append(tuple(orjson.loads(text)))
        return np.fromiter(map(places.__getitem__, categories), np.int32, len(categories))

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
            self._by_attribute[name] = AttributeIndex(lambda: self._attributes, name)
        return self._by_attribute.get(name)


def extended(values: Array, size: int, fill: float | None) -> Array:
    """Lengthen an array. Spare room is kept behind it, so that most calls copy nothing."""
    if size == len(values):
        return values
    room: Any = values if values.base is None else values.base
    if size > len(room):
        room = np.full(size + size // 8, fill, values.dtype)
        room[: len(values)] = values
    return room[:size]  # type: ignore[no-any-return]
