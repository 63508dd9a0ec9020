"""One trained version, by key.

A list takes four steps. `profile` or `fold_in` gives the user's factors. `signals` sums the links from their
history. `search` has `scoring` score the few items that can reach the list. `paging` then applies groups,
diversity and the offset.
"""

from collections.abc import Callable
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
from penchant.model.item_graph import SHIFT, ItemGraph, neighbours
from penchant.model.paging import fill_page
from penchant.model.popularity import LivePopularity
from penchant.model.query import Effects, Estimate, OverBudget, Query, Ranked
from penchant.model.ranker import Ranker
from penchant.model.scoring import Scorer, relevance_effects
from penchant.model.search import BlockBounds, Limits, best_for_each, best_items, scores_of
from penchant.model.signals import Visit
from penchant.model.terms import NO_TERMS, Terms
from penchant.model.trends import Trends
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
        return len(self.history.items) + len(self.history.dismissed)

    def asking(self, query: Query) -> Visit:
        history = self.history
        return Visit(history.items, history.values, history.times, query.at, query.min_support)


@dataclass(frozen=True, slots=True)
class Model:
    """Any key may be passed: one that is negative or newer than the model is an unknown one.

    `shifts` holds, by item key, how far above the default item to rate one: exactly so if it had no
    ratings at training, and at most so if it had fewer than ESTABLISHED. It may be shorter than the
    catalogue. A `Scorer` has those, and whatever else of the items is newer than the model.
    """

    ensemble: Ensemble
    users: FactorTable
    prior: Prior
    graph: ItemGraph
    trends: Trends
    ranker: Ranker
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
        return cls(**packing.unpack(cls, packing.upgraded(arrays | numbers)), scale=Scale(*numbers["scale"]))

    @property
    def user_counts(self) -> Keys:
        """Each user's number of ratings at training, by key."""
        return self.users.totals[:-1]

    @property
    def item_counts(self) -> Keys:
        """Each item's number of ratings at training, by key."""
        return self.ensemble.items.totals[:-1]

    @property
    def predicts_ratings(self) -> bool:
        """Whether it was trained on any."""
        return self.ensemble.spread > 0

    def interaction_counts(self) -> Keys:
        """Return how many people had rated or seen each item at training, by key."""
        counts, picks = self.item_counts.copy(), self.histories.picks
        np.add.at(counts, picks.columns[np.isnan(picks.values)], 1)
        return counts

    def scorer(self, shifts: Floats = NO_FLOATS, terms: Terms = NO_TERMS) -> Scorer:
        """Return one that knows of no event since the training."""
        popularity = LivePopularity(self.graph, self.histories, self.trends).now
        return Scorer(self.ensemble, self.graph, self.ranker, shifts, popularity, terms)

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
        ends = np.array([0, len(history.items)])
        table = fold_in(self.ensemble, self.prior, ends[:1], ends[1:], history.items, history.values)
        return Profile(table, 0, history)

    def predict(self, user: Profile | int, item: int, shifts: Floats = NO_FLOATS) -> Estimate:
        """Predict for a profile, or for the key of a user as they were at training."""
        if isinstance(user, Profile):
            table, row = user.table, user.row
        else:
            table, row = self.users, self._row_of(user)
        return Estimate(*ensembles.estimate(self.ensemble, table, row, item, shifts, *self.scale_ends))

    def predict_many(self, users: Profile | Keys, items: Keys, shifts: Floats = NO_FLOATS) -> np.ndarray:
        """Return a row (rating, low, high) for each item, for one profile or for each item's own user."""
        if isinstance(users, Profile):
            table, keys = users.table, np.full(len(items), users.row, np.int32)
        else:
            table, keys = self.users, users
        return ensembles.estimate_pairs(self.ensemble, table, keys, items, shifts, *self.scale_ends)

    def recommend(
        self, scorer: Scorer, profile: Profile, query: Query, search: Callable[..., Any] = best_items
    ) -> Ranked:
        """`search` is that kernel, in whatever form the caller keeps it."""
        (table, row, history), visit = profile, profile.asking(query)

        def find(size: int) -> Ranked:
            *found, is_complete = search(
                scorer,
                self.bounds,
                table,
                row,
                visit,
                history.dismissed,
                _limits(query, size),
                *self.scale_ends,
            )
            if not is_complete:
                raise OverBudget
            return Ranked(*found)

        return self.fill_page(find, query)

    def fill_page(self, find: Callable[[int], Ranked], query: Query) -> Ranked:
        return fill_page(find, query, (self.ensemble.items, self.graph))

    def recommend_many(self, scorer: Scorer, users: Keys, query: Query) -> Ranked:
        """Return the first page for each user as they were at training, as rows. A short one ends in -1."""
        parts = self.users, self.histories, users, query.at, _limits(query, query.k)
        return Ranked(*best_for_each(scorer, self.bounds, *parts, *self.scale_ends))

    def score(
        self, scorer: Scorer, profile: Profile, items: Keys, query: Query
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores that `recommend` gives to these items, and `scoring`'s reason for each."""
        visit = profile.asking(query)
        return scores_of(scorer, profile.table, profile.row, visit, items, query.rank_by == "rating")

    def similar(self, item: int, counts: Keys) -> Ranked:
        """Return every neighbour whose link rests on at least three people, best first.

        `counts` are the `interaction_counts`.
        """
        found = Ranked(*neighbours(self.graph, self.ensemble.items, counts, item))
        return found.take(np.argsort(-found.scores, kind="stable"))

    def explain(self, scorer: Scorer, profile: Profile, items: Keys, query: Query) -> list[Effects]:
        (table, row, history), found = profile, []
        on_relevance = relevance_effects(scorer, table, row, profile.asking(query), items)
        for item, effects in zip(items.tolist(), on_relevance, strict=True):
            on_rating = contributions(
                self.ensemble, self.prior, table, row, history.items, history.values, item
            )
            members = ensembles.members_of(self.ensemble, table, row, item, scorer.shifts).tolist()
            found.append(Effects(on_rating, effects, *members))
        return found

    def item_shifts(self) -> Floats:
        """Return, by key, how far above the default item the default user would rate each trained item."""
        items = np.arange(len(self.item_counts) + 1, dtype=np.int32)
        ratings = self.predict_many(np.full(len(items), -1, np.int32), items)[:, 0]
        return np.asarray(ratings[:-1] - ratings[-1], np.float32)

    def _row_of(self, user: int) -> int:
        """`ensemble.row_of`, without the cost of a call into numba."""
        return user if 0 <= user < len(self.users.totals) else len(self.users.totals) - 1

    @property
    def scale_ends(self) -> tuple[float, float]:
        return float(self.scale.low), float(self.scale.high)


def _limits(query: Query, size: int) -> Limits:
    return Limits(
        query.allowed, query.include_rated, query.rank_by == "rating", query.ties, query.budget, size
    )
