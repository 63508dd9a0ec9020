"""Fitting the links between items: ridge regressions among the popular items, and their first term elsewhere.

TOGETHER links are EASE's (Steck, 2019), which regresses each item's column of the interaction matrix on all
the others: P = (X'WX + λI)⁻¹ and B[i, j] = -P[i, j] / P[j, j]. The other two kinds regress each event's item
on the person's events before it: B = P X'WY, corrected in the same way so that no item leads to itself.

An inverse is cubic in the items, so only a head of popular ones gets it. The others have so few events that
the first term of the same series does.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Offsets
from penchant.interactions import Interactions
from penchant.model.histories import history_order
from penchant.model.kernels.sparse import SparseRows, group, offsets_of
from penchant.model.recency import FAR_DECAY, NEAR_DECAY
from penchant.times import UNDATED
from penchant.trainer.algorithms.kernels.cooccurrence import Support, head_gram, head_links, tail_links
from penchant.trainer.algorithms.kernels.sequences import Timeline, event_rows, sequence_rows
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.workers import stop_if_abandoned

# A tail item keeps this many links for each person past the first who interacted with it.
_LINKS_A_USER = 24
# For NEXT and AROUND links: the decay, how far a pair also counts in reverse, and λ / √events.
_SEQUENCE_KINDS = (NEAR_DECAY, 0.0, 0.2), (FAR_DECAY, 0.5, 0.9)
_LARGEST_SEQUENCE_HEAD, _MOST_SEQUENCE_EVENTS = 4000, 10_000_000
# They are fitted once this many events, and this share of all, came later than another of the same person.
_LEAST_STEPS, _LEAST_STEP_SHARE = 200, 0.01


class Links(NamedTuple):
    sizes: Offsets  # by the source's rank
    targets: Keys
    weights: Floats
    support: Support


class RankedPicks(NamedTuple):
    picks: Interactions
    ranks: Keys  # of each one's item
    strengths: Floats
    counts: Offsets  # by rank


def fit_together(events: RankedPicks, params: Hyperparameters) -> Links:
    (picks, ranks, strengths, counts), users = events, events.picks.users
    # A person with many items says less about any two of them.
    activity = np.bincount(users, minlength=picks.user_count)
    damping = 1 / np.sqrt(np.maximum(activity, 1))
    user_weights = (damping * len(users) / (damping @ activity)).astype(np.float32)
    by_rank = group(ranks, picks.item_count, users, strengths, user_weights[users])
    by_user = group(by_rank.columns, picks.user_count, by_rank.row_numbers(), by_rank.values, by_rank.weights)

    head = min(params.head, int(np.count_nonzero(counts)))
    gram, support = head_gram(by_user, by_rank, head)
    gram[np.diag_indices(head)] += params.link_penalty
    inverse, keep = _invert(gram), min(params.links, head - 1)
    of_head = head_links(inverse, -np.reciprocal(inverse.diagonal()), support, keep)
    tail = Links(*tail_links(by_user, by_rank, head, _room(counts, params.links), float(params.link_penalty)))
    sizes, weights = np.pad(tail.sizes, (head, 0)), tail.weights * np.float32(params.tail)
    return _joined(of_head, tail._replace(sizes=sizes, weights=weights))


def fit_sequences(events: RankedPicks, params: Hyperparameters) -> list[Links]:
    """Return NEXT and AROUND links, or none where too few events have an order."""
    if (timeline := _timeline_of(events)) is None:
        return []
    counts = events.counts
    by_rank = SparseRows(
        offsets_of(timeline.ranks, len(counts)), np.argsort(timeline.ranks, kind="stable").astype(np.int32)
    )
    head = min(params.head, _LARGEST_SEQUENCE_HEAD, int(np.count_nonzero(counts)))
    keep, room = min(params.links * 3 // 4, head - 1), _room(counts, params.links // 2)
    room[:head] = np.minimum(room[:head], min(params.links // 4, len(counts) - head))
    found = []
    for decay, backward, share in _SEQUENCE_KINDS:
        stop_if_abandoned()
        penalty = max(share * math.sqrt(len(timeline.ranks)), 5.0)
        gram, products, support, *rest = sequence_rows(
            timeline, event_rows(timeline, decay), by_rank, head, room, backward, penalty
        )
        gram[np.diag_indices(head)] += penalty
        inverse = _invert(gram)
        weights = inverse @ products
        weights -= inverse * (weights.diagonal() / inverse.diagonal())
        of_head = head_links(weights, np.ones(head, np.float32), support, keep)
        found.append(_joined(of_head, Links(*rest)))  # type: ignore[arg-type]
    return found


def _joined(of_head: Sequence[np.ndarray], rest: Links) -> Links:
    """Add the regression's links, which are a row for each rank of the head."""
    head, keep = of_head[0].shape
    at, sizes = np.repeat(np.cumsum(rest.sizes[:head]), keep), rest.sizes.copy()
    sizes[:head] += keep
    columns: Sequence[np.ndarray] = rest[1:]
    return Links(
        sizes, *(np.insert(own, at, more.ravel()) for own, more in zip(columns, of_head, strict=True))
    )


def _room(counts: Offsets, most: int) -> Offsets:
    return np.clip((counts - 1) * _LINKS_A_USER, 0, most)


def _timeline_of(events: RankedPicks) -> Timeline | None:
    picks = events.picks
    if not picks.is_dated:
        return None
    order = np.arange(len(picks))[history_order(picks)]
    oldest = np.quantile(picks.times, max(1 - _MOST_SEQUENCE_EVENTS / len(picks), 0), method="lower")
    order = order[((picks.times >= max(oldest, UNDATED + 1)) & (events.strengths > 0))[order]]
    users, times = picks.users[order], picks.times[order]
    begins_user = np.concatenate(([True], users[1:] != users[:-1], [True]))
    begins_instant = begins_user | np.concatenate(([True], times[1:] != times[:-1], [True]))
    steps = np.count_nonzero(begins_instant & ~begins_user)
    if steps < max(_LEAST_STEPS, _LEAST_STEP_SHARE * min(len(picks), _MOST_SEQUENCE_EVENTS)):
        return None
    # The latest events count three times as much as the oldest.
    shares = np.linspace(0, 1, 21)
    weights = np.interp(times, np.quantile(times, shares), 3**shares).astype(np.float32)
    return Timeline(
        events.ranks[order], events.strengths[order], weights / weights.mean(), begins_user, begins_instant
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
