"""What is known of every item, in columns by key, and the masks of those that pass a filter."""

import asyncio
import math
from collections import OrderedDict
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from penchant.arrays import Keys, Mask, Times
from penchant.items import Item
from penchant.recommender.catalogue.attributes import AttributeIndex
from penchant.recommender.catalogue.combinations import Combinations
from penchant.recommender.catalogue.entries import attributes_in, categories_in
from penchant.recommender.catalogue.filters import NO_FILTER, Filter
from penchant.recommender.catalogue.index import Index, TokenIndex, WordIndex
from penchant.recommender.catalogue.order import TimeOrder
from penchant.recommender.steps import Job, Steps, Turns
from penchant.store.catalogue import ItemColumns

Array = TypeVar("Array", bound=np.ndarray)
_SIGNLESS = 2**63 - 1
# A mask takes a byte for each item. So many are kept, and so many may be in the making.
_MASKS = 16
# Lists of categories that no item has any more are looked for once so many items have left theirs.
_MOVES_A_SWEEP = 2_000


class Catalogue:
    def __init__(self) -> None:
        self.keys: dict[str, int] = {}
        # The keyed hashes of deleted items' ids.
        self.deleted: set[str] = set()
        # These go by key. A deleted or dormant item has no id, and is no more visible than a hidden one.
        self.ids, self.titles = np.empty(0, object), np.empty(0, object)
        self._group_names = np.empty(0, object)
        # As JSON, which takes a fraction of a dictionary's or a list's memory.
        self._attributes, self._categories = np.empty(0, object), np.empty(0, object)
        self.exists: Mask = np.empty(0, np.bool_)
        self.visible: Mask = np.empty(0, np.bool_)
        self.added_at: Times = np.empty(0, np.int64)
        # A hash of the group's name, or -1.
        self.groups = np.empty(0, np.int64)
        # Each item's categories, as a place in `combinations`.
        self.combination_of: Keys = np.empty(0, np.int32)
        self._combinations = Combinations()
        self.combinations, self.memberships = self._combinations.lists, self._combinations.memberships
        self.category_edits = self._moves = 0
        self._turns = Turns()
        self.by_category = TokenIndex(self._turns, categories_in)
        self.by_word = WordIndex(self._turns)
        self.by_time = TimeOrder()
        self._by_attribute = AttributeIndex(self._turns)
        self._masks: OrderedDict[Filter, Job[Mask]] = OrderedDict()
        self._making = asyncio.Semaphore(_MASKS)
        self._prepared: tuple[Filter, Mask] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def update(self, size: int, items: ItemColumns) -> None:
        """Grow to `size` keys, and take in the items that were added, edited or deleted."""
        self._grow(size)
        keys = items.keys
        self._name(items)
        self.exists[keys] = self.ids[keys].astype(np.bool_)
        self.visible[keys] = self.exists[keys] & ~items.hidden
        self._group_names[keys] = items.groups
        self.groups[keys] = [-1 if name is None else hash(name) & _SIGNLESS for name in items.groups]
        self._combine(keys, self._combinations.places_of(items.categories))
        _write(self._categories, keys, items.categories, self.by_category)
        _write(self.titles, keys, items.titles, self.by_word)
        _write(self.added_at, keys, items.added_at, self.by_time)
        _write(self._attributes, keys, items.attributes, self._by_attribute)
        self._masks.clear()
        self._prepared = None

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

    async def prepare(self, wanted: Filter) -> None:
        """Do the work of `allowed` without holding up other requests. Call that at once afterwards."""
        job = self._job_for(wanted)
        if not job.is_done:
            for index in self._indexes_for(wanted):
                await index.build()
            async with self._making:
                await self._turns.finish(job)
        mask = job.result
        if self._masks.get(wanted) is not job:
            # The catalogue may have changed meanwhile, and the caller goes on with it as it is now.
            mask = np.pad(mask, (0, len(self) - len(mask))) & self.visible
        self._prepared = wanted, mask

    def allowed(self, wanted: Filter) -> Mask:
        """Return a mask of the visible items that pass. It is shared, so do not write to it."""
        if wanted == NO_FILTER:
            return self.visible
        if self._prepared and self._prepared[0] == wanted:
            return self._prepared[1]
        job = self._job_for(wanted)
        job.advance(math.inf)
        return job.result

    def _grow(self, size: int) -> None:
        self.ids, self.titles = extended(self.ids, size, None), extended(self.titles, size, None)
        self._group_names = extended(self._group_names, size, None)
        self._attributes = extended(self._attributes, size, None)
        self._categories = extended(self._categories, size, None)
        self.exists, self.visible = extended(self.exists, size, False), extended(self.visible, size, False)
        self.added_at, self.groups = extended(self.added_at, size, 0), extended(self.groups, size, -1)
        self.combination_of = extended(self.combination_of, size, 0)

    def _name(self, items: ItemColumns) -> None:
        for former, key in zip(self.ids[items.keys].tolist(), items.keys.tolist(), strict=True):
            # An earlier page may have given the id to another key.
            if former and self.keys.get(former) == key:
                del self.keys[former]
        self.keys.update(compress(zip(items.ids, items.keys.tolist(), strict=True), items.ids))  # type: ignore[arg-type]
        self.deleted.update(items.erased_hashes)
        self.ids[items.keys] = items.ids

    def _combine(self, keys: Keys, places: Keys) -> None:
        formers, self.combination_of[keys] = self.combination_of[keys], places
        if len(left := formers[formers != places]):
            self.category_edits += 1
            self._moves += int(np.count_nonzero(left))
        if self._moves >= _MOVES_A_SWEEP:
            self._combinations.keep_only(self.combination_of)
            self._moves = 0

    def _indexes_for(self, wanted: Filter) -> list[Index]:
        has_categories = wanted.any_category or wanted.all_categories or wanted.no_category
        return list(compress((self.by_category, self._by_attribute), (has_categories, wanted.conditions)))

    def _job_for(self, wanted: Filter) -> Job[Mask]:
        if job := self._masks.get(wanted):
            self._masks.move_to_end(wanted)
            return job
        job = self._masks[wanted] = Job(self._mask(wanted))
        if len(self._masks) > _MASKS:
            self._masks.popitem(last=False)
        return job

    def _mask(self, wanted: Filter) -> Steps[Mask]:
        mask = self.visible.copy()
        for index in self._indexes_for(wanted):
            yield from index.catch_up()
        if wanted.any_category:
            yield from self.by_category.narrow(mask, set(wanted.any_category))
        for category in set(wanted.all_categories):
            yield from self.by_category.narrow(mask, [category])
        yield from self.by_category.mark(mask, set(wanted.no_category), False)
        if wanted.conditions:
            yield from self._by_attribute.narrow(mask, wanted.conditions)
        return mask


def _write(column: np.ndarray, keys: Keys, values: object, index: Index | TimeOrder) -> None:
    formers, column[keys] = column[keys], values
    index.follow(column, keys, formers)


def extended(values: Array, size: int, fill: float | None) -> Array:
    """Lengthen an array. Spare room is kept behind it, so that most calls copy nothing."""
    if size == len(values):
        return values
    room: Any = values if values.base is None else values.base
    if size > len(room):
        room = np.full(size + size // 8, fill, values.dtype)
        room[: len(values)] = values
    return room[:size]  # type: ignore[no-any-return]
