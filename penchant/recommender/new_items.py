"""Predictions for items that had no ratings when the model was trained.

Such an item is rated like an unknown one, plus a shift:

    shift = (Σ residuals + PRIOR_RATINGS start) / (count + PRIOR_RATINGS)

A residual is a rating less what its rater would give an unknown item, and `start` is how far above an unknown
item the trained items of its categories lie. A few ratings raise the shift no further than its ceiling, and a
trained item's shift is its ceiling.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import NO_FLOATS, NO_KEYS, Floats, Keys, Mask, extended
from penchant.model.ensemble import Ceilings
from penchant.model.item_graph import MIN_SUPPORT
from penchant.model.model import Model
from penchant.recommender.catalogue.catalogue import Catalogue

PRIOR_RATINGS = 4
# More would hardly move a new item's average, and each write to the item has them all read again.
RATINGS_A_NEW_ITEM = 200
_ITEMS_A_QUERY = 250
# Returns the items, users and values of these items' earliest ratings, ordered by item and then by user.
RatingsOf: TypeAlias = Callable[[list[int]], tuple[Keys, Keys, Floats]]


class Evidence(NamedTuple):
    """For each item, its number of ratings and the sum of their residuals."""

    items: Keys
    counts: Keys
    residuals: Floats

    def only(self, kept: Mask) -> "Evidence":
        """Leave the other items as if they had no ratings."""
        return Evidence(self.items, self.counts * kept, self.residuals * kept)


NO_EVIDENCE = Evidence(NO_KEYS, NO_KEYS, NO_FLOATS)


class NewItems:
    def __init__(self, model: Model, ceilings: Ceilings) -> None:
        self._model, self.ceilings = model, ceilings
        self.trained_count = 0
        self._starts = NO_FLOATS
        self._category_edits = -1
        self.counts, self._residuals, self.shifts = NO_KEYS, NO_FLOATS, NO_FLOATS

    def gather(self, ratings_of: RatingsOf, touched: Keys, raters: NDArray[np.uint8]) -> Evidence:
        """Read the ratings of those among the rising keys that the model lacks, or may not show in public."""
        trained = self._trained_counts(touched)
        is_new = trained < MIN_SUPPORT
        items, rated = touched[is_new], touched[is_new & (raters >= np.where(trained, MIN_SUPPORT, 1))]
        counts, residuals = np.zeros(len(items), np.int32), np.zeros(len(items), np.float32)
        for start in range(0, len(rated), _ITEMS_A_QUERY):
            keys, users, values = ratings_of(rated[start : start + _ITEMS_A_QUERY].tolist())
            expected = self._model.predict_many(users, np.full(len(users), -1, np.int32))[:, 0]
            at = items.searchsorted(keys)
            np.add.at(counts, at, 1)
            np.add.at(residuals, at, values - expected)
        return Evidence(items, counts, residuals)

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
        self._residuals = extended(self._residuals, len(catalogue), 0)
        self.shifts = extended(self.shifts, len(catalogue), 0)
        items, counts, residuals = evidence.only(self._trained_counts(evidence.items) == 0)
        self.counts[items], self._residuals[items] = counts, residuals
        starts, counts = self._starts[catalogue.combination_of[moved]], self.counts[moved]
        shifts = (self._residuals[moved] + PRIOR_RATINGS * starts) / (counts + PRIOR_RATINGS)
        shifts = np.minimum(shifts, np.maximum(self.ceilings.at(counts), starts))
        of_trained = self.ceilings.of_trained.take(moved, mode="clip")
        self.shifts[moved] = np.where(self._trained_counts(moved), of_trained, shifts)

    def _trained_counts(self, items: Keys) -> Keys:
        # The last row is the unknown item's, which has none.
        return self._model.ensemble.items.totals.take(items, mode="clip")

    def _category_levels(self, catalogue: Catalogue) -> Floats:
        """Return, for each combination of categories, the mean of those categories' mean shifts."""
        trained = np.flatnonzero(self._model.item_counts)
        at, size = catalogue.combination_of[trained], len(catalogue.combinations)
        counts = np.bincount(at, minlength=size)
        sums = np.bincount(at, self.ceilings.levels[trained], size)
        lists, categories = catalogue.memberships()
        totals, members = np.bincount(categories, sums[lists]), np.bincount(categories, counts[lists])
        means = (totals / np.maximum(members, 1))[categories]
        known = np.bincount(lists, members[categories] > 0, size)
        return np.asarray(np.bincount(lists, means, size) / np.maximum(known, 1), np.float32)
