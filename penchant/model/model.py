"""One trained version, by key.

A list takes four steps. `profile` or `fold_in` gives the user's factors. `item_graph` sums the links from
their history. `search` scores the few items that can reach the list, with ratings from `ensemble`. `paging`
then applies groups, diversity and the offset.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.arrays import NO_FLOATS, Floats, Keys, Mask
from penchant.interactions import History
from penchant.model import ensemble as ensembles
from penchant.model import packing
from penchant.model.ensemble import Ensemble, FactorTable
from penchant.model.fold_in import Prior, contributions, fold_in
from penchant.model.histories import UserHistories
from penchant.model.item_graph import SHIFT, ItemGraph, link_contributions, neighbours
from penchant.model.paging import fill_page
from penchant.model.query import Effects, Estimate, OverBudget, Query, RankBy, Ranked
from penchant.model.search import BlockBounds, best_for_each, best_items, scores_of
from penchant.scale import Scale


class Profile(NamedTuple):
    """A user as the model sees them: a row of factors, and the history behind it."""

    table: FactorTable
    row: int
    history: History

    @property
    def has_factors(self) -> bool:
        """Whether the user rated anything that the rating model knows."""
        return bool(self.table.totals[self.row])

    @property
    def event_count(self) -> int:
        history = self.history
        return len(history.items) + len(history.seen) + len(history.dismissed)

    @property
    def interacted(self) -> Keys:
        """The items that the user rated, and then those that they only saw."""
        history = self.history
        return np.concatenate((history.items, history.seen)) if len(history.seen) else history.items


@dataclass(frozen=True, slots=True)
class Model:
    """Any key may be passed: one that is negative or newer than the model is an unknown one.

    `shifts` holds, by item key, how far above the default item to rate one: exactly so if it had no
    ratings at training, and at most so if it had fewer than ESTABLISHED. It may be shorter than the
    catalogue.
    """

    ensemble: Ensemble
    users: FactorTable
    prior: Prior
    graph: ItemGraph
    bounds: BlockBounds
    histories: UserHistories
    scale: Scale

    def pack(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        leaves = packing.pack(self)
        arrays = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, np.ndarray)}
        numbers = {name: leaf for name, leaf in leaves.items() if name not in arrays}
        return arrays, numbers | {"scale": [self.scale.low, self.scale.high]}

    @classmethod
    def unpack(cls, arrays: dict[str, np.ndarray], numbers: dict[str, Any]) -> Self:
        return cls(**packing.unpack(cls, arrays | numbers), scale=Scale(*numbers["scale"]))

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
        np.add.at(counts, self.histories.seen.columns, 1)
        return counts

    def mutable(self) -> Self:
        """Return a copy for `mute`. It takes five bytes an item, and shares the rest."""
        items = self.ensemble.items
        return replace(
            self,
            ensemble=self.ensemble._replace(items=items._replace(totals=items.totals.copy())),
            graph=self.graph._replace(muted=np.zeros(len(self.item_counts), np.bool_)),
            bounds=self.bounds._replace(trained=self.bounds.trained.copy()),
        )

    def mute(self, items: Keys, counts: Keys, muted: Mask) -> None:
        """Set known items' numbers of ratings, and whether each counts as having no interactions.

        With a count of 0 an item is rated like an unknown one, and its trained count brings it back.
        """
        ranks = self.graph.ranks[items]
        self.bounds.trained[ranks[counts == 0] >> SHIFT] = False
        self.item_counts[items], self.graph.muted[ranks] = counts, muted

    def profile(self, user: int) -> Profile:
        """Return a user as they were at training."""
        row = self._row_of(user)
        return Profile(self.users, row, self.histories.history(row))

    def fold_in(self, history: History) -> Profile:
        if len(history.seen):
            history = replace(history, seen=history.seen[~np.isin(history.seen, history.items)])
        offsets = np.array([0, len(history.items)])
        return Profile(fold_in(self.ensemble, self.prior, offsets, history.items, history.values), 0, history)

    def predict(self, user: Profile | int, item: int, shifts: Floats = NO_FLOATS) -> Estimate:
        """Predict for a profile, or for the key of a user as they were at training."""
        if isinstance(user, Profile):
            table, row = user.table, user.row
        else:
            table, row = self.users, self._row_of(user)
        return Estimate(*ensembles.estimate(self.ensemble, table, row, item, shifts, *self._scale_ends))

    def predict_many(self, users: Profile | Keys, items: Keys, shifts: Floats = NO_FLOATS) -> np.ndarray:
        """Return a row (rating, low, high) for each item, for one profile or for each item's own user."""
        if isinstance(users, Profile):
            table, keys = users.table, np.full(len(items), users.row, np.int32)
        else:
            table, keys = self.users, users
        return ensembles.estimate_pairs(self.ensemble, table, keys, items, shifts, *self._scale_ends)

    def recommend(self, profile: Profile, query: Query, shifts: Floats = NO_FLOATS) -> Ranked:
        (table, row, history), by_rating = profile, query.rank_by == "rating"
        scoring = self.ensemble, self.graph, table, row, profile.interacted, history.values, shifts
        limits = query.allowed, history.dismissed, query.include_rated, self.bounds, by_rating

        def find(size: int) -> Ranked:
            items, scores, ratings, is_complete = best_items(
                *scoring, *limits, query.min_support, *self._scale_ends, query.ties, query.budget, size
            )
            if not is_complete:
                raise OverBudget
            return Ranked(items, scores, ratings)

        return fill_page(find, query, self.ensemble.items)

    def recommend_many(
        self, users: Keys, k: int, allowed: Mask, rank_by: RankBy = "relevance", shifts: Floats = NO_FLOATS
    ) -> Ranked:
        """Return a row for each user as they were at training. A short list ends in the key -1."""
        scoring = self.ensemble, self.graph, self.users, self.histories, users, shifts
        limits = allowed, self.bounds, rank_by == "rating"
        return Ranked(*best_for_each(*scoring, *limits, *self._scale_ends, k))

    def score(
        self, profile: Profile, items: Keys, rank_by: RankBy = "relevance", shifts: Floats = NO_FLOATS
    ) -> np.ndarray:
        """Return the scores that `recommend` gives to these items."""
        table, row, history = profile
        scoring = self.ensemble, self.graph, table, row, profile.interacted, history.values, shifts
        return scores_of(*scoring, items, rank_by == "rating")

    def similar(self, item: int) -> Ranked:
        """Return every neighbour whose link rests on at least three people, best first."""
        found = Ranked(*neighbours(self.graph, self.ensemble.items, item))
        return found.take(np.argsort(-found.scores, kind="stable"))

    def explain(
        self, profile: Profile, item: int, shifts: Floats = NO_FLOATS, min_support: int = 0
    ) -> Effects:
        (table, row, history), interacted = profile, profile.interacted
        values, effects = np.full(len(interacted), np.nan), np.zeros(len(interacted))
        values[: len(history.items)] = history.values
        effects[: len(history.items)] = contributions(
            self.ensemble, self.prior, table, row, history.items, history.values, item
        )
        ratings, weights = ensembles.members_of(self.ensemble, table, row, item, shifts).tolist()
        links = link_contributions(self.graph, interacted, history.values, item, min_support)
        return Effects(interacted, values, effects, links, ratings, weights)

    def item_shifts(self) -> Floats:
        """Return, by key, how far above the default item the default user would rate each trained item."""
        items = np.arange(len(self.item_counts) + 1, dtype=np.int32)
        ratings = self.predict_many(np.full(len(items), -1, np.int32), items)[:, 0]
        return np.asarray(ratings[:-1] - ratings[-1], np.float32)

    def _row_of(self, user: int) -> int:
        """`ensemble.row_of`, without the cost of a call into numba."""
        return user if 0 <= user < len(self.users.totals) else len(self.users.totals) - 1

    @property
    def _scale_ends(self) -> tuple[float, float]:
        return float(self.scale.low), float(self.scale.high)
