"""Sources of items for a list that involves no user. Each fills what those above it leave."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask
from penchant.model.query import OverBudget, Query, Ranked
from penchant.model.ranker import ALL_TIME_RANKER
from penchant.model.terms import NO_TERMS
from penchant.recommender.catalogue.similarity import ContentSimilarity
from penchant.recommender.loaded_model import LoadedModel

# Returns up to so many of the best items within a mask, with scores that are not negative.
Tier: TypeAlias = Callable[[int, Mask], Ranked]
# Looking up this many items in a mask takes as long as a prediction.
_LOOKUPS_A_STEP = 8


def stacked(tiers: Sequence[Tier], allowed: Mask, size: int) -> Ranked:
    """A score's whole part counts the tiers below its own, so that scores fall all along the list."""
    items, scores = NO_KEYS, np.empty(0)
    for level, tier in zip(reversed(range(len(tiers))), tiers, strict=True):
        found = tier(size - len(items), allowed)
        items = np.concatenate((items, found.items))
        scores = np.concatenate((scores, level + found.scores / (1 + found.scores)))
        if len(items) == size:
            break
        if len(found.items):
            allowed = allowed.copy()
            allowed[found.items] = False
    return Ranked(items, scores)


def most_popular(loaded: LoadedModel, query: Query, size: int, allowed: Mask) -> Ranked:
    plain = Query(size, allowed, ties=query.ties, budget=query.budget)
    scorer = loaded.scorer(NO_TERMS)._replace(ranker=ALL_TIME_RANKER)
    return loaded.model.recommend(scorer, loaded.default_user, plain, loaded.search)


def most_alike(
    similarity: ContentSimilarity, loaded: LoadedModel | None, query: Query, size: int, allowed: Mask
) -> Ranked:
    items, scores = similarity.within(allowed)
    among_equals = [query.ties[items]] if len(query.ties) else []
    if loaded:
        among_equals.append(-loaded.rating_counts(items))
    order = np.lexsort((*among_equals, -scores))[:size]
    return Ranked(items[order], scores[order])


def best_of(ranked: Ranked, query: Query, size: int, allowed: Mask) -> Ranked:
    return ranked.take(first_allowed(ranked.items, size, allowed, query.budget))


def first_allowed(order: Keys, size: int, allowed: Mask, budget: int) -> np.ndarray:
    """Return the positions of the first allowed items, looking no further into a long order than needed."""
    reach = 4 * size
    while True:
        head = order[:reach]
        if len(head) > _LOOKUPS_A_STEP * budget:
            raise OverBudget
        passes = allowed.take(head, mode="clip") & (head < len(allowed)) if len(allowed) else allowed
        positions = passes.nonzero()[0]
        if len(positions) >= size or reach >= len(order):
            return positions[:size]
        reach *= 8
