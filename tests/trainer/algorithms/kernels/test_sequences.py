import numpy as np
import pytest

from penchant.model.kernels.sparse import SparseRows, offsets_of
from penchant.model.recency import WINDOW, recency_weights
from penchant.trainer.algorithms.kernels.sequences import Timeline, event_rows, sequence_rows

ITEMS, PENALTY = WINDOW + 10, 3.0
# Each person's numbers of events by instant. None is long enough for a weight to be dropped.
PEOPLE = [[1] * 6, [1], [3], [2, 1, 4], [1, 3, 1, 1]] * 40 + [[1, 1, WINDOW + 1, 1, 2], [WINDOW + 1, 1]]


@pytest.mark.parametrize(("decay", "backward"), [(0.5, 0.0), (0.85, 0.5)])
@pytest.mark.parametrize("head", [ITEMS, 40])
def test_the_rows_are_those_of_the_dense_products(random, decay, backward, head):
    parts, x, y, w = [], [], [], []
    for sizes in PEOPLE:
        times = np.repeat(np.arange(len(sizes)), sizes)
        ranks = random.permutation(ITEMS)[: len(times)].astype(np.int32)
        strengths = random.choice([0, 0.5, 1, 1], len(times)).astype(np.float32)
        weights = random.uniform(0.5, 2, len(times)).astype(np.float32)
        parts.append((ranks, strengths, weights, np.arange(len(times)) == 0, np.diff(times, prepend=-1) > 0))
        for n in np.flatnonzero(np.repeat(sizes, sizes) <= WINDOW):
            end = times.searchsorted(times[n])
            recent = recency_weights(times[:end], decay)
            x.append(
                np.bincount(
                    ranks[end - len(recent) : end], recent * strengths[end - len(recent) : end], ITEMS
                )
            )
            y.append(np.eye(ITEMS)[ranks[n]] * strengths[n])
            w.append(weights[n])
    x, y, w = np.array(x), np.array(y), np.array(w)
    squares, forward = x.T * w @ x, x.T * w @ y
    both = (forward + backward * forward.T) / (1 + backward)

    *columns, begins_user, begins_instant = map(np.concatenate, zip(*parts, strict=True))
    timeline = Timeline(*columns, np.append(begins_user, True), np.append(begins_instant, True))
    by_rank = SparseRows(offsets_of(timeline.ranks, ITEMS), np.argsort(timeline.ranks).astype(np.int32))
    gram, products, support, sizes, targets, weights, _ = sequence_rows(
        timeline, event_rows(timeline, decay), by_rank, head, np.full(ITEMS, ITEMS), backward, PENALTY
    )
    np.testing.assert_allclose(gram, squares[:head, :head], atol=1e-5)
    np.testing.assert_allclose(products, both[:head, :head], atol=1e-5)
    assert support[products > 0].all()
    tail, expected = np.zeros((ITEMS, ITEMS)), both / (squares.diagonal()[:, None] + PENALTY)
    tail[np.repeat(np.arange(ITEMS), sizes), targets], expected[:head, :head] = weights, 0
    np.testing.assert_allclose(tail, expected, atol=1e-5)
