"""One trained version: everything that routes, evaluation and export ask of it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.arrays import NO_FLOATS, Floats, Keys, Mask
from penchant.interactions import History
from penchant.model import ensemble as ensembles
from penchant.model.blocks import SHIFT, BlockBounds
from penchant.model.ensemble import Ensemble, FactorTable
from penchant.model.fold_in import Prior, contributions, fold_in
from penchant.model.histories import UserHistories
from penchant.model.item_graph import ItemGraph, pulls
from penchant.model.neighbours import neighbours
from penchant.model.packing import assemble, flatten
from penchant.model.paging import fill_page
from penchant.model.query import Effects, Estimate, OverBudget, Query, RankBy, Ranked
from penchant.model.search import best_for_each, best_items, scores_of
from penchant.scale import Scale

_PARTS = {
    "ensemble": Ensemble,
    "users": FactorTable,
    "prior": Prior,
    "links": ItemGraph,
    "boxes": BlockBounds,
    "shelves": UserHistories,
}


class Profile(NamedTuple):
    """A user as the model sees them: a row of factors, and the history behind it."""

    side: FactorTable
    row: int
    history: History

    @property
    def has_factors(self) -> bool:
        """Whether the user rated anything that the rating model knows."""
        return bool(self.side.totals[self.row])

    @property
    def event_count(self) -> int:
        history = self.history
        return len(history.items) + len(history.seen) + len(history.dismissed)

    @property
    def met(self) -> Keys:
        history = self.history
        return np.concatenate((history.items, history.seen)) if len(history.seen) else history.items


@dataclass(frozen=True, slots=True)
class Model:
    """Any key may be passed: one that is negative or newer than the model is an unknown one.

    `shifts` holds, by item key, how far above an unknown item to rate one: exactly so if it had no
    ratings at training, and at most so if it had fewer than ESTABLISHED. It may be shorter than the
    catalogue.
    """

    ensemble: Ensemble
    users: FactorTable
    prior: Prior
    links: ItemGraph
    boxes: BlockBounds
    shelves: UserHistories
    scale: Scale

    def pack(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        leaves = flatten({name: getattr(self, name) for name in _PARTS})
        arrays = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, np.ndarray)}
        numbers = {name: leaf for name, leaf in leaves.items() if name not in arrays}
        return arrays, numbers | {"scale": [self.scale.low, self.scale.high]}

    @classmethod
    def unpack(cls, arrays: dict[str, np.ndarray], numbers: dict[str, Any]) -> Self:
        parts = {name: assemble(kind, arrays | numbers, name) for name, kind in _PARTS.items()}
        return cls(**parts, scale=Scale(*numbers["scale"]))

    @property
    def user_counts(self) -> Keys:
        """Each user's number of ratings at training, by key."""
        return self.users.totals[:-1]

    @property
    def item_counts(self) -> Keys:
        """Each item's number of ratings at training, by key."""
        return self.ensemble.items.totals[:-1]

    def interaction_counts(self) -> Keys:
        """Return how many people had rated or seen each item at training, by key."""
        counts = self.item_counts.copy()
        np.add.at(counts, self.shelves.seen.items, 1)
        return counts

    def mutable(self) -> Self:
        """Return a copy for `mute`. It takes five bytes an item, and shares the rest."""
        items = self.ensemble.items
        return replace(
            self,
            ensemble=self.ensemble._replace(items=items._replace(totals=items.totals.copy())),
            links=self.links._replace(muted=np.zeros(len(self.item_counts), np.bool_)),
            boxes=self.boxes._replace(trained=self.boxes.trained.copy()),
        )

    def mute(self, items: Keys, counts: Keys, unmet: Mask) -> None:
        """Set known items' numbers of ratings, and whether each counts as met by nobody.

        With a count of 0 an item is rated like an unknown one, and its trained count brings it back.
        """
        places = self.links.places[items]
        self.boxes.trained[places[counts == 0] >> SHIFT] = False
        self.item_counts[items], self.links.muted[places] = counts, unmet

    def profile(self, user: int) -> Profile:
        """Return a user as they were at training."""
        row = self._row_of(user)
        return Profile(self.users, row, self.shelves.history(row))

    def fold_in(self, history: History) -> Profile:
        if len(history.seen):
            history = replace(history, seen=history.seen[~np.isin(history.seen, history.items)])
        offsets = np.array([0, len(history.items)])
        return Profile(fold_in(self.ensemble, self.prior, offsets, history.items, history.values), 0, history)

    def predict(self, user: Profile | int, item: int, shifts: Floats = NO_FLOATS) -> Estimate:
        """Predict for a profile, or for the key of a user as they were at training."""
        if isinstance(user, Profile):
            side, row = user.side, user.row
        else:
            side, row = self.users, self._row_of(user)
        return Estimate(*ensembles.estimate(self.ensemble, side, row, item, shifts, *self._bounds))

    def predict_many(self, users: Profile | Keys, items: Keys, shifts: Floats = NO_FLOATS) -> np.ndarray:
        """Return a row (rating, low, high) for each item, for one profile or for each item's own user."""
        if isinstance(users, Profile):
            side, keys = users.side, np.full(len(items), users.row, np.int32)
        else:
            side, keys = self.users, users
        return ensembles.estimate_pairs(self.ensemble, side, keys, items, shifts, *self._bounds)

    def recommend(self, profile: Profile, query: Query, shifts: Floats = NO_FLOATS) -> Ranked:
        (side, row, history), by_rating = profile, query.rank_by == "rating"
        asked = (self.ensemble, self.links, side, row, profile.met, history.values, shifts, query.allowed)
        limits = (history.dismissed, query.include_rated, self.boxes, by_rating, query.min_support)

        def find(size: int) -> Ranked:
            items, scores, ratings, is_complete = best_items(
                *asked, *limits, *self._bounds, query.ties, query.budget, size
            )
            if not is_complete:
                raise OverBudget
            return Ranked(items, scores, ratings)

        return fill_page(find, query, self.ensemble.items)

    def recommend_many(
        self, users: Keys, k: int, allowed: Mask, rank_by: RankBy = "relevance", shifts: Floats = NO_FLOATS
    ) -> Ranked:
        """Return a row for each user as they were at training. A short list ends in the key -1."""
        asked = (self.ensemble, self.links, self.users, self.shelves, users, shifts, allowed, self.boxes)
        return Ranked(*best_for_each(*asked, rank_by == "rating", *self._bounds, k))

    def score(
        self, profile: Profile, items: Keys, rank_by: RankBy = "relevance", shifts: Floats = NO_FLOATS
    ) -> np.ndarray:
        """Return the scores that `recommend` gives to these items."""
        asked = (self.ensemble, self.links, profile.side, profile.row, profile.met, profile.history.values)
        return scores_of(*asked, shifts, items, rank_by == "rating")

    def similar(self, item: int) -> Ranked:
        """Return every neighbour that at least three people met together with the item, best first."""
        found = Ranked(*neighbours(self.links, self.ensemble.items, item))
        return found.take(np.argsort(-found.scores, kind="stable"))

    def explain(
        self, profile: Profile, item: int, shifts: Floats = NO_FLOATS, min_support: int = 0
    ) -> Effects:
        (side, row, history), met = profile, profile.met
        values, effects = np.full(len(met), np.nan), np.zeros(len(met))
        values[: len(history.items)] = history.values
        effects[: len(history.items)] = contributions(
            self.ensemble, self.prior, side, row, history.items, history.values, item
        )
        ratings, weights = ensembles.members_of(self.ensemble, side, row, item, shifts).tolist()
        return Effects(
            met, values, effects, pulls(self.links, met, history.values, item, min_support), ratings, weights
        )

    def item_shifts(self) -> Floats:
        """Return, by key, how far above an unknown item an unknown user would rate each trained item."""
        items = np.arange(len(self.item_counts) + 1, dtype=np.int32)
        ratings = self.predict_many(np.full(len(items), -1, np.int32), items)[:, 0]
        return np.asarray(ratings[:-1] - ratings[-1], np.float32)

    def _row_of(self, user: int) -> int:
        """`ensemble.row_of`, without the cost of a call into numba."""
        return user if 0 <= user < len(self.users.totals) else len(self.users.totals) - 1

    @property
    def _bounds(self) -> tuple[float, float]:
        return float(self.scale.low), float(self.scale.high)
