import pytest

from penchant.errors import PenchantError
from penchant.trainer.options import TrainingOptions


@pytest.mark.parametrize(
    ("chosen", "message"),
    [({"algorithm": "svd"}, "auto, dwbmf, elfm-degdo"), ({"preset": "fast"}, "default, paper, best")],
)
def test_an_unknown_algorithm_or_preset_is_refused_with_the_known_ones(chosen, message):
    with pytest.raises(PenchantError, match=message):
        TrainingOptions(**chosen)
