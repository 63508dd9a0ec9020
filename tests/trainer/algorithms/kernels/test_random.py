import numpy as np

from penchant.trainer.algorithms.kernels.random import one_of_each, random_state, shuffled


def test_a_shuffle_holds_each_index_by_its_count(random):
    counts = random.integers(4, size=3000, dtype=np.int32)
    order = shuffled(counts, random_state(random))
    assert np.array_equal(np.bincount(order, minlength=3000), counts)
    assert abs(np.corrcoef(order, np.arange(len(order)))[0, 1]) < 0.05


def test_each_of_a_rows_ratings_is_as_likely_to_cover_it(random):
    rows = np.tile(np.arange(0, 8000, 2, dtype=np.int32), 4)
    chosen = one_of_each(rows, 8000, random_state(random))
    assert np.array_equal(rows[chosen], rows[:4000])
    np.testing.assert_allclose(np.bincount(chosen // 4000), 1000, rtol=0.1)
