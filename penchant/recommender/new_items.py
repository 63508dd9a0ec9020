"""Predictions for items that had no ratings when the model was trained.

Such an item is rated like an unknown one, plus a shift:

    shift = (Σ (rating - what the rater would give an unknown item) + PATIENCE start) / (count + PATIENCE)

where `start` is how far above an unknown item the trained items of its categories lie. A few
ratings raise the shift no further than its ceiling, and a trained item's shift is its ceiling.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import NO_FLOATS, NO_KEYS, Floats, Keys, Mask
from penchant.model.ceilings import Ceilings
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.model import Model
from penchant.recommender.catalogue.catalogue import Catalogue, extended
from penchant.store.database import Store
from penchant.store.ratings import ratings_of_items

PATIENCE = 4
_ITEMS_A_QUERY = 250


class Evidence(NamedTuple):
    """For each item, its number of ratings and the sum of their differences from what was expected."""

    items: Keys
    counts: Keys
    surprises: Floats

    def only(self, kept: Mask) -> "Evidence":
        """Leave the other items as if they had no ratings."""
        return Evidence(self.items, self.counts * kept, self.surprises * kept)


class NewItems:
    def __init__(self, model: Model, ceilings: Ceilings) -> None:
        self._model, self.ceilings = model, ceilings
        self.trained_count = 0
        self._starts = NO_FLOATS
        self._category_edits = -1
        self.counts, self._surprises, self.shifts = NO_KEYS, NO_FLOATS, NO_FLOATS

    def gather(self, store: Store, touched: Keys, raters: NDArray[np.uint8]) -> Evidence:
        """Read the ratings of those among the rising keys that the model lacks, or may not show in public."""
        trained = self._trained_counts(touched)
        is_new = trained < MIN_SUPPORT
        items, rated = touched[is_new], touched[is_new & (raters >= np.where(trained, MIN_SUPPORT, 1))]
        counts, surprises = np.zeros(len(items), np.int32), np.zeros(len(items), np.float32)
        for start in range(0, len(rated), _ITEMS_A_QUERY):
            keys, users, values = ratings_of_items(store, rated[start : start + _ITEMS_A_QUERY].tolist())
            expected = self._model.predict_many(users, np.full(len(users), -1, np.int32))[:, 0]
            places = items.searchsorted(keys)
            np.add.at(counts, places, 1)
            np.add.at(surprises, places, values - expected)
        return Evidence(items, counts, surprises)

    def forget_levels(self) -> None:
        """Have the next update follow a change in which items the model has factors for."""
        self._category_edits = -1

    def update(self, catalogue: Catalogue, evidence: Evidence) -> None:
        moved = evidence.items
        if self._category_edits != catalogue.category_edits:
            self._category_edits, self._starts = catalogue.category_edits, self._category_levels(catalogue)
            self.trained_count = int(np.count_nonzero(self._model.item_counts))
            moved = np.arange(len(catalogue), dtype=np.int32)
        if not len(moved):
            return
        self.counts = extended(self.counts, len(catalogue), 0)
        self._surprises = extended(self._surprises, len(catalogue), 0)
        self.shifts = extended(self.shifts, len(catalogue), 0)
        items, counts, surprises = evidence.only(self._trained_counts(evidence.items) == 0)
        self.counts[items], self._surprises[items] = counts, surprises
        starts, counts = self._starts[catalogue.combination_of[moved]], self.counts[moved]
        shifts = (self._surprises[moved] + PATIENCE * starts) / (counts + PATIENCE)
        shifts = np.minimum(shifts, np.maximum(self.ceilings.at(counts), starts))
        of_trained = self.ceilings.of_trained.take(moved, mode="clip")
        self.shifts[moved] = np.where(self._trained_counts(moved), of_trained, shifts)

    def _trained_counts(self, items: Keys) -> Keys:
        # The last row is the unknown item's, which has none.
        return self._model.ensemble.items.totals.take(items, mode="clip")

    def _category_levels(self, catalogue: Catalogue) -> Floats:
        """Return, for each combination of categories, the mean of those categories' mean shifts."""
        trained = np.flatnonzero(self._model.item_counts)
        places, size = catalogue.combination_of[trained], len(catalogue.combinations)
        counts = np.bincount(places, minlength=size)
        sums = np.bincount(places, self.ceilings.levels[trained], size)
        lists, categories = catalogue.memberships()
        totals, members = np.bincount(categories, sums[lists]), np.bincount(categories, counts[lists])
        means = (totals / np.maximum(members, 1))[categories]
        known = np.bincount(lists, members[categories] > 0, size)
        return np.asarray(np.bincount(lists, means, size) / np.maximum(known, 1), np.float32)
