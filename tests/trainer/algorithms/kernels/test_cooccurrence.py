import numpy as np
import pytest

from penchant.trainer.algorithms.kernels.cooccurrence import keep_strongest, selection_for
from tests.support.kernels import normal


@pytest.mark.parametrize("room", [0, 1, 40, 499, 500, 600])
@pytest.mark.parametrize("digits", [0, 1, 6])
def test_the_strongest_are_kept_and_on_a_tie_the_lower_key(random, room, digits):
    selection, kept = selection_for(600), np.empty(room, np.int32)
    for count in 500, 0, 7:
        keys, strengths = random.permutation(count), np.abs(normal(random, count)).round(digits)
        selection.keys[:count], selection.strengths[:count] = keys, strengths
        keep_strongest(kept, selection, count)
        assert sorted(kept[kept >= 0]) == sorted(keys[np.lexsort((keys, -strengths))[:room]])
