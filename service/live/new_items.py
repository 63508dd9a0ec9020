"""Predictions for items that had no ratings when the model was trained.

Such an item is rated like an unknown one, plus a shift:

    shift = (Σ (rating - what the rater would give an unknown item) + PATIENCE start) / (count + PATIENCE)

where `start` is how far above an unknown item the trained items of its categories lie.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from penchant.arrays import NO_FLOATS, NO_KEYS, Floats, Keys
from penchant.model.model import Model
from penchant.store.database import Store
from penchant.store.ratings import ratings_of_items
from service.catalogue.catalogue import Catalogue, extended

PATIENCE = 4
_ITEMS_A_QUERY = 250


class Evidence(NamedTuple):
    """For each item, its number of ratings and the sum of their differences from what was expected."""

    items: Keys
    counts: Keys
    surprises: Floats


class NewItems:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._trained = np.flatnonzero(model.item_counts)
        self.trained_count = len(self._trained)
        self._trained_shifts = model.item_shifts()[self._trained]
        self._starts = NO_FLOATS
        self._category_edits = -1
        self.counts, self._surprises, self.shifts = NO_KEYS, NO_FLOATS, NO_FLOATS

    def gather(self, store: Store, touched: Keys) -> Evidence:
        """Read the ratings of those among the touched items that the model lacks."""
        trained = self._model.item_counts
        items = np.sort(touched[(touched >= len(trained)) | (trained.take(touched, mode="clip") == 0)])
        counts, surprises = np.zeros(len(items), np.int32), np.zeros(len(items), np.float32)
        for start in range(0, len(items), _ITEMS_A_QUERY):
            rated, users, values = ratings_of_items(store, items[start : start + _ITEMS_A_QUERY].tolist())
            expected = self._model.predict_many(users, np.full(len(users), -1, np.int32))[:, 0]
            places = items.searchsorted(rated)
            np.add.at(counts, places, 1)
            np.add.at(surprises, places, values - expected)
        return Evidence(items, counts, surprises)

    def update(self, catalogue: Catalogue, evidence: Evidence) -> None:
        self.counts = extended(self.counts, len(catalogue), 0)
        self._surprises = extended(self._surprises, len(catalogue), 0)
        self.shifts = extended(self.shifts, len(catalogue), 0)
        self.counts[evidence.items], self._surprises[evidence.items] = evidence.counts, evidence.surprises
        moved: Keys | slice = evidence.items
        if self._category_edits != catalogue.category_edits:
            self._category_edits, self._starts = catalogue.category_edits, self._category_levels(catalogue)
            moved = slice(None)
        starts = self._starts[catalogue.combination_of[moved]]
        self.shifts[moved] = (self._surprises[moved] + PATIENCE * starts) / (self.counts[moved] + PATIENCE)

    def _category_levels(self, catalogue: Catalogue) -> Floats:
        """Return, for each combination of categories, the mean of those categories' mean shifts."""
        places, size = catalogue.combination_of[self._trained], len(catalogue.combinations)
        counts, sums = np.bincount(places, minlength=size), np.bincount(places, self._trained_shifts, size)
        totals: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        for place in np.flatnonzero(counts).tolist():
            for category in catalogue.combinations[place]:
                totals[category][0] += sums.item(place)
                totals[category][1] += counts.item(place)
        means = {category: total / count for category, (total, count) in totals.items()}
        known = ([means[one] for one in categories if one in means] for categories in catalogue.combinations)
        return np.array([sum(levels) / max(len(levels), 1) for levels in known], np.float32)
