"""Fitting the list model: EASE (Steck, 2019) among the popular items, co-occurrence for the rest.

EASE regresses each item's column of who-met-what on all the others, which takes one inverse:
P = (X'WX + λI)⁻¹ and B[i, j] = -P[i, j] / P[j, j]. That is cubic in the items, so only a head of
popular ones gets it. The others are met so rarely that the first term of the same series does.
"""

import numpy as np

from penchant.arrays import Floats
from penchant.interactions import Interactions, Kind
from penchant.model.item_graph import MIN_SUPPORT, ItemGraph
from penchant.model.search import UNMET
from penchant.trainer.algorithms.kernels.cooccurrence import head_gram, head_links, tail_links
from penchant.trainer.algorithms.matrix import group
from penchant.trainer.hyperparameters import Hyperparameters

# A tail item keeps this many links for each person past the first who met it.
_LINKS_A_PERSON = 24


def liked_from(data: Interactions) -> float:
    """Return the rating that lies midway between the likes and the others."""
    least, values = data.least_like, data.ratings.values
    liked = values >= least
    if liked.all():
        return least - data.used_scale.span / 8
    return (_edge(values[liked]) - _edge(-values[~liked])) / 2


def _edge(values: Floats) -> float:
    """Return the lowest value, but for a handful."""
    some = values[:: len(values) // 200_000 + 1]
    strays = min(len(some) // 200, 20)
    return float(np.partition(some, strays)[strays])


def fit_links(data: Interactions, recipe: Hyperparameters) -> ItemGraph:
    threshold = liked_from(data)
    ratings, events = data.ratings, data.of_kind(Kind.RATING, Kind.SEEN)
    users, items = events.users, events.items
    strengths = np.full(len(users), (1 + recipe.disliked) / 2, np.float32)
    strengths[: len(ratings)] = np.where(
        ratings.values > threshold, np.float32(1), np.float32(recipe.disliked)
    )
    counts = np.bincount(items, minlength=data.item_count)
    # Anybody may see the links of an item that enough people met, so they must not show a few raters' likes.
    few_raters = (np.bincount(ratings.items, minlength=data.item_count) < MIN_SUPPORT) & (
        counts >= MIN_SUPPORT
    )
    if few_raters.any():
        strengths[few_raters[items]] = (1 + recipe.disliked) / 2
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    places = np.argsort(order).astype(np.int32)
    counts = counts[order]

    # A person with many items says less about any two of them.
    activity = np.bincount(users, minlength=data.user_count)
    damping = 1 / np.sqrt(np.maximum(activity, 1))
    voices = (damping * len(users) / (damping @ activity)).astype(np.float32)
    by_place = group(places[items], data.item_count, users, strengths, voices[users])
    in_order = np.repeat(np.arange(data.item_count, dtype=np.int32), counts)
    by_user = group(by_place.others, data.user_count, in_order, by_place.values, by_place.weights)

    head = min(recipe.head, int(np.count_nonzero(counts)))
    gram, support = head_gram(by_user, by_place, head)
    gram[np.diag_indices(head)] += recipe.link_penalty
    keep = min(recipe.links, head - 1)
    head_targets, head_weights, head_support = head_links(_invert(gram), support, keep)
    room = np.clip((counts - 1) * _LINKS_A_PERSON, 0, recipe.links)
    sizes, targets, weights, support = tail_links(by_user, by_place, head, room, float(recipe.link_penalty))
    shares = counts / np.count_nonzero(activity)
    return ItemGraph(
        order,
        places,
        base=np.maximum(recipe.popularity * shares, UNMET).astype(np.float32),
        offsets=np.concatenate([[0], np.full(head, keep), sizes]).cumsum(),
        targets=np.append(head_targets, targets),
        weights=np.append(head_weights, weights * np.float32(recipe.tail)),
        support=np.append(head_support, support),
        liked_from=threshold,
        disliked=float(recipe.disliked),
        pickiness=float(recipe.pickiness),
    )


def _invert(matrix: Floats) -> Floats:
    """Invert a positive definite matrix by blocks. LAPACK's wrappers would hold the GIL meanwhile."""
    if len(matrix) <= 64:
        return np.linalg.inv(matrix).astype(np.float32)
    half = len(matrix) // 32 * 16
    first = _invert(matrix[:half, :half])
    solved = first @ matrix[:half, half:]
    second = _invert(matrix[half:, half:] - matrix[half:, :half] @ solved)
    corner = -solved @ second
    return np.block([[first - corner @ solved.T, corner], [corner.T, second]])
