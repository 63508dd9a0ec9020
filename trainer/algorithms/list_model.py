"""Fitting the list model: EASE (Steck, 2019) among the popular items, co-occurrence for the rest.

EASE regresses each item's column of the interaction matrix on all the others, which takes one inverse:
P = (X'WX + λI)⁻¹ and B[i, j] = -P[i, j] / P[j, j]. That is cubic in the items, so only a head of
popular ones gets it. The others have so few interactions that the first term of the same series does.
"""

import numpy as np

from penchant.arrays import Floats
from penchant.interactions import Interactions, Kind
from penchant.model.item_graph import LEAST_PICK_SCORE, MIN_SUPPORT, ItemGraph, seen_strength
from penchant.model.kernels.sparse import group
from penchant.trainer.algorithms.kernels.cooccurrence import head_gram, head_links, tail_links
from penchant.trainer.hyperparameters import Hyperparameters

# A tail item keeps this many links for each person past the first who interacted with it.
_LINKS_A_USER = 24


def like_threshold(data: Interactions) -> float:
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


def fit_item_graph(data: Interactions, params: Hyperparameters) -> ItemGraph:
    threshold = like_threshold(data)
    ratings, events = data.ratings, data.of_kind(Kind.RATING, Kind.SEEN)
    users, items = events.users, events.items
    dislike_strength = float(params.disliked)
    strengths = np.full(len(users), seen_strength(dislike_strength), np.float32)
    strengths[: len(ratings)] = np.where(
        ratings.values > threshold, np.float32(1), np.float32(dislike_strength)
    )
    counts, raters = (np.bincount(keys, minlength=data.item_count) for keys in (items, ratings.items))
    # Anybody may see the links of an item with enough interactions, so they must hide a few raters' likes.
    few_raters = (raters < MIN_SUPPORT) & (counts >= MIN_SUPPORT)
    if few_raters.any():
        strengths[few_raters[items]] = seen_strength(dislike_strength)
    ranked_items = np.argsort(-counts, kind="stable").astype(np.int32)
    ranks = np.argsort(ranked_items).astype(np.int32)
    counts = counts[ranked_items]

    # A person with many items says less about any two of them.
    activity = np.bincount(users, minlength=data.user_count)
    damping = 1 / np.sqrt(np.maximum(activity, 1))
    user_weights = (damping * len(users) / (damping @ activity)).astype(np.float32)
    by_rank = group(ranks[items], data.item_count, users, strengths, user_weights[users])
    by_user = group(by_rank.columns, data.user_count, by_rank.row_numbers(), by_rank.values, by_rank.weights)

    head = min(params.head, int(np.count_nonzero(counts)))
    gram, support = head_gram(by_user, by_rank, head)
    gram[np.diag_indices(head)] += params.link_penalty
    keep = min(params.links, head - 1)
    head_targets, head_weights, head_support = head_links(_invert(gram), support, keep)
    room = np.clip((counts - 1) * _LINKS_A_USER, 0, params.links)
    sizes, targets, weights, support = tail_links(by_user, by_rank, head, room, float(params.link_penalty))
    shares = counts / np.count_nonzero(activity)
    return ItemGraph(
        ranked_items,
        ranks,
        popularity=np.maximum(params.popularity * shares, LEAST_PICK_SCORE).astype(np.float32),
        offsets=np.concatenate([[0], np.full(head, keep), sizes]).cumsum(),
        targets=np.append(head_targets, targets),
        weights=np.append(head_weights, weights * np.float32(params.tail)),
        support=np.append(head_support, support),
        like_threshold=threshold,
        dislike_strength=dislike_strength,
        like_exponent=float(params.pickiness),
    )


def _invert(matrix: Floats) -> Floats:
    """Invert a positive definite matrix by blocks, with NumPy's products, which release the GIL.

    SciPy's Cholesky inverse takes a third less time, but holds the GIL throughout, which stalls every member.
    """
    if len(matrix) <= 64:
        return np.linalg.inv(matrix).astype(np.float32)
    half = len(matrix) // 32 * 16
    first = _invert(matrix[:half, :half])
    solved = first @ matrix[:half, half:]
    second = _invert(matrix[half:, half:] - matrix[half:, :half] @ solved)
    corner = -solved @ second
    return np.block([[first - corner @ solved.T, corner], [corner.T, second]])
