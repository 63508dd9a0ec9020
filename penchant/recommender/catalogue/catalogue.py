"""What is known of every item, in columns by key, and the masks of those that pass a filter."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from cachetools import LRUCache

from penchant.arrays import Keys, Mask, Times, extended
from penchant.items import Item, ItemColumns
from penchant.recommender.catalogue.attributes import AttributeIndex
from penchant.recommender.catalogue.combinations import Combinations
from penchant.recommender.catalogue.entries import attributes_in, categories_in
from penchant.recommender.catalogue.filters import Filter
from penchant.recommender.catalogue.index import TokenIndex, WordIndex
from penchant.recommender.catalogue.order import TimeOrder
from penchant.recommender.catalogue.terms import TermIndex
from penchant.recommender.steps import Job, Steps

_SIGNLESS = 2**63 - 1
# A mask takes a byte for each item. So many are kept.
MASKS = 16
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
        # Each item's categories, as the number of a list in `combinations`.
        self.combination_of: Keys = np.empty(0, np.int32)
        self._combinations = Combinations()
        self.combinations, self.memberships = self._combinations.lists, self._combinations.memberships
        self.category_edits = self._moves = 0
        self.by_category = TokenIndex(categories_in)
        self.by_word = WordIndex()
        self.by_term = TermIndex()
        self.by_time = TimeOrder()
        self._by_attribute = AttributeIndex()
        self._masks: LRUCache[Filter, Job[Mask]] = LRUCache(MASKS)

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
        self._combine(keys, self._combinations.numbers_of(items.categories))
        _write(
            self._categories, keys, items.categories, self.by_category.follow, self.by_term.follow_categories
        )
        _write(self.titles, keys, items.titles, self.by_word.follow, self.by_term.follow)
        _write(self.added_at, keys, items.added_at, self.by_time.follow)
        _write(self._attributes, keys, items.attributes, self._by_attribute.follow)
        self.by_term.follow_visible(self.visible)
        self._masks.clear()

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

    def passing(self, wanted: Filter) -> Steps[Mask]:
        """Return a mask of the visible items that pass. Callers share it, so don't write to it."""
        if (job := self._masks.get(wanted)) is None or job.is_broken:
            job = self._masks[wanted] = Job(self._mask(wanted))
        if job.is_done:
            return job.result
        while not job.step():
            yield
        if self._masks.get(wanted) is job:
            return job.result
        # The catalogue may have changed meanwhile, and the caller goes on with it as it is now.
        return np.pad(job.result, (0, len(self) - len(job.result))) & self.visible

    def has_attribute(self, name: str) -> Steps[bool]:
        yield from self._by_attribute.catch_up()
        return self._by_attribute.has(name)

    def has_mask(self, wanted: Filter) -> bool:
        job = self._masks.get(wanted)
        return job is not None and job.is_done

    def index_for(self, wanted: Filter) -> Steps[None]:
        """Bring the indexes up to date that the filter needs. That is the long part, and takes no mask."""
        if wanted.any_category or wanted.all_categories or wanted.no_category:
            yield from self.by_category.catch_up()
        if wanted.conditions:
            yield from self._by_attribute.catch_up()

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

    def _combine(self, keys: Keys, numbers: Keys) -> None:
        formers, self.combination_of[keys] = self.combination_of[keys], numbers
        if len(left := formers[formers != numbers]):
            self.category_edits += 1
            self._moves += int(np.count_nonzero(left))
        if self._moves >= _MOVES_A_SWEEP:
            self._combinations.keep_only(self.combination_of)
            self._moves = 0

    def _mask(self, wanted: Filter) -> Steps[Mask]:
        mask = self.visible.copy()
        yield from self.index_for(wanted)
        if wanted.any_category:
            yield from self.by_category.narrow(mask, set(wanted.any_category))
        for category in set(wanted.all_categories):
            yield from self.by_category.narrow(mask, [category])
        yield from self.by_category.mark(mask, set(wanted.no_category), False)
        if wanted.conditions:
            yield from self._by_attribute.narrow(mask, wanted.conditions)
        return mask


def _write(
    column: np.ndarray, keys: Keys, values: object, *followers: Callable[[Any, Keys, Any], None]
) -> None:
    formers, column[keys] = column[keys], values
    for follow in followers:
        follow(column, keys, formers)
