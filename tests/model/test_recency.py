import numpy as np
import pytest

from penchant.model.recency import LEAST_WEIGHT, WINDOW, recency_weights


def weights_of(sizes, decay):
    """Take the number of events at each instant, from the oldest on."""
    return recency_weights(np.repeat(np.arange(len(sizes)), sizes), decay)


@pytest.mark.parametrize("decay", [0.5, 0.85, 0.99])
def test_each_step_back_decays_until_too_little_is_left(decay):
    expected = decay ** np.arange(WINDOW)
    np.testing.assert_allclose(
        weights_of([1] * 300, decay), expected[expected >= LEAST_WEIGHT][::-1], rtol=1e-5
    )


def test_an_instant_shares_the_weight_of_the_root_of_its_size_in_steps():
    d = 0.8
    expected = [d**6, *[(d**3 + d**4 + d**5) / 9] * 9, *[(d + d**2) / 4] * 4, 1]
    np.testing.assert_allclose(weights_of([1, 9, 4, 1], d), expected, rtol=1e-5)


def test_an_import_and_all_before_it_count_as_old():
    assert weights_of([1, WINDOW + 1, 1, 1], 0.5).tolist() == [0.5, 1]
    assert [len(weights_of(sizes, 0.5)) for sizes in ([WINDOW], [1, WINDOW + 1], [0])] == [WINDOW, 0, 0]
