"""The catalogue and the model as an API key with only the right `public` sees them.

An item that fewer than MIN_SUPPORT people have rated or seen is one without events there, and its ratings
count only from as many raters on. That has to hold of the data now, and of the data that the model was
trained on.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import NO_KEYS, Keys, Mask, Times, extended
from penchant.items import ItemColumns
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.popularity import NO_ACTIVITY
from penchant.model.trends import DatedEvents
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.catalogue.order import TimeOrder
from penchant.recommender.loaded_model import LoadedModel, News
from penchant.scale import Scale

_NEVER = -1


class Audiences(NamedTuple):
    """For some items, how many people rated each, and how many rated or saw it, both up to MIN_SUPPORT."""

    items: Keys
    raters: NDArray[np.uint8]
    people: NDArray[np.uint8]

    def may_show(self, events: DatedEvents) -> Mask:
        """Return which of the rising items' events count in the public's trends."""
        at = self.items.searchsorted(events.items)
        return np.where(np.isnan(events.values), self.people[at], self.raters[at]) >= MIN_SUPPORT


class PublicCatalogue:
    """The columns, by key, in which the public's catalogue differs."""

    def __init__(self) -> None:
        self.is_supported: Mask = np.empty(0, np.bool_)
        self.is_rated: Mask = np.empty(0, np.bool_)
        # The items that enough people support, or that have an entry.
        self.exists: Mask = np.empty(0, np.bool_)
        # Keys are in the order in which events named the items, so neighbours are often one person's.
        # Among equals, the items without that support go by a hash of their ids.
        self.ties = NO_KEYS
        self._catalogued_at: Times = np.empty(0, np.int64)
        # The time, and then the tie: complex numbers sort by their real part first.
        self._ranks: np.ndarray = np.empty(0, np.complex128)
        self.by_time = TimeOrder()

    def update(self, catalogue: Catalogue, pages: list[ItemColumns], touched: Audiences) -> Keys:
        """Follow the catalogue, which has taken in the pages. Return the items that crossed a threshold."""
        if len(catalogue) > len(self.exists):
            self._grow(len(catalogue))
        is_supported, is_rated = touched.people >= MIN_SUPPORT, touched.raters >= MIN_SUPPORT
        has_crossed = (self.is_supported[touched.items] != is_supported) | (
            self.is_rated[touched.items] != is_rated
        )
        keys: Keys = touched.items[has_crossed]
        if pages or len(keys):
            self.is_supported[touched.items], self.is_rated[touched.items] = is_supported, is_rated
            for page in pages:
                self._catalogued_at[page.keys] = page.catalogued_at
            self._describe(catalogue, np.concatenate([keys, *(page.keys for page in pages)]))
        return keys

    @property
    def added_at(self) -> np.ndarray:
        return self._ranks.real

    def _grow(self, size: int) -> None:
        self.is_supported, self.is_rated = (
            extended(self.is_supported, size, False),
            extended(self.is_rated, size, False),
        )
        self.exists, self.ties = extended(self.exists, size, False), extended(self.ties, size, 0)
        self._ranks = extended(self._ranks, size, 0)
        self._catalogued_at = extended(self._catalogued_at, size, _NEVER)

    def _describe(self, catalogue: Catalogue, keys: Keys) -> None:
        is_supported, catalogued_at = self.is_supported[keys], self._catalogued_at[keys]
        exists = catalogue.exists[keys] & (is_supported | (catalogued_at != _NEVER))
        ties, is_hashed = np.zeros(len(keys), np.int32), exists & ~is_supported
        ties[is_hashed] = [crc32(id.encode()) >> 1 for id in catalogue.ids[keys[is_hashed]]]
        formers, self.exists[keys], self.ties[keys] = self._ranks[keys], exists, ties
        self._ranks[keys] = np.where(is_hashed, catalogued_at, catalogue.added_at[keys]) + 1j * ties
        self.by_time.follow(self._ranks, keys, formers)


class PublicModel(LoadedModel):
    """It shares the factors and the links of the whole model."""

    def __init__(self, whole: LoadedModel) -> None:
        model = whole.model
        super().__init__(model.mutable(), whole.version, whole.revision, whole)
        self._trained_counts = model.item_counts
        self._was_supported = self.interaction_counts >= MIN_SUPPORT

    def mute(self, catalogue: PublicCatalogue, items: Keys) -> None:
        """Decide anew what shows of these items."""
        items = items[items < len(self._was_supported)]
        counts = self._trained_counts[items]
        counts *= (counts >= MIN_SUPPORT) & catalogue.is_rated[items]
        if (counts != self.model.item_counts[items]).any():
            self.new_items.forget_levels()
        self.model.mute(items, counts, ~(self._was_supported[items] & catalogue.is_supported[items]))
        self.popularity.update(0, NO_ACTIVITY, items)

    def follow(self, catalogue: Catalogue, scale: Scale, news: News) -> None:
        evidence = news.evidence.only(news.evidence.counts >= MIN_SUPPORT)
        super().follow(catalogue, scale, news._replace(evidence=evidence))
