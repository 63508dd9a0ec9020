"""From candidates in order to a page: one item a group, diversity, offset and k."""

import math
from collections.abc import Callable

import numpy as np

from penchant.arrays import Keys
from penchant.model.ensemble import FactorTable, item_row, similarity
from penchant.model.item_graph import TOGETHER, ItemGraph, links_from, public_weight, rank_of
from penchant.model.kernels.vectors import inlined, kernel
from penchant.model.query import STEPS_AN_ENTRY, OverBudget, Query, Ranked

# Diversity chooses each next item among this many of the best that remain.
_WINDOW = 50


def fill_page(
    find: Callable[[int], Ranked], query: Query, model: tuple[FactorTable, ItemGraph] | None
) -> Ranked:
    """`find(n)` gives the best n candidates, or all if there are fewer. Diversity needs a model."""
    if not (query.offset or query.diversity) and query.groups is None:
        return find(query.k)
    end = query.offset + query.k
    size = wanted = end + (_WINDOW if query.diversity else 0)
    while True:
        found = find(size)
        ranked = _one_per_group(found, query.groups)
        if len(ranked.items) >= wanted or len(found.items) < size:
            break
        size *= 4
        if size * STEPS_AN_ENTRY > query.budget:
            raise OverBudget
    chosen: slice | Keys = slice(query.offset, end)
    if query.diversity and model:
        chosen = _diversify(*model, ranked.items[:wanted], float(query.diversity), end)[query.offset :]
    return ranked.take(chosen)


def _one_per_group(ranked: Ranked, groups: np.ndarray | None) -> Ranked:
    if groups is None:
        return ranked
    labels = groups[ranked.items]
    keep = labels < 0
    keep[np.unique(labels, return_index=True)[1]] = True
    return ranked.take(keep)


@inlined
def _similarity(table: FactorTable, graph: ItemGraph, first: int, second: int) -> float:
    """Items without ratings have no factors, so there the link between them counts, against the strongest."""
    if table.totals[item_row(table, first)] and table.totals[item_row(table, second)]:
        return similarity(table, first, second)
    start, end = links_from(graph, first, TOGETHER)
    rank, weight, strongest = rank_of(graph, second), 0.0, 1e-12
    for link in range(start, end):
        counted = public_weight(graph, link)
        weight, strongest = weight + counted * (graph.targets[link] == rank), max(strongest, counted)
    return math.sqrt(weight / strongest)


@kernel
def _diversify(table: FactorTable, graph: ItemGraph, items: Keys, diversity: float, count: int) -> Keys:
    """Return the indices of `count` of the ranked `items`, trading rank for dissimilarity (as in MMR).

    Each step takes the candidate with the least (1 - d) rank / window + d similarity, to the nearest
    item already taken. A longer list therefore starts with the shorter one.
    """
    count = min(count, len(items))
    order = np.empty(len(items), np.int32)
    nearest, compared = np.zeros(len(items)), np.zeros(len(items), np.int32)
    for n in range(len(items)):
        order[n] = n
    for step in range(count):
        best, least = step, np.inf
        for at in range(step, min(step + _WINDOW, len(items))):
            n = order[at]
            for taken in range(max(compared[n], step - _WINDOW), step):
                cosine = _similarity(table, graph, items[n], items[order[taken]])
                nearest[n] = max(nearest[n], cosine)
            compared[n] = step
            cost = (1 - diversity) * (at - step) / _WINDOW + diversity * nearest[n]
            if cost < least:
                best, least = at, cost
        for at in range(best, step, -1):
            order[at], order[at - 1] = order[at - 1], order[at]
    return order[:count]
